"""Reads one file, by inode, and notices when it no longer holds what was read.

Only its lane's thread calls `visit`. What a visit returns belongs together: the matches, and the cursor past them.
"""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from xxhash import xxh3_64, xxh3_64_intdigest

from logwatch.matcher.match import Match
from logwatch.model.ending import Ending
from logwatch.pipeline.reader import BLOCK_BYTES, TAIL_BYTES, LogReader
from logwatch.policy.policy import Policy
from logwatch.tailer.cursor import Cursor, Layering, Log
from logwatch.tailer.opening import as_user, open_regular

QUIET_SECONDS = 0.5
"""After this long with no new bytes, the unfinished line is matched and the ending judged."""

HEAD_BYTES = 64 * 1024
CHECK_BYTES = 256
_FS_IOC_GETVERSION = 0x80087601

PolicyLookup = Callable[[Layering], tuple[Policy, ...]]


class Progress(Struct, gc=False):
    """What one visit to one file found."""

    file: "FollowedFile"
    log: Log
    matches: list[Match]
    at: float = 0
    read: int = 0
    behind: bool = False
    ending: Ending | None = None
    lost: int = 0
    truncated: bool = False
    long_lines: int = 0
    timeouts: int = 0
    error: str | None = None


def _generation(fd: int) -> int:
    """Differs between two files that had the same inode number, on file systems that keep it."""
    try:
        return int.from_bytes(fcntl.ioctl(fd, _FS_IOC_GETVERSION, bytes(8))[:4], "little")
    except OSError:
        return 0


