"""Keeps track of which file is which, as paths come, go and are rotated.

A file is followed once, whatever paths lead to it. One whose path now leads elsewhere is retired: it is read for as
long as its writer goes on, and its cursor is kept in case the path was only away, as an automount can be.
"""

import asyncio
import logging
import os
import resource
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, Protocol

from msgspec.structs import replace

from logwatch.model.trial import Trial
from logwatch.tailer.cursor import Cursor, Log, stamp_of
from logwatch.tailer.file import QUIET_SECONDS, FollowedFile, PolicyLookup, Progress
from logwatch.tailer.hints import Hints
from logwatch.tailer.lane import WARM_SECONDS, Lane
from logwatch.tailer.scout import Scout, Sighting, Source, mount_of

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
RETIRED_SECONDS = 30
"""A retired file is closed after this long without a write, and a deleted one this long after it was deleted."""
MAX_OPEN_FILES = 4096


class Recorder(Protocol):
    async def record(self, visits: list[Progress]) -> None:
        """Returns when the findings are durable. The lane, and so its files, stand still until then."""

    def keep(self, cursor: Cursor) -> None: ...

    def drop(self, cursor: Cursor, lost: int) -> None:
        """The file is no longer followed, and `lost` of its bytes were never read."""

    def recall(self, path: str, inode: int) -> list[Cursor]:
        """The stored cursors that have this inode number, and those that were following this path."""


