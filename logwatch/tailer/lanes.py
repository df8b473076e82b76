"""Reads the files that it is given, each on its device's lane, and passes what they hold to the recorder."""

import asyncio
import logging
import resource
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from logwatch.tailer.cursor import Cursor
from logwatch.tailer.file import QUIET_SECONDS, FollowedFile, PolicyLookup, Progress
from logwatch.tailer.lane import WARM_SECONDS, Lane

log = logging.getLogger(__name__)

MAX_OPEN_FILES = 4096
SAVE_FILES = 1000
"""How many cursors one `save` hands over, of those that have waited longest."""


class Recorder(Protocol):
    paused_since: float | None

    async def record(self, visits: list[Progress]) -> None:
        """Returns when the findings are safe. The lane, and so its files, stand still until then."""

    def keep(self, cursor: Cursor) -> None: ...

    def drop(self, cursor: Cursor, lost: int) -> None:
        """The file is no longer followed, and `lost` of its bytes were never read."""

    def recall(self, path: str, inode: int) -> list[Cursor]:
        """The stored cursors that have this inode number, and those that were following this path, newest first."""

    def recall_paths(self, folder: str) -> list[tuple[str, int]]:
        """The path and inode number of each stored cursor below `folder` whose file was being followed."""


class Lanes:
    def __init__(self, lookup: PolicyLookup, recorder: Recorder, tasks: asyncio.TaskGroup | None) -> None:
        """Without `tasks`, it reads only what `read_to_end` asks for."""
        self._lookup, self._recorder, self._tasks = lookup, recorder, tasks
        self._lanes: dict[int, Lane] = {}
        self._readers: dict[int, asyncio.Task[None]] = {}
        self._restless: set[FollowedFile] = set()
        self._unsaved: dict[FollowedFile, None] = {}
        self._open: set[FollowedFile] = set()
        self.errors: dict[FollowedFile, str] = {}

    @property
    def lag(self) -> int:
        waiting = self._restless.union(self.errors, *(lane.waiting for lane in self._lanes.values()))
        return sum(file.unread for file in waiting)

    @property
    def stalled_for(self) -> float:
        return max((lane.longest_stall for lane in self._lanes.values()), default=0)

    def of(self, file: FollowedFile) -> Lane:
        if (lane := self._lanes.get(file.device)) is None:
            max_open = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2, MAX_OPEN_FILES)
            lane = self._lanes[file.device] = Lane(self._lookup, self._visited, self._open, max_open)
            if self._tasks is not None:
                self._readers[file.device] = self._tasks.create_task(lane.run())
        return lane

    def changed(self, file: FollowedFile) -> None:
        """Its cursor is to be stored."""
        self._unsaved[file] = None

    async def read_to_end(self, files: Iterable[FollowedFile], failed: bool = False) -> list[Progress]:
        by_lane = defaultdict(list)
        for file in files:
            by_lane[self.of(file)].append(file)
        results = await asyncio.gather(*(lane.read_to_end(some, failed) for lane, some in by_lane.items()))
        return [visit for errors in results for visit in errors if visit.file.retired is None]

    def poll(self, now: float) -> None:
        """Visits the files that inotify will not point at: those going quiet, and those on a mount it cannot see."""
        for file in self._restless:
            if not file.hinted or now - file.active >= QUIET_SECONDS:
                self._lanes[file.device].remind(file)

    def cool(self, now: float) -> None:
        """Has the files closed that are no longer written."""
        for file in list(self._open):
            if now - file.active > WARM_SECONDS:
                self._lanes[file.device].request(file, urgent=False)

    async def drop(self, file: FollowedFile, ended: bool) -> None:
        lane = self.of(file)
        async with lane.between_visits([file]):
            lane.forget(file)
            if file.is_open:
                await lane.call(partial(lane.shut, [file]))
            cursor = replace(file.cursor(), ended=ended and not file.unread)
            self._recorder.drop(cursor, 0 if file.retired is None else file.unread)
            self._restless.discard(file)
            self._unsaved.pop(file, None)
            self.errors.pop(file, None)

    async def save(self) -> None:
        for device, lane in list(self._lanes.items()):
            if lane.stalled_for < 1:
                with suppress(TimeoutError):
                    async with asyncio.timeout(1), lane.lock:
                        self._hand_over(device, SAVE_FILES)

    async def close(self) -> None:
        for device, lane in list(self._lanes.items()):
            with suppress(TimeoutError):
                async with asyncio.timeout(2), lane.lock:
                    self._hand_over(device)
                    lane.shut(self._at_rest(device, list(self._open)))
            if device in self._readers:
                self._readers[device].cancel()
            lane.close()

    def _at_rest(self, device: int, files: Iterable[FollowedFile]) -> list[FollowedFile]:
        """Those that nothing is reading while the device's lane is locked."""
        return [file for file in files if file.device == device and not self._lanes[device].is_aside(file)]

    def _hand_over(self, device: int, limit: int | None = None) -> None:
        for file in self._at_rest(device, self._unsaved)[:limit]:
            del self._unsaved[file]
            self._recorder.keep(file.cursor())

    async def _visited(self, visits: list[Progress]) -> None:
        for visit in visits:
            file = visit.file
            if file.forgotten:
                continue
            if visit.first and not visit.error:
                # Only a file with a stored cursor can be found again if it is rotated while nobody is reading.
                self._recorder.keep(file.cursor())
            elif visit.read or visit.truncated or file.retired is None:
                self._unsaved[file] = None
            if visit.error and file.retired is None:
                if self.errors.get(file) != visit.error:
                    log.warning("cannot read %s: %s", file.path, visit.error)
                self.errors[file] = visit.error
            elif self.errors:
                self.errors.pop(file, None)
            if visit.error or file.settled is not None:
                self._restless.discard(file)
            else:
                self._restless.add(file)
        await self._recorder.record(visits)