class FollowedFile:
    __slots__ = (
        "_checked",
        "_fd",
        "_generation",
        "_hasher",
        "_head",
        "_policies",
        "_reader",
        "_start",
        "_state",
        "_tail",
        "active",
        "deleted",
        "device",
        "forgotten",
        "hinted",
        "id",
        "inode",
        "log",
        "offset",
        "path",
        "predecessor",
        "retired",
        "settled",
        "size",
    )  # fmt: skip

    def __init__(self, cursor: Cursor, device: int = 0) -> None:
        self.id, self.log, self.path, self.inode = cursor.id, cursor.log, cursor.path, cursor.inode
        self.offset, self.settled, self.device = cursor.offset, cursor.settled, device
        self.size = cursor.offset
        """The largest size seen."""
        self.active = 0.0
        """When a visit last found new bytes."""
        self.retired: float | None = None
        """When its path stopped leading to it."""
        self.deleted = self.forgotten = False
        self.hinted = False
        """Whether inotify has ever told of a write to it."""
        self.predecessor: FollowedFile | None = None
        """The file that it replaced, which is read first."""
        self._generation, self._start, self._state = cursor.generation, cursor.start, cursor.reader
        self._head, self._tail = cursor.head, cursor.tail
        self._fd: int | None = None
        self._hasher: xxh3_64 | None = None
        self._checked = b""
        self._reader: LogReader | None = None
        self._policies: tuple[Policy, ...] = ()

    @property
    def is_open(self) -> bool:
        return self._fd is not None

    @property
    def is_unsettled(self) -> bool:
        return self.settled is None or self.size > self.offset

    def cursor(self) -> Cursor:
        self._save()
        return Cursor(
            self.id, self.log, self.path, self.inode, self._generation, self.offset, self._start,
            self._head, self._tail, self._state, self.settled,
        )  # fmt: skip

    def close(self) -> None:
        """Gives up the descriptor and the buffers. The next visit takes up from the same place."""
        self._save()
        if self._fd is not None:
            os.close(self._fd)
        self._fd, self._hasher, self._reader, self._checked = None, None, None, b""

    def visit(
        self, lookup: PolicyLookup, now: float, blocks: int, flush: bool = False, failed: bool = False
    ) -> Progress:
        """Reads up to `blocks` blocks. `flush` does not wait for quiet; `failed` wants an ending from any log."""
        progress = Progress(self, self.log, [], now)
        try:
            reader = self._prepare(lookup, now, flush, progress)
            for _ in range(blocks):
                if not self._read_block(reader, now, progress):
                    break
            else:
                progress.behind = True
            if progress.read:
                self.settled = None
            if flush or progress.behind or self.retired or progress.read in (0, self.offset):
                self._take_stock(reader, now, flush, failed, progress)
            if reader.long_lines or reader.timeouts:
                progress.long_lines, progress.timeouts = reader.long_lines, reader.timeouts
                reader.long_lines = reader.timeouts = 0
        except OSError as error:
            progress.error = error.strerror
            if self.retired is not None:
                progress.lost, self.size = self.size - self.offset, self.offset
            self.close()
        return progress

    def move(self, path: str) -> bool:
        """Follows a rename, unless the file at `path` has only been given the same inode number."""
        was, self.path, self.retired = (self.path, self.retired), path, None
        self._save()
        with suppress(OSError):
            if self.offset and self._confirm():
                return True
        self.path, self.retired = was
        self.close()
        return False

    def begin_attempt(self, log: Log, rewind: bool) -> None:
        """Gives what follows to another attempt: all the file if that truncated it, else what is appended."""
        self.close()
        self.log, self._start = log, self.offset
        if rewind:
            self._start = self.offset = self.size = 0
            self._state = self.settled = None

    def _save(self) -> None:
        if self._reader is not None and self._hasher is not None:
            self._state = self._reader.state()
            self._head, self._tail = self._hasher.intdigest(), xxh3_64_intdigest(self._checked)

    def _prepare(self, lookup: PolicyLookup, now: float, flush: bool, progress: Progress) -> LogReader:
        # The head is costly to check on every write, so a busy file is checked by its last bytes alone.
        if self._fd is None or flush or now - self.active >= QUIET_SECONDS:
            self._save()
            if not self._confirm():
                # A network file system can show a stale size or page. Opening anew refreshes both.
                if self.retired is None:
                    self.close()
                if not self._confirm():
                    self._restart(lookup, progress)
        return self._reader_for(lookup)

    def _reader_for(self, lookup: PolicyLookup) -> LogReader:
        policies = lookup(self.log.layering)
        if self._reader is None:
            self._reader = LogReader(policies, self._state, self.log.nodes)
        elif policies is not self._policies:
            self._reader.use(policies)
        self._policies = policies
        if self.predecessor is not None:
            # The predecessor has matched its unfinished line. This takes over its position and its CRI fragments.
            self._reader = LogReader(policies, self.predecessor.cursor().reader, self.log.nodes)
            self._reader.close()
            self.predecessor = None
        return self._reader

    def _open(self) -> int:
        path = self.path
        if self.retired is not None:
            with as_user(self.log.read_as), os.scandir(os.path.dirname(os.path.realpath(path))) as entries:
                path = next((entry.path for entry in entries if entry.inode() == self.inode), path)
        try:
            fd = open_regular(path, self.log.read_as)
        except PermissionError:
            if self.log.read_as is not None or os.geteuid() != 0:
                raise
            # Root is nobody on a squashed mount, where the file's owner can still read it.
            fd = open_regular(path, os.lstat(path).st_uid)
        if os.fstat(fd).st_ino != self.inode:
            os.close(fd)
            raise FileNotFoundError(0, "replaced by another file")
        return fd

    def _confirm(self) -> bool:
        """Opens the file if need be, and tells whether it holds what the cursor says was read."""
        generation = self._generation
        if self._fd is None:
            self._fd = self._open()
            self._generation = _generation(self._fd)
        if not self.offset:
            self._hasher, self._checked = xxh3_64(), b""
            return True
        hasher = xxh3_64(os.pread(self._fd, min(self.offset, HEAD_BYTES), 0))
        length = min(self.offset, CHECK_BYTES)
        checked = os.pread(self._fd, length, self.offset - length)
        if (hasher.intdigest(), xxh3_64_intdigest(checked), self._generation) != (self._head, self._tail, generation):
            self._generation = generation
            return False
        self._hasher, self._checked = hasher, checked
        return True

    def _restart(self, lookup: PolicyLookup, progress: Progress) -> None:
        assert self._fd is not None
        generation = _generation(self._fd)
        if self.retired is not None and generation != self._generation:
            raise FileNotFoundError(0, "replaced by another file")
        progress.matches += self._reader_for(lookup).close()
        progress.truncated = True
        progress.lost += max(0, self.size - self.offset)
        self._generation, self._hasher, self._checked = generation, xxh3_64(), b""
        self.offset = self._start = self.size = 0
        self.settled = None

    def _read_block(self, reader: LogReader, now: float, progress: Progress) -> bool:
        """Returns whether more may follow."""
        assert self._fd is not None and self._hasher is not None
        checked = self._checked
        # One read gets the new bytes and those before them, so no truncation can fall between check and read.
        raw = os.pread(self._fd, BLOCK_BYTES, self.offset - len(checked))
        if not raw.startswith(checked):
            # The next visit, which follows at once, checks in depth.
            self.active, progress.behind = 0, True
            return False
        data, more = raw[len(checked) :], len(raw) == BLOCK_BYTES
        if data.endswith(b"\0") and not (more and self._data_follows()):
            # NFS shows zeros for bytes that have not arrived yet, so zeros at the end are read again.
            data = data.rstrip(b"\0")
        if not data:
            return False
        if self.offset < HEAD_BYTES:
            self._hasher.update(memoryview(data)[: HEAD_BYTES - self.offset])
        self.offset += len(data)
        self.active = now
        self._checked = data[-CHECK_BYTES:] if len(data) >= CHECK_BYTES else (checked + data)[-CHECK_BYTES:]
        progress.read += len(data)
        progress.matches += reader.feed(data)
        return more

    def _data_follows(self) -> bool:
        assert self._fd is not None
        return os.pread(self._fd, 1, max(0, os.fstat(self._fd).st_size - 1)) not in (b"\0", b"")

    def _take_stock(self, reader: LogReader, now: float, flush: bool, failed: bool, progress: Progress) -> None:
        """Notes the size, and at the end of a quiet file matches its unfinished line and judges its ending."""
        assert self._fd is not None
        info = os.fstat(self._fd)
        self.size, self.deleted = max(self.size, info.st_size), not info.st_nlink
        if progress.behind or (not flush and now - min(self.active, info.st_mtime) < QUIET_SECONDS):
            return
        if self.settled is None or failed:
            progress.matches += reader.pause()
            if (failed or reader.troubled) and (length := min(self.offset - self._start, TAIL_BYTES)):
                tail = os.pread(self._fd, length, self.offset - length)
                progress.ending = reader.ending(tail, self.log.origin.file)
        # Bytes that came after the read must not pass for seen.
        self.settled = min(info.st_size, self.offset), info.st_mtime_ns
