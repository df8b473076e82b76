"""Schedules the reading of one device's files, on a thread of its own, so that a hung mount stalls nothing else."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TypeVar

from aiofiles.base import wrap

from logwatch.tailer.file import FollowedFile, PolicyLookup, Progress

T = TypeVar("T")

TURN_BLOCKS = 8
ROUND_FILES = 1000
ROUND_SECONDS = 0.05
WARM_SECONDS = 60
"""How long a file stays open after its last write, so that it can be read to its end if it is deleted."""

Sink = Callable[[list[Progress]], Awaitable[None]]


class Worker:
    """A thread for blocking file calls. Each call to it is one hop, which does a whole batch."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._busy_since: float | None = None
        self.lock = asyncio.Lock()

    @property
    def stalled_for(self) -> float:
        return 0 if self._busy_since is None else time.monotonic() - self._busy_since

    def beat(self) -> None:
        """Long work calls this as it goes, to tell itself from a hung mount."""
        self._busy_since = time.monotonic()

    async def call(self, work: Callable[[], T]) -> T:
        self.beat()
        try:
            result: T = await wrap(work)(executor=self._thread)
            return result
        finally:
            self._busy_since = None

    async def run_alone(self, work: Callable[[], T]) -> T:
        async with self.lock:
            return await self.call(work)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


class Lane(Worker):
    """Files that were just written go first, a block each. Those that are behind take turns in between."""

    def __init__(self, lookup: PolicyLookup, sink: Sink, open_files: set[FollowedFile], max_open: int) -> None:
        super().__init__()
        self._lookup, self._sink, self._open, self._max_open = lookup, sink, open_files, max_open
        self._fresh: dict[FollowedFile, None] = {}
        self._behind: dict[FollowedFile, None] = {}
        self._wake = asyncio.Event()

    @property
    def waiting(self) -> list[FollowedFile]:
        return [*self._fresh, *self._behind]

    def request(self, file: FollowedFile, urgent: bool = True) -> None:
        (self._fresh if urgent else self._behind)[file] = None
        self._wake.set()

    def remind(self, file: FollowedFile) -> None:
        """Requests a file, unless it is waiting for its turn."""
        if file not in self._behind:
            self.request(file)

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            async with self.lock:
                fresh, self._fresh = list(self._fresh), {}
                await self._read(fresh, list(islice(self._behind, ROUND_FILES)))
            if not self._fresh and not self._behind:
                self._wake.clear()

    async def read_to_end(self, files: Iterable[FollowedFile], failed: bool = False) -> list[Progress]:
        """Reads all that was written before the call, however fast more comes. Returns the visits that failed."""
        goals: dict[FollowedFile, int | None] = dict.fromkeys(files)
        errors = []
        while goals:
            # A caller that gives up must not take with it the matches of a round that is under way.
            for visit in await asyncio.shield(self._flush(list(islice(goals, ROUND_FILES)), failed)):
                if visit.file not in goals:
                    continue
                goal = goals.pop(visit.file)
                if visit.read and (goal is None or visit.truncated):
                    goal = visit.file.size
                if visit.error:
                    errors.append(visit)
                elif visit.behind and (goal is None or visit.file.offset < goal or not visit.read):
                    goals[visit.file] = goal
        return errors

    async def change(self, file: FollowedFile, work: Callable[[], T]) -> T:
        """Changes or inspects a file between two rounds."""

        def change() -> T:
            try:
                return work()
            finally:
                self._ration(file, time.time())

        return await asyncio.shield(self.run_alone(change))

    def shut(self, files: Iterable[FollowedFile]) -> None:
        for file in files:
            file.close()
            self._open.discard(file)

    def forget(self, file: FollowedFile) -> None:
        file.forgotten = True
        self._fresh.pop(file, None)
        self._behind.pop(file, None)

    async def _flush(self, files: list[FollowedFile], failed: bool) -> list[Progress]:
        async with self.lock:
            return await self._read([], files, True, failed)

    async def _read(
        self, fresh: list[FollowedFile], turns: list[FollowedFile], flush: bool = False, failed: bool = False
    ) -> list[Progress]:
        visits = await self.call(partial(self._round, fresh, turns, flush, failed))
        for visit in visits:
            self._behind.pop(visit.file, None)
            if visit.behind:
                self.request(visit.file, urgent=False)
        await self._sink(visits)
        return visits

    def _round(self, fresh: list[FollowedFile], turns: list[FollowedFile], flush: bool, failed: bool) -> list[Progress]:
        visits: list[Progress] = []
        now = time.time()
        for file in fresh:
            self._visit(file, visits, now, 1, False, False)
        deadline = time.monotonic() + ROUND_SECONDS
        for file in turns:
            self._visit(file, visits, now, TURN_BLOCKS, flush, failed)
            if self._fresh or time.monotonic() > deadline:
                break
        return visits

    def _visit(
        self, file: FollowedFile, visits: list[Progress], now: float, blocks: int, flush: bool, failed: bool
    ) -> None:
        if file.forgotten:
            visits.append(Progress(file, file.log, []))
            return
        if file.predecessor is not None and not self._drain(file.predecessor, visits, now, blocks, failed):
            visits.append(Progress(file, file.log, [], behind=True))
            return
        visits.append(file.visit(self._lookup, now, blocks, flush, failed))
        if file.settled is not None or file not in self._open or not file.is_open:
            self._ration(file, now)

    def _drain(self, last: FollowedFile, visits: list[Progress], now: float, blocks: int, failed: bool) -> bool:
        """Reads a line of rotations, the oldest first. Returns whether it got to the end."""
        line = [last]
        while (earlier := line[-1].predecessor) is not None:
            line.append(earlier)
        for file in reversed(line):
            if not file.forgotten:
                visits.append(file.visit(self._lookup, now, blocks, True, failed))
                self._ration(file, now)
                if visits[-1].behind:
                    return False
        return True

    def _ration(self, file: FollowedFile, now: float) -> None:
        """Lets a file keep its descriptor if it may be written again and there is one to spare."""
        cold = file.retired is None and file.settled is not None and now - file.settled[1] / 1e9 > WARM_SECONDS
        if cold or not file.is_open or (file not in self._open and len(self._open) >= self._max_open):
            self.shut([file])
        else:
            self._open.add(file)
