"""Ends an attempt: reads its logs to their end, and gives the final verdict."""

import asyncio
import logging
import time

from msgspec.structs import replace

from logwatch.engine.engine import BARRIER_SECONDS, Engine
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.schedulers.slurm.attempts import ended
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.needs import needs_of
from logwatch.schedulers.slurm.rounds import Rounds
from logwatch.schedulers.slurm.site import Site

log = logging.getLogger(__name__)

_FEW_TRIALS = 25
"""For more, one look at every log is cheaper than a look for each."""


class Verdicts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._looks: Rounds[Trial, None] = Rounds(self._look)

    async def final(self, attempt: Attempt, job: Job, site: Site, found: bool) -> Verdict:
        """`job` shows how the attempt ended. The caller follows its logs, and says if all have been `found`."""
        attempt = replace(ended(attempt, job, time.time()), nodes=attempt.nodes or job.nodes)
        attempt = replace(attempt, needs=needs_of(replace(job, nodes=attempt.nodes)))
        if attempt.failure_limited and attempt.outcome != "succeeded" and (job.completing or job.is_waiting):
            # When one node takes many tasks down, those that are to be requeued must not fail their experiment.
            attempt = replace(attempt, awaits_retry=True)
        complete = await self._read(attempt, found)
        verdict = await self._engine.end_attempt(attempt := self._settled(attempt), complete)
        if verdict.retry and verdict.exclude_nodes and attempt.needs:
            stop = site.cluster.why_unplaceable(attempt.needs, verdict.exclude_nodes)
            # A job that was preempted has not failed, so it is not stopped. It only cannot be moved.
            if stop and (verdict := await self._engine.end_attempt(replace(attempt, stop=stop), complete)).retry:
                return replace(verdict, exclude_nodes=(), exclusions=())
        return verdict

    async def unseen(self, attempt: Attempt, job: Job | None) -> None:
        """For an attempt whose end was missed: the job is gone, or runs again and may have emptied its logs."""
        attempt = ended(attempt, job, time.time())
        await self._engine.end_attempt(self._settled(attempt) if job else attempt, complete=False)

    def _settled(self, attempt: Attempt) -> Attempt:
        """An attempt that was requeued while it ran has not failed, unless its log says so."""
        if attempt.outcome != "unknown":
            return attempt
        history = self._engine.history(attempt.trial)
        attempts = [*(one for one in history.attempts if one.number < attempt.number), attempt]
        failed = replace(history, attempts=attempts).verdict().outcome == "failed"
        return attempt if failed else replace(attempt, outcome="preempted")

    async def _read(self, attempt: Attempt, found: bool) -> bool:
        engine, trial = self._engine, attempt.trial
        try:
            async with asyncio.timeout(BARRIER_SECONDS):
                if not found:
                    await self._looks.join(trial)
                return not await engine.read_to_end(trial, attempt.number if attempt.outcome == "failed" else None)
        except TimeoutError:
            log.warning("the logs of %s could not be read to their end in %d s", trial.id, BARRIER_SECONDS)
            return False

    async def _look(self, trials: list[Trial]) -> None:
        find = self._engine.tailer.find
        await (find() if len(trials) > _FEW_TRIALS else asyncio.gather(*map(find, trials)))
