"""Finds the files of one mount's sources: at once where inotify points, and in sweeps for all that it misses."""

import asyncio
import logging
import os
import stat
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

from msgspec import Struct

from logwatch.errors import LogwatchError
from logwatch.model.trial import Trial
from logwatch.tailer.cursor import Log
from logwatch.tailer.file import FollowedFile
from logwatch.tailer.lane import Worker
from logwatch.tailer.opening import as_user
from logwatch.tailer.pattern import Captures, PathPattern

log = logging.getLogger(__name__)

# Sweeps take at most one part in SWEEP_SHARE of a core, within these bounds on the time between them.
SWEEP_SHARE = 200
SWEEP_SECONDS = (0.5, 20.0)
_HINTED_SWEEP_SHARE = 10
_ARCHIVES = (".gz", ".bz2", ".xz", ".zst")


@dataclass(eq=False)
class Source:
    """Where to look for logs, and whose they are."""

    pattern: PathPattern
    describe: Callable[[str, Captures, os.stat_result], Log | None]
    """Called once for each new file. None passes it over."""
    read_as: int | None = None
    trial: Trial | None = None
    """Set if all its logs are one trial's, which spares other trials' barriers a look at it."""
    files: dict[str, FollowedFile] = field(default_factory=dict)
    swept: bool = False


class Sighting(Struct, gc=False):
    path: str
    captures: Captures
    info: os.stat_result
    links: int
    """How many symlinks lie on the path. Counted only for a file that is new."""


Update = Callable[[Worker, Source, list[Sighting], list[str], bool], Awaitable[None]]
"""Gets a source's new or changed files, the paths that are gone, and whether this was its first sweep."""


def mount_of(path: str) -> str:
    """The mount that holds `path`, found without touching it."""
    with open("/proc/self/mounts", errors="surrogateescape") as mounts:
        points = [line.split()[1].replace("\\040", " ") for line in mounts]
    return max((point for point in points if f"{path}/".startswith(f"{point.rstrip('/')}/")), key=len, default="/")


class Scout(Worker):
    def __init__(self, update: Update, watch: Callable[[str], None]) -> None:
        super().__init__()
        self.sources: set[Source] = set()
        self._update, self._watch = update, watch
        self._paths: set[str] = set()
        self._wake = asyncio.Event()
        self._swept, self._cost, self._hurry = 0.0, 0.0, False
        self._started: dict[Source, float] = {}
        self._updating: Source | None = None

    def hint(self, path: str | None) -> None:
        """Looks at `path` soon, or everywhere if it is None."""
        if path is None:
            self._hurry = True
        else:
            self._paths.add(path)
        self._wake.set()

    def add(self, source: Source) -> None:
        self.sources.add(source)
        self.hint(None)

    async def remove(self, source: Source) -> None:
        """Returns once no file can be added to it any more."""
        self.sources.discard(source)
        self._started.pop(source, None)
        if source is self._updating:
            async with self.lock:
                pass

    async def run(self) -> None:
        while True:
            self._wake.clear()
            if self._paths:
                paths, self._paths = self._paths, set()
                await self._look(list(self.sources), paths)
            pause = min(max(self._cost * SWEEP_SHARE, SWEEP_SECONDS[0]), SWEEP_SECONDS[1])
            if self._hurry:
                pause = min(pause, self._cost * _HINTED_SWEEP_SHARE)
            if (wait := self._swept + pause - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._wake.wait()
            else:
                self._hurry = False
                await self.sweep(self.sources)

    async def sweep(self, sources: Iterable[Source]) -> None:
        """Returns once every file that existed at the call is known. Callers that come together share a sweep."""
        await self._look(list(sources), None)

    async def _look(self, sources: list[Source], paths: set[str] | None) -> None:
        asked = time.monotonic()
        async with self.lock:
            sources = [s for s in sources if s in self.sources and (paths or self._started.get(s, 0) < asked)]
            if not paths:
                self._started.update(dict.fromkeys(sources, time.monotonic()))
            results, cost = await self.call(partial(self._survey, sources, paths))
            if not paths and len(sources) == len(self.sources):
                self._swept, self._cost = time.monotonic(), cost
            for source, (seen, gone) in zip(sources, results, strict=True):
                if (seen or gone or not source.swept) and source in self.sources:
                    self._updating = source
                    try:
                        await self._update(self, source, seen, gone, not (paths or source.swept))
                        source.swept |= not paths
                    except LogwatchError as error:
                        log.warning("%s; new files wait for the next sweep", error)
                    finally:
                        self._updating = None

    def _survey(
        self, sources: list[Source], paths: set[str] | None
    ) -> tuple[list[tuple[list[Sighting], list[str]]], float]:
        began = time.thread_time()
        return [self._changes(source, paths) for source in sources], time.thread_time() - began

    def _changes(self, source: Source, paths: set[str] | None) -> tuple[list[Sighting], list[str]]:
        known, seen = dict(source.files), []
        if paths is None:
            found: Iterable[tuple[str, Captures]] = source.pattern.walk(self._enter)
        else:
            found = [(path, captures) for path in paths if (captures := source.pattern.match(path)) is not None]
            known = {path: known[path] for path, _ in found if path in known}
            if not found:
                return [], []
        links_to = cache(_count_links)
        with suppress(PermissionError), as_user(source.read_as):
            for path, captures in found:
                self.beat()
                try:
                    if is_link := stat.S_ISLNK((info := os.lstat(path)).st_mode):
                        info = os.stat(path)
                except OSError:
                    continue
                if stat.S_ISDIR(info.st_mode):
                    self._hurry = True
                if stat.S_ISREG(info.st_mode) and not path.endswith(_ARCHIVES):
                    file = known.pop(path, None)
                    if file is None or file.inode != info.st_ino:
                        seen.append(Sighting(path, captures, info, is_link + links_to(path.rpartition("/")[0])))
                    elif file.settled != (info.st_size, info.st_mtime_ns):
                        seen.append(Sighting(path, captures, info, 0))
        return seen, [path for path in known if _is_gone(path, source.read_as)]

    def _enter(self, folder: str) -> None:
        self.beat()
        self._watch(folder)


def _count_links(folder: str) -> int:
    links = 0
    while folder:
        links, folder = links + os.path.islink(folder), folder.rpartition("/")[0]
    return links


def _is_gone(path: str, uid: int | None) -> bool:
    """A folder that cannot be listed for a while has not lost its files."""
    try:
        with as_user(uid):
            return not stat.S_ISREG(os.stat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False