class Tailer:
    def __init__(self, lookup: PolicyLookup, recorder: Recorder, tasks: asyncio.TaskGroup, live: bool) -> None:
        """Unless it is `live`, it reads only what `read_to_end` asks for."""
        self._lookup, self._recorder, self._tasks, self._live = lookup, recorder, tasks, live
        self.files: dict[str, FollowedFile] = {}
        self._by_inode: dict[tuple[int, int], FollowedFile] = {}
        self._by_path: dict[str, FollowedFile] = {}
        self._by_name: dict[str, FollowedFile] = {}
        """The latest file that began at each path, wherever it is now."""
        self._by_trial: defaultdict[Trial, list[FollowedFile]] = defaultdict(list)
        self._restless: set[FollowedFile] = set()
        self._unsaved: set[FollowedFile] = set()
        self._open: set[FollowedFile] = set()
        self.errors: dict[FollowedFile, str] = {}
        self._lanes: dict[int, Lane] = {}
        self._scouts: dict[str, Scout] = {}
        self._running: list[asyncio.Task[None]] = []
        self._readers: dict[int, asyncio.Task[None]] = {}
        self._own_output = {(info.st_dev, info.st_ino) for info in _own_output()}
        self._hints = Hints(self._written, self._changed, lambda: self._changed("", True))
        if live:
            self._hints.start()
            self._spawn(self._hints.run())
            self._spawn(self._tick())

    @property
    def trials(self) -> Iterable[Trial]:
        return self._by_trial

    @property
    def lag(self) -> int:
        """Bytes known to be written and not yet read."""
        return sum(max(0, file.size - file.offset) for file in self._restless | self.errors.keys())

    @property
    def stalled_for(self) -> float:
        return max((worker.stalled_for for worker in (*self._lanes.values(), *self._scouts.values())), default=0)

    def is_behind(self, trial: Trial) -> bool:
        """Whether some of what the trial has written may not have been read."""
        return any(
            file in self.errors
            or (file.settled is None and file.size > file.offset)
            or self._lanes[file.device].stalled_for > 1
            for file in self._by_trial.get(trial, ())
        )

    def files_of(self, trial: Trial) -> list[FollowedFile]:
        return list(self._by_trial.get(trial, ()))

    def add(self, source: Source) -> None:
        mount = mount_of(source.pattern.root)
        if mount not in self._scouts:
            self._scouts[mount] = Scout(self._update, self._hints.watch)
            if self._live:
                self._spawn(self._scouts[mount].run())
        self._scouts[mount].sources.add(source)
        self._scouts[mount].hint(None)

    async def remove(self, source: Source) -> None:
        """Stops following its files. Their cursors stay, so another source can take them up from there."""
        for scout in self._scouts.values():
            scout.remove(source)
        for file in list(source.files.values()):
            await self._forget(file)

    async def find(self, trial: Trial | None = None) -> None:
        """Looks for new logs of `trial`, or of all trials."""
        sweeps = [
            scout.sweep(sources)
            for scout in self._scouts.values()
            if (sources := [s for s in scout.sources if trial is None or s.trial in (None, trial)])
        ]
        await asyncio.shield(asyncio.gather(*sweeps))

    async def read_to_end(self, files: Iterable[FollowedFile], failed: bool = False) -> list[Progress]:
        """Returns the visits that failed."""
        by_device = defaultdict(list)
        for file in files:
            by_device[file.device].append(file)
        results = await asyncio.gather(*(self._lane(d).read_to_end(some, failed) for d, some in by_device.items()))
        return [visit for errors in results for visit in errors if visit.file.retired is None]

    async def save(self) -> None:
        """Hands over the cursors that moved past nothing of note, and so were in no hurry to be stored."""
        for device, lane in list(self._lanes.items()):
            if lane.stalled_for < 1:
                with suppress(TimeoutError):
                    async with asyncio.timeout(1), lane.lock:
                        self._hand_over(device)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        for device, lane in self._lanes.items():
            with suppress(TimeoutError):
                async with asyncio.timeout(2), lane.lock:
                    self._hand_over(device)
                    lane.shut([file for file in list(self._open) if file.device == device])
            if device in self._readers:
                self._readers[device].cancel()
        for worker in (*self._lanes.values(), *self._scouts.values()):
            worker.close()

    def _hand_over(self, device: int) -> None:
        for file in [file for file in self._unsaved if file.device == device]:
            self._unsaved.discard(file)
            self._recorder.keep(file.cursor())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._running.append(self._tasks.create_task(work))

    def _lane(self, device: int) -> Lane:
        if device not in self._lanes:
            max_open = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2, MAX_OPEN_FILES)
            self._lanes[device] = Lane(self._lookup, self._visited, self._open, max_open)
            if self._live:
                self._readers[device] = self._tasks.create_task(self._lanes[device].run())
        return self._lanes[device]

    def _written(self, path: str) -> None:
        if (file := self._by_path.get(path)) is not None:
            file.hinted = True
            self._lanes[file.device].request(file)

    def _changed(self, path: str, is_folder: bool) -> None:
        for scout in self._scouts.values():
            scout.hint(None if is_folder else path)

    async def _visited(self, visits: list[Progress]) -> None:
        for visit in visits:
            file = visit.file
            if file.forgotten:
                continue
            self._unsaved.add(file)
            if visit.error and file.retired is None:
                if self.errors.get(file) != visit.error:
                    log.warning("cannot read %s: %s", file.path, visit.error)
                self.errors[file] = visit.error
            elif self.errors:
                self.errors.pop(file, None)
            if file.retired is None and (visit.error or file.settled is not None):
                self._restless.discard(file)
            else:
                self._restless.add(file)
        await self._recorder.record(visits)

    async def _update(self, source: Source, seen: list[Sighting], gone: list[str], hinted: bool) -> None:
        replaced = [path for path, _, info in seen if path in source.files and source.files[path].inode != info.st_ino]
        for path in (*gone, *replaced):
            self._retire(source.files.pop(path))
        new = []
        for path, captures, info in seen:
            if (file := source.files.get(path)) is not None:
                file.size = max(file.size, info.st_size)
                self._lane(file.device).request(file, urgent=file.size - file.offset < 1 << 20)
            elif (info.st_dev, info.st_ino) not in self._own_output:
                twin = self._by_inode.get((info.st_dev, info.st_ino))
                if (twin is None or twin.retired is not None) and (described := source.describe(path, captures, info)):
                    new.append((path, info, described))
        # The oldest go first, so that a renamed file is known before the one that took its path.
        for path, info, described in sorted(new, key=lambda found: found[1].st_mtime_ns):
            if (file := await self._adopt(path, info, described)) is not None:
                source.files[path] = self._by_path[path] = file
                if file.settled != stamp_of(info):
                    self._restless.add(file)
                    self._lane(file.device).request(file, urgent=hinted or len(new) < 100)

    async def _adopt(self, path: str, info: os.stat_result, described: Log) -> FollowedFile | None:
        """The file to follow at `path`, or None if another path already leads to it."""
        device, inode = info.st_dev, info.st_ino
        twin = self._by_inode.get((device, inode))
        if twin is not None and twin.retired is None:
            return None
        file = twin if twin is not None and await self._resume(twin, path, described) else None
        for cursor in self._recorder.recall(path, inode):
            if cursor.id in self.files or (device, cursor.inode) in self._by_inode:
                continue
            if cursor.inode != inode:
                self._retire(self._follow(cursor, device))
            elif file is None and _continues(cursor.log, cursor.path, described, path):
                stored = self._follow(cursor, device)
                file = stored if await self._resume(stored, path, described) else None
        if file is None:
            file = self._follow(Cursor(os.urandom(8).hex(), described, path, inode), device)
            earlier = self._by_name[path]
            if earlier is not file and (earlier.device, earlier.log) == (device, described):
                file.predecessor = earlier
            self._by_name[path] = file
        file.retired, file.size = None, max(file.size, info.st_size)
        return file

    async def _resume(self, file: FollowedFile, path: str, described: Log) -> bool:
        """Takes up a known file at `path`, or forgets it if it is not the one there."""
        lane, old_path = self._lane(file.device), file.path
        if not _continues(file.log, old_path, described, path) or (
            old_path != path and not await lane.change(partial(file.move, path))
        ):
            await self._forget(file)
            return False
        if old_path != path:
            if self._by_path.get(old_path) is file:
                del self._by_path[old_path]
            self._unsaved.add(file)
        elif file.log.attempt != described.attempt:
            await lane.change(partial(file.begin_attempt, described, rewind=False))
        elif file.log.origin.file == path:
            # The trial keeps its owner even if the file has been given to another.
            file.log = replace(described, trial=file.log.trial)
        return True

    def _follow(self, cursor: Cursor, device: int) -> FollowedFile:
        file = self.files[cursor.id] = self._by_inode[device, cursor.inode] = FollowedFile(cursor, device)
        self._by_trial[file.log.trial].append(file)
        self._by_name.setdefault(file.log.origin.file, file)
        self._lane(device)
        return file

    def _retire(self, file: FollowedFile) -> None:
        file.retired = time.time()
        self.errors.pop(file, None)
        self._restless.add(file)
        self._lane(file.device).request(file)

    async def _forget(self, file: FollowedFile) -> None:
        lane = self._lane(file.device)
        async with lane.lock:
            if self.files.pop(file.id, None) is None:
                return
            lane.forget(file)
            if file.is_open:
                await lane.call(partial(lane.shut, [file]))
            self._recorder.drop(file.cursor(), 0 if file.retired is None else max(0, file.size - file.offset))
        self._restless.discard(file)
        self._unsaved.discard(file)
        self.errors.pop(file, None)
        if self._by_inode.get((file.device, file.inode)) is file:
            del self._by_inode[file.device, file.inode]
        if self._by_path.get(file.path) is file:
            del self._by_path[file.path]
        if self._by_name.get(file.log.origin.file) is file:
            del self._by_name[file.log.origin.file]
        self._by_trial[file.log.trial].remove(file)
        if not self._by_trial[file.log.trial]:
            del self._by_trial[file.log.trial]

    async def _tick(self) -> None:
        """Visits the files that inotify will not point at: those going quiet, retired, or on a mount it cannot see."""
        for tick in count():
            await asyncio.sleep(TICK_SECONDS)
            now = time.time()
            for file in list(self._restless):
                lane = self._lanes[file.device]
                if file.retired is not None and _is_over(file, now) and not lane.stalled_for > 1:
                    await self._forget(file)
                elif file not in lane.behind and (not file.hinted or now - file.active >= QUIET_SECONDS):
                    lane.request(file)
            if tick % 40 == 0:
                for file in list(self._open):
                    if now - file.active > WARM_SECONDS:
                        self._lanes[file.device].request(file, urgent=False)


def _continues(old: Log, old_path: str, new: Log, new_path: str) -> bool:
    """Whether a file seen at `new_path` may be the one known at `old_path`, as after a rotation."""
    if old_path == new_path:
        return old.trial.id == new.trial.id or old.origin.file != old_path
    if os.path.dirname(old_path) != os.path.dirname(new_path):
        return False
    return (old.trial, old.attempt) == (new.trial, new.attempt) or new.trial.id == new_path


def _is_over(file: FollowedFile, now: float) -> bool:
    assert file.retired is not None
    return now - (file.retired if file.deleted else max(file.retired, file.active)) > RETIRED_SECONDS


def _own_output() -> Iterable[os.stat_result]:
    for fd in (1, 2):
        with suppress(OSError):
            yield os.fstat(fd)
