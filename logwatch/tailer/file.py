"""Turns what is written to one file into matches, and starts over when the file no longer holds what was read.

Only its lane's thread calls `visit`. What a visit returns belongs together: the matches, and the cursor past them.
"""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from logwatch.matcher.match import Match
from logwatch.model.ending import Ending
from logwatch.model.experiment import Objective, Observation
from logwatch.pipeline.reader import BLOCK_BYTES, TAIL_BYTES, LogReader
from logwatch.policy.policy import Policy
from logwatch.tailer.checked import CheckedBytes, Rewritten
from logwatch.tailer.cursor import Cursor, Layering, Log
from logwatch.tailer.opening import open_log

QUIET_SECONDS = 0.5
"""After this long with no new bytes, the unfinished line is matched and the ending judged."""
_SMALL_READ = 32 * 1024
"""Room for a whole block costs more to allocate than a few lines cost to read."""

PolicyLookup = Callable[[Layering], tuple[Policy, ...]]
ObjectiveLookup = Callable[[Log], Objective | None]


class Progress(Struct, gc=False):
    """What one visit to one file found."""

    file: "FollowedFile"
    log: Log
    matches: list[Match]
    at: float = 0
    first: bool = False
    """Nothing had been read from it, nor had it been found empty."""
    read: int = 0
    behind: bool = False
    ending: Ending | None = None
    lost: int = 0
    truncated: bool = False
    long_lines: int = 0
    timeouts: int = 0
    error: str | None = None
    observation: Observation | None = None


