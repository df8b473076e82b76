"""Follows every batch job of a cluster. One poll shows them all; the hook tells at once of those that end."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from logwatch.config.schema import SlurmConfig
from logwatch.engine.engine import Engine
from logwatch.errors import LogwatchError
from logwatch.model.trial import Trial
from logwatch.schedulers.slurm.arrays import Arrays
from logwatch.schedulers.slurm.attempts import attempt_of, has_run, latest_number
from logwatch.schedulers.slurm.client import SlurmError
from logwatch.schedulers.slurm.enforcer import Enforcer
from logwatch.schedulers.slurm.jobs import Job, read_jobs
from logwatch.schedulers.slurm.live import Live
from logwatch.schedulers.slurm.marks import opts_out
from logwatch.schedulers.slurm.plan import Plan, may_run_again, plan_for
from logwatch.schedulers.slurm.rounds import Rounds
from logwatch.schedulers.slurm.site import Site
from logwatch.schedulers.slurm.tracks import Track, Tracks
from logwatch.schedulers.slurm.verdicts import Verdicts
from logwatch.tailer.cursor import Layering

log = logging.getLogger(__name__)

T = TypeVar("T")
HookWaits = Callable[[], bool]

SITE_SECONDS = 60
_POLL_SHARE = 10
"""A job's end brings the next poll forward, but leaves it a second and this many times its own length to rest."""
_CHUNK = 25
_YIELD_SECONDS = 0.5
_FOLLOWED = "slurm/followed"


