"""Decides whether a plan is carried out, and records on the attempt what became of it."""

import asyncio
import logging
from collections import Counter

from msgspec import Struct

from logwatch.config.schema import SlurmConfig
from logwatch.model.trial import Trial
from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.logs import runs_under_exec
from logwatch.schedulers.slurm.marks import opts_out
from logwatch.schedulers.slurm.plan import Plan
from logwatch.schedulers.slurm.tracks import Track, Tracks

log = logging.getLogger(__name__)


class Order(Struct, frozen=True):
    """A plan for the end of one attempt."""

    trial: Trial
    attempt: int
    plan: Plan


class Enforcer:
    def __init__(self, tracks: Tracks, config: SlurmConfig) -> None:
        self._tracks, self._config = tracks, config
        self._handed: dict[int, Order] = {}
        """By job number, until the hook reports."""
        self._deferred: dict[int, Order] = {}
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
            self._handed[job.number] = order
            self._tracks.amend(order.trial, order.attempt, enforcement=f"{plan.what}: handed to the hook")
            return plan
        return None

    def reported(self, number: int, error: str | None) -> None:
        """The hook has run the job's commands, or says why not."""
        if (order := self._handed.pop(number, None)) is None:
            return
        if order.plan.once_requeued and not error:
            self._deferred[number] = order
        else:
            self._record(order, "failed" if error else "done", error)

    async def follow_up(self, jobs: list[Job]) -> None:
        """Runs the plans that waited for Slurm's own requeue. Their commands touch only a job that waits."""
        if not (self._handed or self._deferred):
            return
        by_number = {job.number: job for job in jobs}
        for number in list(self._handed):
            if (job := by_number.get(number)) is None or not (job.completing or job.is_live):
                self._record(self._handed.pop(number), "missed", "the hook ran out of time or did not report")
        for number, order in list(self._deferred.items()):
            if (job := by_number.get(number)) is None or not job.completing:
                del self._deferred[number]
                try:
                    if job is None or not job.is_waiting or job.restarts != order.attempt + 1:
                        raise SlurmError("the job was not found waiting")
                    for command in order.plan.commands:
                        await asyncio.to_thread(run, command)
                    self._record(order, "done")
                except SlurmError as error:
                    self._record(order, "failed", str(error))

    def _record(self, order: Order, result: str, why_not: str | None = None) -> None:
        note = f"would {order.plan.what}, but {why_not}" if why_not else f"{order.plan.what}: done"
        self._tracks.amend(order.trial, order.attempt, enforcement=note)
        self.results[result] += 1
        log.log(logging.WARNING if result in ("missed", "failed") else logging.INFO, "%s: %s", order.trial.id, note)
