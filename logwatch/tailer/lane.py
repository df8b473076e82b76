"""Schedules the reading of one device's files, on a thread of its own, so that a hung mount stalls nothing else.

Nor does a slow visit, whether a pattern, a line or the disk is the cause. It is set aside with the thread that it is
on, and the lane goes on with a new one. Nothing touches the files of that trial until the visit has been handed in.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice
from typing import TypeVar

from aiofiles.base import wrap

from logwatch.model.trial import Trial
from logwatch.tailer.file import FollowedFile, PolicyLookup, Progress
from logwatch.tailer.round import Aside, Round

T = TypeVar("T")

TURN_BLOCKS = 8
ROUND_FILES = 1000
ROUND_SECONDS = 0.05
SLOW_SECONDS = 0.02
MAX_ASIDE = 32
"""How many trials of one lane may each have a thread to themselves. On a hung mount, all of them would."""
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
        self._aside: dict[Trial, Aside] = {}
        self._wake = asyncio.Event()

    @property
    def waiting(self) -> list[FollowedFile]:
        return [*self._fresh, *self._behind, *(file for aside in self._aside.values() for file in aside.waiting)]

    @property
    def longest_stall(self) -> float:
        """Its own, or that of a visit that was set aside."""
        return max([self.stalled_for, *(time.monotonic() - aside.since for aside in self._aside.values())])

    def is_aside(self, file: FollowedFile) -> bool:
        return file.log.trial in self._aside

    def holds_up(self, file: FollowedFile) -> bool:
        return self.stalled_for > 1 or self.is_aside(file)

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
            self._wake.clear()
            if self._aside:
                async with self.lock:
                    await self._take_back()
                await asyncio.sleep(0)  # Whoever has waited for that trial goes before its next slow visit.
            async with self.lock:
                self._defer()
                fresh, self._fresh = list(self._fresh), {}
                if fresh or self._behind:
                    await self._read(fresh, list(islice(self._behind, ROUND_FILES)))
            if self._fresh or self._behind:
                self._wake.set()

    @asynccontextmanager
    async def between_visits(self, files: list[FollowedFile]) -> AsyncIterator[None]:
        """Holds the lock, at a time when none of these files is set aside."""
        while True:
            async with self.lock:
                await self._take_back()
                if (aside := self._aside_of(files)) is None:
                    yield
                    return
            await asyncio.wait([aside.work])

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

        async def in_turn() -> T:
            async with self.between_visits([file]):
                return await self.call(change)

        return await asyncio.shield(in_turn())

    def shut(self, files: Iterable[FollowedFile]) -> None:
        for file in files:
            file.close()
            self._open.discard(file)

    def forget(self, file: FollowedFile) -> None:
        file.forgotten = True
        self._fresh.pop(file, None)
        self._behind.pop(file, None)

    def _aside_of(self, files: list[FollowedFile]) -> Aside | None:
        return next((self._aside[file.log.trial] for file in files if self._aside and self.is_aside(file)), None)

    def _defer(self) -> None:
        for queue in (self._behind, self._fresh) if self._aside else ():
            for file in list(filter(self.is_aside, queue)):
                del queue[file]
                waiting = self._aside[file.log.trial].waiting
                waiting[file] = queue is self._fresh or waiting.get(file, False)

    async def _take_back(self) -> None:
        for aside in [aside for aside in self._aside.values() if aside.work.done()]:
            del self._aside[aside.trial]
            aside.work.result()
            for file, urgent in aside.waiting.items():
                self.request(file, urgent)
            await self._hand_in(aside.round.late)

    async def _flush(self, files: list[FollowedFile], failed: bool) -> list[Progress]:
        async with self.between_visits(files):
            round = await self._read([], files, True, failed)
            aside = self._aside_of(files)
        if aside is not None:
            await asyncio.wait([aside.work])
            async with self.lock:
                await self._take_back()
        return round.visits + round.late

    async def _read(
        self, fresh: list[FollowedFile], turns: list[FollowedFile], flush: bool = False, failed: bool = False
    ) -> Round:
        round = Round()
        work = asyncio.ensure_future(wrap(partial(self._go, round, fresh, turns, flush, failed))(executor=self._thread))
        self.beat()
        try:
            while not (await asyncio.wait([work], timeout=SLOW_SECONDS))[0]:
                if len(self._aside) < MAX_ASIDE and (slow := round.cut(SLOW_SECONDS)):
                    self._set_aside(Aside(slow.log.trial, round, work, waiting={slow: False}), fresh)
                    break
            else:
                work.result()
        finally:
            self._busy_since = None
        await self._hand_in(round.visits)
        return round

    def _set_aside(self, aside: Aside, fresh: list[FollowedFile]) -> None:
        self._aside[aside.trial] = aside
        aside.work.add_done_callback(lambda _: self._wake.set())
        self._thread.shutdown(wait=False)
        self._thread = ThreadPoolExecutor(1)
        visited = {visit.file for visit in aside.round.visits}.union(aside.waiting)
        for file in fresh:
            if file not in visited:
                self.request(file)

    async def _hand_in(self, visits: list[Progress]) -> None:
        for visit in visits:
            self._behind.pop(visit.file, None)
            if visit.behind:
                self.request(visit.file, urgent=False)
        await self._sink(visits)

    def _go(
        self, round: Round, fresh: list[FollowedFile], turns: list[FollowedFile], flush: bool, failed: bool
    ) -> None:
        now = time.time()
        for file in fresh:
            round.enter(file)
            if not round.leave(self._visit(file, now, 1, False, False)):
                return
        deadline = time.monotonic() + ROUND_SECONDS
        for file in turns:
            round.enter(file)
            goes_on = round.leave(self._visit(file, now, TURN_BLOCKS, flush, failed))
            if not goes_on or self._fresh or time.monotonic() > deadline:
                return

    def _visit(self, file: FollowedFile, now: float, blocks: int, flush: bool, failed: bool) -> list[Progress]:
        if file.forgotten:
            return [Progress(file, file.log, [])]
        visits: list[Progress] = []
        if file.predecessor is not None and not self._drain(file.predecessor, visits, now, blocks, failed):
            return [*visits, Progress(file, file.log, [], behind=True)]
        visits.append(file.visit(self._lookup, now, blocks, flush, failed))
        if file.settled is not None or file not in self._open or not file.is_open:
            self._ration(file, now)
        return visits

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