class Watcher:
    def __init__(self, engine: Engine, config: SlurmConfig) -> None:
        self._engine, self._config = engine, config
        self.tracks, self._verdicts = Tracks(engine), Verdicts(engine)
        self.enforcer = Enforcer(self.tracks, config, self._look_up, self._spawn)
        self.site: Site | None = None
        self.failures = 0
        self.polled = asyncio.Event()
        """The first poll has been tried."""
        self._wake = asyncio.Event()
        self._lookups: Rounds[int, dict[int, Job]] = Rounds(_read_by_number)
        self._judged: dict[Trial, int] = {}
        """The latest attempt that needs nothing more."""
        self._busy: dict[Trial, asyncio.Task[Plan | None]] = {}
        self._asking: set[asyncio.Task[Plan | None]] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._arrays = Arrays(engine, self.tracks)
        self._followed = set(engine.ledger.recall(_FOLLOWED, list[Trial]) or ())
        engine.recorder.listeners.append(Live(self.tracks, config, self._spawn).committed)

    async def run(self) -> None:
        trouble = None
        while True:
            self._wake.clear()
            began = time.monotonic()
            try:
                await self._poll()
                if trouble:
                    log.info("Slurm's jobs can be read again")
                trouble = None
            except LogwatchError as error:
                self.failures += 1
                if trouble != (trouble := str(error)):
                    log.warning("cannot follow Slurm's jobs: %s", error)
            self.polled.set()
            await asyncio.sleep(rest := min(self._config.poll, max(1, _POLL_SHARE * (time.monotonic() - began))))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._config.poll - rest)

    def job_ended(self, number: int, nodes: tuple[str, ...], hook_waits: HookWaits) -> asyncio.Task[Plan | None]:
        """What the hook of this job is to do. Only the hook still knows the `nodes` of a job that was requeued."""
        self._asking.add(task := asyncio.create_task(self._answer(number, nodes, hook_waits)))
        task.add_done_callback(self._asking.discard)
        return task

    async def _answer(self, number: int, nodes: tuple[str, ...], hook_waits: HookWaits) -> Plan | None:
        try:
            job = await self._look_up(number)
            if job is None or job.is_live or not may_run_again(job) or not self._is_news(job):
                return None
            while busy := self._busy.get(job.trial):
                await asyncio.wait([busy])
            return await self._begin(replace(job, nodes=nodes or job.nodes), hook_waits)
        except SlurmError as error:
            log.warning("cannot look up job %d: %s", number, error)
            return None
        finally:
            self._wake.set()

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _look_up(self, number: int) -> Job | None:
        return (await self._lookups.join(number)).get(number)

    async def _poll(self) -> None:
        began = time.time()
        if self.site is None or time.monotonic() - self.site.read_at > SITE_SECONDS:
            self.site = await asyncio.to_thread(Site)
        jobs = await asyncio.to_thread(read_jobs)
        listed = {job.trial for job in jobs}
        self._judged = {trial: n for trial, n in self._judged.items() if trial in listed or trial in self._busy}
        # The end of a job that is in its epilogs is the hook's to tell. Ends go first: they free their files.
        news = [job for job in jobs if not job.completing and self._is_news(job)]
        await self._take_in(sorted(news, key=lambda job: (job.is_live, -job.started)))
        for trial in (self._followed | self.tracks.by_trial.keys()) - listed:
            track = self.tracks.by_trial.get(trial)
            if trial not in self._busy and (track is None or track.since < began):
                await self._end_earlier(trial, None)
        if self._followed != self.tracks.by_trial.keys():
            self._followed = set(self.tracks.by_trial)
            self._engine.recorder.remember(_FOLLOWED, list(self._followed))
        self._engine.recorder.commit()
        self._spawn(self._arrays.polled(jobs, began))

    async def _take_in(self, jobs: list[Job]) -> None:
        """A few at a time, and after the hooks that are waiting: those have a deadline."""
        for at in range(0, len(jobs), _CHUNK):
            if self._asking:
                await asyncio.wait(self._asking, timeout=_YIELD_SECONDS)
            free = (job for job in jobs[at : at + _CHUNK] if job.trial not in self._busy)
            if tasks := [self._begin(job, lambda: False) for job in free]:
                await asyncio.wait(tasks, timeout=_YIELD_SECONDS)

    def _is_news(self, job: Job) -> bool:
        if not job.batch or latest_number(job) <= self._judged.get(job.trial, -1):
            return False
        if (track := self.tracks.by_trial.get(job.trial)) is None:
            return not opts_out(job)
        return not job.is_live or track.number < latest_number(job)

    def _begin(self, job: Job, hook_waits: HookWaits) -> asyncio.Task[Plan | None]:
        """One piece of work at a time for each trial, and none waits for another's mount."""

        async def guarded() -> Plan | None:
            try:
                return await self._advance(job, hook_waits) if self._is_news(job) else None
            except LogwatchError as error:
                log.warning("%s: %s", job.trial.id, error)
                return None
            finally:
                del self._busy[job.trial]

        task = self._busy[job.trial] = self._spawn(guarded())
        return task

    async def _advance(self, job: Job, hook_waits: HookWaits) -> Plan | None:
        trial, number = job.trial, latest_number(job)
        site = self.site = self.site or await asyncio.to_thread(Site)
        if (track := self.tracks.by_trial.get(trial)) is None or track.number < number:
            if number:
                await self._end_earlier(trial, job)
            track = await self._start(job, site)
        if track is None:
            self._judged[trial] = number
        if track is None or job.is_live:
            return None
        track.ending = True
        verdict = await self._verdicts.final(self.tracks.attempt(track), job, site, track.is_found)
        self._judged[trial] = number
        if plan := plan_for(job, verdict, site.settings):
            plan = await self.enforcer.admit(track, job, plan, hook_waits())
        elif track.shared:
            self.tracks.amend(trial, number, enforcement="a file that other jobs also write to was not read")
        # A job that is requeued while it runs goes on writing as it dies. Those lines are not its next attempt's.
        dying = job.is_waiting and job.completing
        self._spawn(self._stop(track, site.settings.requeue_delay - 2 if dying else 0))
        return plan

    async def _start(self, job: Job, site: Site) -> Track | None:
        """None if the job's latest attempt has been judged, or never began."""
        attempt = attempt_of(job, self._engine.catalog.settings(Layering(pool=job.partition)))
        known = {one.number: one for one in self._engine.ledger.attempts(job.trial) if one.scheduler}
        attempt = known.get(attempt.number, attempt)
        if attempt.outcome != "running":
            return None
        if not (job.is_live or attempt.number in known or has_run(job, known.get(attempt.number - 1))):
            return None
        return await self.tracks.start(job, attempt, site.hosts.get(job.batch_host))

    async def _end_earlier(self, trial: Trial, job: Job | None) -> None:
        """Ends the attempts before `job`'s latest, or all of a job that is gone."""
        if track := self.tracks.by_trial.get(trial):
            await self.tracks.stop(track)
        for attempt in self._engine.ledger.attempts(trial):
            if attempt.outcome == "running" and (job is None or attempt.number < latest_number(job)):
                await self._verdicts.unseen(attempt, job)

    async def _stop(self, track: Track, delay: float) -> None:
        await asyncio.sleep(delay)
        await self.tracks.stop(track)


async def _read_by_number(numbers: list[int]) -> dict[int, Job]:
    return {job.number: job for job in await asyncio.to_thread(read_jobs, set(map(str, numbers)))}
