"""Decides whether a plan is carried out, and records on the attempt what became of it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable

from msgspec import Struct

from logwatch.config.schema import SlurmConfig
from logwatch.model.trial import Trial
from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.logs import runs_under_exec
from logwatch.schedulers.slurm.marks import opts_out
from logwatch.schedulers.slurm.plan import Plan
from logwatch.schedulers.slurm.rounds import Spawn
from logwatch.schedulers.slurm.tracks import Track, Tracks

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1


class Order(Struct, frozen=True):
    """A plan for the end of one attempt."""

    trial: Trial
    attempt: int
    plan: Plan


class Enforcer:
    def __init__(
        self, tracks: Tracks, config: SlurmConfig, look_up: Callable[[int], Awaitable[Job | None]], spawn: Spawn
    ) -> None:
        self._tracks, self._config, self._look_up, self._spawn = tracks, config, look_up, spawn
        self._reports: dict[int, asyncio.Future[str | None]] = {}
        """By job number: the hook's word on how its commands went."""
        self.results: Counter[str] = Counter(dict.fromkeys(("done", "recorded", "missed", "failed"), 0))

    async def admit(self, track: Track, job: Job, plan: Plan, hook_waits: bool) -> Plan | None:
        """The plan, if the hook is to carry it out."""
        order = Order(track.trial, track.number, plan)
        if opts_out(job):
            self._record(order, "recorded", "the job opts out")
        elif await asyncio.to_thread(runs_under_exec, job, track.paths):
            self._record(order, "recorded", "the job is left to logwatch exec")
        elif not self._config.enforces(job.partition):
            self._record(order, "recorded", f"partition {job.partition} is not under slurm.enforce")
        elif not hook_waits:
            self._record(order, "missed", "no hook was waiting for the verdict")
        else:
            self._reports[job.number] = report = asyncio.get_running_loop().create_future()
            self._spawn(self._see_through(order, job.number, report))
            self._tracks.amend(order.trial, order.attempt, enforcement=f"{plan.what}: handed to the hook")
            return plan
        return None

    def reported(self, number: int, error: str | None) -> None:
        """The hook has run the job's commands, or says why not."""
        if report := self._reports.pop(number, None):
            report.set_result(error)

    async def _see_through(self, order: Order, number: int, report: asyncio.Future[str | None]) -> None:
        """The hook reports before it exits, and until it has exited the job is completing."""
        try:
            while not (await asyncio.wait([report], timeout=_LOOK_SECONDS))[0]:
                if not ((job := await self._look_up(number)) and job.completing) and not report.done():
                    self._record(order, "missed", "the hook ran out of time or did not report")
                    return
            if not (error := report.result()) and order.plan.once_requeued:
                await self._run_once_requeued(order, number)
        except SlurmError as trouble:
            error = str(trouble)
        finally:
            if self._reports.get(number) is report:
                del self._reports[number]
        self._record(order, "failed" if error else "done", error)

    async def _run_once_requeued(self, order: Order, number: int) -> None:
        """These commands touch only a job that waits, so they cannot hit its next attempt."""
        while (job := await self._look_up(number)) and job.completing:
            await asyncio.sleep(_LOOK_SECONDS)
        if job is None or not job.is_waiting or job.restarts != order.attempt + 1:
            raise SlurmError("the job was not found waiting")
        for command in order.plan.commands:
            await asyncio.to_thread(run, command)

    def _record(self, order: Order, result: str, why_not: str | None = None) -> None:
        note = f"would {order.plan.what}, but {why_not}" if why_not else f"{order.plan.what}: done"
        self._tracks.amend(order.trial, order.attempt, enforcement=note)
        self.results[result] += 1
        log.log(logging.WARNING if result in ("missed", "failed") else logging.INFO, "%s: %s", order.trial.id, note)
