"""Keeps track of which file is which, as paths come, go and are rotated.

A file is followed once, whatever paths lead to it. One whose path now leads elsewhere is retired: it is read for as
long as its writer goes on, and its cursor is kept in case the path was only away, as an automount can be.
"""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import TypeVar

from msgspec.structs import replace

from logwatch.model.trial import Trial
from logwatch.tailer.cursor import Cursor, Log, stamp_of
from logwatch.tailer.file import FollowedFile, ObjectiveLookup
from logwatch.tailer.lane import Worker
from logwatch.tailer.lanes import Lanes, Recorder
from logwatch.tailer.rotations import continues, trace
from logwatch.tailer.scout import Sighting, Source

DELETED_SECONDS = 30
"""A deleted file is closed this long after it lost its path, whatever is left in it."""
ROTATED_SECONDS = 3600
"""A file that was renamed is followed until it has not been written for this long."""
_URGENT_FILES = 100
_TURN_FILES = 200

T = TypeVar("T")


class Roster:
    def __init__(self, lanes: Lanes, recorder: Recorder, objectives: ObjectiveLookup | None) -> None:
        self._objectives = objectives
        self._lanes, self._recorder = lanes, recorder
        self.files: dict[str, FollowedFile] = {}
        self.by_path: dict[str, FollowedFile] = {}
        self.by_trial: dict[Trial, list[FollowedFile]] = {}
        self._by_inode: defaultdict[int, dict[int, FollowedFile]] = defaultdict(dict)
        """By device first."""
        self._former: dict[str, list[FollowedFile]] = {}
        """The files that began under each name and have left it, the oldest first."""
        self._holders: dict[FollowedFile, Source] = {}
        self._links: dict[FollowedFile, int] = {}
        self._drops = 0
        """Each file that is let go may outdate the cursors that were recalled before."""
        self._id_prefix, self._ids = os.urandom(6).hex(), count()
        self._own_output = set(_own_output())

    async def update(self, worker: Worker, source: Source, seen: list[Sighting], gone: list[str], first: bool) -> None:
        """Takes in a source's new or changed files and the paths that are gone. `worker` may touch its mount."""
        known, new, drops = source.files, [], self._drops
        gone += [one.path for one in seen if one.path in known and known[one.path].inode != one.info.st_ino]
        left = [self._retire(known[path]) for path in gone if path in known]
        if first:
            left += await self._retire_missing(worker, source, {one.path for one in seen})
        async for one in _in_turns(seen):
            if (file := known.get(one.path)) is not None:
                file.saw(one.info)
                if not file.hinted or file.settled is not None or file in self._lanes.errors:
                    self._lanes.of(file).remind(file)
            elif self._may_take(source, one) and (log := source.describe(one.path, one.captures, one.info)):
                new.append((one, log, cursors := self._recorder.recall(one.path, one.info.st_ino)))
                left += self._retire_stored((c for c in cursors if c.inode != one.info.st_ino), one.info.st_dev)
        if left:
            await self._trace(worker, left)
        # The oldest go first, so that a renamed file is known before the one that took its path.
        new.sort(key=lambda found: (found[0].info.st_mtime_ns, found[0].links))
        urgent = len(new) < _URGENT_FILES
        async for one, log, cursors in _in_turns(new):
            if drops != self._drops:
                cursors = self._recorder.recall(one.path, one.info.st_ino)
            if (file := await self._adopt(source, one, log, cursors)) is not None:
                known[one.path] = self.by_path[one.path] = file
                self._holders[file] = source
                if one.links:
                    self._links[file] = one.links
                file.retired = file.whereabouts = None
                file.saw(one.info)
                if file.settled != stamp_of(one.info):
                    self._lanes.of(file).request(file, urgent)

    async def remove(self, source: Source) -> None:
        for file in [file for file, holder in self._holders.items() if holder is source]:
            await self._forget(file, ended=True)

    async def tend_retired(self, now: float) -> None:
        for file in [file for files in self._former.values() for file in files if file.retired is not None]:
            lane = self._lanes.of(file)
            if file.retired is None or lane.holds_up(file) or self._recorder.paused_since is not None:
                continue
            findable = file.is_open or file.whereabouts is not None
            if findable and not file.deleted:
                over = now - max(file.retired, file.active) > ROTATED_SECONDS
            else:
                over = now - file.retired > DELETED_SECONDS
            if over:
                await self._forget(file)
            elif findable:
                lane.request(file, urgent=False)

    def _may_take(self, source: Source, one: Sighting) -> bool:
        """Of two ways to one file, a scheduler's goes before a pattern's, and then the one with fewer symlinks."""
        if (one.info.st_dev, one.info.st_ino) in self._own_output:
            return False
        if (twin := self._by_inode[one.info.st_dev].get(one.info.st_ino)) is None or twin.retired is not None:
            return True
        if (holder := self._holders.get(twin)) is None:
            return False
        return (source.trial is None, one.links) < (holder.trial is None, self._links.get(twin, 0))

    def _retire_stored(self, cursors: Iterable[Cursor], device: int) -> list[FollowedFile]:
        """Takes up files that lost their path while nobody was reading."""
        return [
            self._retire(self._follow(cursor, device))
            for cursor in reversed(list(cursors))
            if cursor.id not in self.files and cursor.inode not in self._by_inode[device]
        ]

    async def _retire_missing(self, worker: Worker, source: Source, present: set[str]) -> list[FollowedFile]:
        """The same for those whose path no other file has taken."""
        left = []
        for path, inode in self._recorder.recall_paths(await worker.call(lambda: source.pattern.root)):
            if path not in present and path not in self.by_path and source.pattern.match(path) is not None:
                with suppress(OSError):
                    folder = await worker.call(partial(os.stat, os.path.dirname(path)))
                    cursors = (cursor for cursor in self._recorder.recall(path, inode) if cursor.path == path)
                    left += self._retire_stored(cursors, folder.st_dev)
        return left

    async def _trace(self, worker: Worker, left: list[FollowedFile]) -> None:
        """Finds where these files went, and the rotations that came and went between two looks."""
        names = {file.log.origin.file for file in left}
        files = [file for name in names for file in reversed(self._former.get(name, [])) if file.retired is not None]
        for before, path, info in await worker.call(partial(trace, files)):
            if info.st_ino in self._by_inode[info.st_dev] or before not in left or before.forgotten:
                continue
            stored = self._recorder.recall(before.path, info.st_ino)
            cursor = next((c for c in stored if (c.inode, c.log) == (info.st_ino, before.log)), None)
            file = self._follow(cursor, info.st_dev) if cursor else self._begin(before.log, before.path, info)
            if before in self._holders:
                self._holders[file] = self._holders[before]
            self._retire(file).whereabouts = path
            files.append(file)
        for file in files:
            self._lanes.of(file).request(file, urgent=len(files) < _URGENT_FILES)

    async def _adopt(self, source: Source, one: Sighting, log: Log, cursors: list[Cursor]) -> FollowedFile | None:
        """The file to follow at a path, or None if another path already leads to it."""
        device, inode = one.info.st_dev, one.info.st_ino
        if (twin := self._by_inode[device].get(inode)) is not None:
            if not self._may_take(source, one):
                return None
            if await self._resume(self._retire(twin), one, log):
                return twin
        for cursor in cursors:
            if cursor.inode == inode and (twin is None or twin.id != cursor.id) and _fits(cursor, one.path, log):
                if inode in self._by_inode[device] or cursor.id in self.files:
                    return None
                if await self._resume(file := self._follow(cursor, device), one, log, cursor.ended):
                    return file
        if inode in self._by_inode[device]:
            return None
        if earlier := [
            c for c in cursors if (c.path, c.inode) == (one.path, inode) and 0 < c.log.started < log.started
        ]:
            # An earlier job wrote to this file, and this one may append to it.
            last = max(earlier, key=lambda cursor: cursor.log.started)
            file = self._follow(replace(last, id=self._new_id(), log=log), device)
            file.begin_attempt(log)
            return file
        return self._begin(log, one.path, one.info)

    async def _resume(self, file: FollowedFile, one: Sighting, log: Log, ended: bool = False) -> bool:
        """Takes up a known file at a path, or forgets it if it is not the one there."""
        lane, moved = self._lanes.of(file), file.path != one.path
        if not _fits(file, one.path, log) or (moved and not await lane.change(file, partial(file.move, one.path))):
            await self._forget(file)
            return False
        if file.forgotten:
            return False
        file.retired = None
        self._unlist(file)
        if file.rotated:
            # It stays with the attempt that wrote it.
            self._former.setdefault(file.log.origin.file, []).append(file)
            self._lanes.changed(file)
        elif file.log.attempt != log.attempt:
            if _is_leftover(one.info, log, ended) and await lane.change(file, file.is_intact):
                await lane.read_to_end([file])
            await lane.change(file, partial(file.begin_attempt, replace(log, trial=file.log.trial)))
            self._lanes.changed(file)
        elif file.log != log:
            # The trial keeps its owner even if the file has been given to another.
            file.log = replace(log, trial=file.log.trial)
        return not file.forgotten

    def _new_id(self) -> str:
        return f"{self._id_prefix}{next(self._ids):08x}"

    def _begin(self, log: Log, path: str, info: os.stat_result) -> FollowedFile:
        cursor = Cursor(self._new_id(), log, path, info.st_ino)
        if log.attempt and info.st_mtime < log.started:
            cursor = replace(cursor, start=info.st_size, inherited=info.st_mtime_ns)
        file = self._follow(cursor, info.st_dev)
        for earlier in self._former.get(log.origin.file, ()):
            if (earlier.device, earlier.log) == (file.device, log):
                file.predecessor = earlier
        return file

    def _follow(self, cursor: Cursor, device: int) -> FollowedFile:
        file = self.files[cursor.id] = self._by_inode[device][cursor.inode] = FollowedFile(
            cursor, device, self._objectives
        )
        self.by_trial.setdefault(file.log.trial, []).append(file)
        return file

    def _retire(self, file: FollowedFile) -> FollowedFile:
        if file.retired is None:
            file.retired = time.time()
            self._leave_path(file)
            if file not in (former := self._former.setdefault(file.log.origin.file, [])):
                former.append(file)
        return file

    def _leave_path(self, file: FollowedFile) -> None:
        self._links.pop(file, None)
        self._lanes.errors.pop(file, None)
        for paths in (self.by_path, self._holders[file].files) if file in self._holders else ():
            if paths.get(file.path) is file:
                del paths[file.path]

    def _unlist(self, file: FollowedFile) -> None:
        if file in (former := self._former.get(file.log.origin.file, [])):
            former.remove(file)
            if not former:
                del self._former[file.log.origin.file]

    async def _forget(self, file: FollowedFile, ended: bool = False) -> None:
        await self._lanes.drop(file, ended)
        self._drops += 1
        if self.files.get(file.id) is not file:
            return
        del self.files[file.id], self._by_inode[file.device][file.inode]
        self._leave_path(file)
        self._unlist(file)
        self._holders.pop(file, None)
        self.by_trial[file.log.trial].remove(file)
        if not self.by_trial[file.log.trial]:
            del self.by_trial[file.log.trial]


async def _in_turns(items: list[T]) -> AsyncIterator[T]:
    """Empties a list, letting go of each item and giving the event loop a turn now and then."""
    items.reverse()
    while items:
        yield items.pop()
        if len(items) % _TURN_FILES == _TURN_FILES - 1:
            await asyncio.sleep(0)


def _fits(known: Cursor | FollowedFile, path: str, log: Log) -> bool:
    """Whether the file at `path` may be the known one, going by names alone."""
    if known.path != path or known.rotated:
        return continues(known.log, log) or (known.path == path and known.log.trial.id == log.trial.id)
    return (known.log.trial.id, known.log.trial.uid) == (log.trial.id, log.trial.uid)


def _is_leftover(info: os.stat_result, log: Log, ended: bool) -> bool:
    """Whether the bytes past the cursor go to the attempt before `log`'s. They do if either may have written them."""
    return info.st_mtime < log.started or not (ended or log.truncates)


def _own_output() -> Iterable[tuple[int, int]]:
    for fd in (1, 2):
        with suppress(OSError):
            info = os.fstat(fd)
            yield info.st_dev, info.st_ino