class FollowedFile:
    __slots__ = (
        "_bytes",
        "_inherited",
        "_objectives",
        "_policies",
        "_reader",
        "_rewound",
        "_start",
        "_state",
        "_sure",
        "active",
        "deleted",
        "device",
        "forgotten",
        "hinted",
        "id",
        "inode",
        "log",
        "path",
        "predecessor",
        "retired",
        "rotated",
        "settled",
        "size",
        "whereabouts",
    )  # fmt: skip

    def __init__(self, cursor: Cursor, device: int, objectives: ObjectiveLookup | None = None) -> None:
        self._objectives = objectives
        self.id, self.log, self.path, self.inode = cursor.id, cursor.log, cursor.path, cursor.inode
        self.settled, self.rotated, self.device = cursor.settled, cursor.rotated, device
        self.size = cursor.offset
        """The largest size seen since it was last truncated."""
        self._sure = 0
        """A size that it had before any truncation that may have come since."""
        self.active = 0.0
        """When a visit last found new bytes."""
        self.retired: float | None = None
        """When its path stopped leading to it."""
        self.whereabouts: str | None = None
        """Where it was last seen since."""
        self.deleted = self.forgotten = False
        self.hinted = False
        """Whether inotify has ever told of a write to it."""
        self.predecessor: FollowedFile | None = None
        """The file that it replaced, which is read first."""
        self._start, self._state = cursor.start, cursor.reader
        self._inherited, self._rewound = cursor.inherited, cursor.rewound
        self._bytes = CheckedBytes(cursor)
        self._reader: LogReader | None = None
        self._policies: tuple[Policy, ...] = ()

    @property
    def offset(self) -> int:
        return self._bytes.offset

    @property
    def unread(self) -> int:
        return max(0, self.size - self._bytes.offset)

    @property
    def is_open(self) -> bool:
        return self._bytes.fd >= 0

    @property
    def is_unsettled(self) -> bool:
        return self.settled is None or self.size > self._bytes.offset

    def cursor(self) -> Cursor:
        return Cursor(
            self.id, self.log, self.path, self.inode, self.offset, *self._bytes.fingerprint(),
            self._state if self._reader is None else self._reader.state(),
            self.settled, self.rotated, self._start, self._inherited, self._rewound,
        )  # fmt: skip

    def saw(self, info: os.stat_result) -> None:
        """Notes its size, unless that was taken before it was truncated."""
        if info.st_ctime_ns > self._rewound:
            if info.st_size < self.size:
                self._sure = self.size
            self.size = max(self.size, info.st_size)

    def close(self) -> None:
        """Gives up the descriptor and the buffers. The next visit takes up from the same place."""
        self._rest()
        self._bytes.close()

    def move(self, path: str) -> bool:
        """Follows a rename, unless the file at `path` has only been given the same inode number."""
        self.whereabouts = path
        if intact := self.is_intact():
            self.path, self.rotated = path, True
        self.whereabouts = None
        return intact

    def is_intact(self) -> bool:
        with suppress(OSError):
            if self._confirm():
                return True
        self.close()
        return False

    def begin_attempt(self, log: Log) -> None:
        """Gives another attempt all that is written from here on. Its first write shows whether it truncates."""
        self.close()
        # A truncation that came before the news of this attempt was its own.
        rewound = log.truncates is not False and self._rewound > log.started * 1e9
        self.log, self._start, self._rewound = log, self.offset, 0
        self._inherited = self.settled[1] if self.settled else 0
        self._drop_unfinished_line()
        if rewound:
            self._bytes.offset = self._start = 0
            self._state = self._inherited = self.settled = None

    def visit(
        self, lookup: PolicyLookup, now: float, blocks: int, flush: bool = False, failed: bool = False
    ) -> Progress:
        """Reads up to `blocks` blocks. `flush` does not wait for quiet; `failed` wants an ending from any log."""
        progress = Progress(self, self.log, [], now, not self._bytes.offset and self.settled is None)
        try:
            # The head is costly to check on every write, so a busy file is checked by its last bytes alone.
            busy = self._reader is not None and now - self.active < QUIET_SECONDS
            if flush or not busy or self._inherited is not None:
                self._check(lookup, flush, progress)
            reader = self._read(lookup, blocks, progress)
            if flush or progress.first or progress.behind or self.retired or not progress.read:
                self._take_stock(reader, flush, failed, progress)
            _collect(reader, progress)
            if reader.long_lines or reader.timeouts:
                progress.long_lines, progress.timeouts = reader.long_lines, reader.timeouts
                reader.long_lines = reader.timeouts = 0
            if self.settled is not None:
                self._rest()
        except Rewritten:
            # The next visit, which follows at once, checks in depth.
            self.active, progress.behind = 0, True
        except Exception as error:  # Whatever one log or one user's layer brings about, the others are still read.
            progress.error = (isinstance(error, OSError) and error.strerror) or f"{type(error).__name__}: {error}"
            if self.retired is not None and self.deleted:
                progress.lost, self.size = progress.lost + self.unread, self.offset
            self.close()
        return progress

    def _rest(self) -> None:
        if self._reader is not None:
            self._state, self._reader = self._reader.state(), None
        self._bytes.rest()

    def _open(self) -> int:
        return open_log(self.whereabouts or self.path, self.log.read_as, self.inode)

    def _confirm(self) -> bool:
        if not self.is_open:
            self._bytes.fd = self._open()
        return self._bytes.confirm()

    def _check(self, lookup: PolicyLookup, flush: bool, progress: Progress) -> None:
        if flush and self.is_open:
            # A network file system can show a stale size or page. Opening the file anew refreshes both.
            with suppress(OSError):
                os.close(self._open())
        intact = self._confirm()
        if not intact and self.retired is None:
            self.close()
            intact = self._confirm()
        if not intact and self.retired is not None and not self._bytes.is_same_inode():
            self.whereabouts, self.deleted = None, True
            raise FileNotFoundError(errno.ENOENT, "replaced by another file")
        size, info = self.size, os.fstat(self._bytes.fd)
        if self._inherited is not None and (info.st_mtime_ns != self._inherited or not intact):
            self._inherited, truncates = None, self.log.truncates
            if truncates or not intact or (truncates is None and info.st_size <= self._start):
                self._state = self._reader = None
                self._rewind(info)
        elif not intact or (not self.offset and info.st_size < size):
            progress.matches += self._reader_for(lookup).close()
            progress.truncated = True
            progress.lost = max(0, (size if size > info.st_size else self._sure) - self.offset)
            self._rewind(info)
            self._rewound = info.st_ctime_ns

    def _rewind(self, info: os.stat_result) -> None:
        self._bytes.rewind()
        self._start, self._sure, self.size, self.settled = 0, 0, info.st_size, None

    def _drop_unfinished_line(self) -> None:
        if state := self.cursor().reader:
            self._reader, self._state = None, replace(state, partial=b"", fragments=(), early=(), troubled_until=0)

    def _reader_for(self, lookup: PolicyLookup) -> LogReader:
        policies = lookup(self.log.layering)
        if self.predecessor is not None:
            # The predecessor has matched its unfinished line. This takes over its position and its CRI fragments.
            self._reader = LogReader(policies, self.predecessor.cursor().reader, self.log.nodes)
            self._reader.close()
            self.predecessor = None
        elif self._reader is None:
            self._reader = LogReader(policies, self._state, self.log.nodes)
        elif policies is not self._policies:
            self._reader.use(policies)
        self._policies = policies
        self._reader.objective = self._objectives(self.log) if self._objectives else None
        return self._reader

    def _read(self, lookup: PolicyLookup, blocks: int, progress: Progress) -> LogReader:
        reader, source = self._reader_for(lookup), self._bytes
        for _ in range(blocks):
            earlier = self._start - source.offset
            expected = BLOCK_BYTES if source.more else max(self.size - source.offset + 1, _SMALL_READ)
            if data := source.read(min(earlier if earlier > 0 else expected, BLOCK_BYTES)):
                self.active, self.settled = progress.at, None
                progress.read += len(data)
                try:
                    matches = reader.feed(data)
                except Exception:
                    progress.lost += len(data)
                    raise
                if earlier <= 0:
                    progress.matches += matches
                    _collect(reader, progress)
                else:  # An earlier attempt's lines are read only for their number.
                    self._drop_unfinished_line()
                    reader = self._reader_for(lookup)
            if not source.more:
                break
        progress.behind = source.more
        return reader

    def _take_stock(self, reader: LogReader, flush: bool, failed: bool, progress: Progress) -> None:
        """Notes the size, and at the end of a quiet file matches its unfinished line and judges its ending."""
        info, offset = os.fstat(self._bytes.fd), self._bytes.offset
        self.size, self.deleted = max(self.size, info.st_size), not info.st_nlink
        self._sure = info.st_size
        if progress.behind or (not flush and progress.at - min(self.active, info.st_mtime) < QUIET_SECONDS):
            return
        judged = self.settled is not None and not failed
        # Bytes that came after the read must not pass for seen.
        self.settled = min(info.st_size, offset), info.st_mtime_ns
        if not judged:
            progress.matches += reader.pause()
            if (failed or reader.troubled) and offset > self._start:
                tail = self._bytes.before(min(offset - self._start, TAIL_BYTES))
                progress.ending = reader.ending(tail, self.log.origin.file)


def _collect(reader: LogReader, progress: Progress) -> None:
    if new := reader.take_observation():
        progress.observation = progress.observation.then(new) if progress.observation else new
