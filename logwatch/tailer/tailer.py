"""Follows sources: scouts find their files, the roster tells which is which, and lanes read them."""

import asyncio
import time
from collections.abc import Coroutine, Iterable
from itertools import count
from typing import Any

from logwatch.model.trial import Trial
from logwatch.tailer.file import FollowedFile, ObjectiveLookup, PolicyLookup, Progress
from logwatch.tailer.hints import Hints
from logwatch.tailer.lanes import Lanes, Recorder
from logwatch.tailer.roster import Roster
from logwatch.tailer.scout import Scout, Source, mount_of

TICK_SECONDS = 0.25
HUNG_SECONDS = 5
"""Nobody waits for new files on a mount that has not answered for this long."""


class Tailer:
    def __init__(
        self,
        lookup: PolicyLookup,
        recorder: Recorder,
        tasks: asyncio.TaskGroup,
        live: bool,
        objectives: ObjectiveLookup | None = None,
    ) -> None:
        """Unless it is `live`, it reads only what `read_to_end` asks for."""
        self._recorder, self._tasks, self._live = recorder, tasks, live
        self._lanes = Lanes(lookup, recorder, tasks if live else None)
        self._roster = Roster(self._lanes, recorder, objectives)
        self.files, self.errors = self._roster.files, self._lanes.errors
        self._scouts: dict[str, Scout] = {}
        self._running: list[asyncio.Task[None]] = []
        self._hints = Hints(self._written, self._changed, lambda: self._changed("", True))
        if live:
            self._hints.start()
            self._spawn(self._hints.run())
            self._spawn(self._tick())
            self._spawn(self._tend_retired())

    @property
    def trials(self) -> Iterable[Trial]:
        return self._roster.by_trial

    @property
    def lag(self) -> int:
        """Bytes known to be written and not yet read."""
        return self._lanes.lag

    @property
    def stalled_for(self) -> float:
        return max([self._lanes.stalled_for, *(scout.stalled_for for scout in self._scouts.values())])

    def is_behind(self, trial: Trial) -> bool:
        """Whether some of what the trial has written may not have been read."""
        return any(
            file in self.errors or (file.settled is None and file.unread) or self._lanes.of(file).holds_up(file)
            for file in self.files_of(trial)
        )

    def files_of(self, trial: Trial) -> list[FollowedFile]:
        return list(self._roster.by_trial.get(trial, ()))

    def add(self, source: Source) -> None:
        mount = mount_of(source.pattern.text)
        if mount not in self._scouts:
            self._scouts[mount] = Scout(self._roster.update, self._hints.watch)
            if self._live:
                self._spawn(self._scouts[mount].run())
        self._scouts[mount].add(source)

    async def remove(self, source: Source) -> None:
        """Stops following its files. Their cursors stay, so another source can take them up from there."""
        for scout in list(self._scouts.values()):
            await scout.remove(source)
        await self._roster.remove(source)

    async def find(self, trial: Trial | None = None) -> None:
        """Looks for new logs of `trial`, or of all trials."""
        sweeps = {
            asyncio.ensure_future(scout.sweep(sources)): scout
            for scout in self._scouts.values()
            if scout.stalled_for < HUNG_SECONDS
            and (sources := [s for s in scout.sources if trial is None or s.trial in (None, trial)])
        }
        for sweep, scout in sweeps.items():
            while not sweep.done() and scout.stalled_for < HUNG_SECONDS:
                await asyncio.wait([sweep], timeout=TICK_SECONDS)
            if sweep.done():
                sweep.result()

    async def read_to_end(self, files: Iterable[FollowedFile], failed: bool = False) -> list[Progress]:
        """Returns the visits that failed."""
        return await self._lanes.read_to_end(files, failed)

    async def save(self) -> None:
        """Hands over the cursors that moved past nothing of note, and so were in no hurry to be stored."""
        await self._lanes.save()

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._lanes.close()
        for scout in self._scouts.values():
            scout.close()
        self._hints.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._running.append(self._tasks.create_task(work))

    def _written(self, path: str) -> None:
        if (file := self._roster.by_path.get(path)) is not None:
            file.hinted = True
            self._lanes.of(file).request(file)
            if self._recorder.paused_since is not None:
                # Only bytes that are known to have been there can be counted as lost.
                self._changed(path, False)

    def _changed(self, path: str, is_folder: bool) -> None:
        for scout in self._scouts.values():
            scout.hint(None if is_folder else path)

    async def _tick(self) -> None:
        for tick in count(1):
            await asyncio.sleep(TICK_SECONDS)
            self._lanes.poll(time.time())
            if tick % 40 == 0:
                self._lanes.cool(time.time())
                self._hints.prune()

    async def _tend_retired(self) -> None:
        while True:
            await asyncio.sleep(2 * TICK_SECONDS)
            await self._roster.tend_retired(time.time())
