"""The tasks of job arrays that are in the queue, or may be put back into it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from logwatch.engine.engine import Engine
from logwatch.engine.recorder import Commit
from logwatch.errors import LogwatchError
from logwatch.ledger.experiments import put_waiting
from logwatch.model.experiment import Waiting
from logwatch.model.trial import Trial
from logwatch.schedulers.slurm.attempts import latest_number
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.tracks import Tracks

_TASKS = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?")
_UNDECIDED = "slurm/undecided"


class Arrays:
    def __init__(self, engine: Engine, tracks: Tracks) -> None:
        self._engine, self._tracks = engine, tracks
        self._waiting: list[Waiting] | None = None
        """As last stored."""
        self._undecided = set(engine.ledger.recall(_UNDECIDED, list[tuple[Trial, int]]) or ())
        """Attempts that were judged in their epilogs. Only a later poll shows whether they were requeued."""
        engine.recorder.listeners.append(self._committed)

    def _committed(self, commit: Commit) -> None:
        if new := {(one.trial, one.number) for one in commit.attempts if one.awaits_retry} - self._undecided:
            self._keep(self._undecided | new)

    def _keep(self, undecided: set[tuple[Trial, int]]) -> None:
        self._undecided = undecided
        self._engine.recorder.remember(_UNDECIDED, list(undecided))

    async def polled(self, jobs: Sequence[Job], began: float) -> None:
        with suppress(LogwatchError):  # The next poll tries again.
            if (waiting := waiting_in(jobs)) != self._waiting:
                await self._engine.consult(partial(put_waiting, waiting))
                self._waiting = waiting
            if self._undecided:
                self._settle(jobs, began)

    def _settle(self, jobs: Sequence[Job], began: float) -> None:
        ending = {(job.trial, latest_number(job)) for job in jobs if job.is_live or job.completing}
        drafts = {key: self._engine.recorder.draft(*key) for key in self._undecided - ending}
        # The poll knows nothing of an attempt that began after it, and Slurm tells whole seconds.
        settled = {key for key, draft in drafts.items() if draft.attempt.started < began - 1}
        for trial, number in settled:
            self._tracks.amend(trial, number, awaits_retry=False)
        self._keep(self._undecided - settled)
        self._engine.recorder.commit()


def waiting_in(jobs: Iterable[Job]) -> list[Waiting]:
    arrays: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if job.experiment and job.is_waiting:
            arrays[job.experiment, job.trial.owner].append(job)
    return [
        Waiting(
            *key,
            new=sum(_task_count(job) for job in tasks if not job.restarts),
            requeued=tuple(sorted(job.trial.id for job in tasks if job.restarts)),
        )
        for key, tasks in sorted(arrays.items())
    ]


def _task_count(job: Job) -> int:
    """Tasks that have not started share one record, such as `15_[3,5-99:2%4]`."""
    ranges = _TASKS.findall(job.id.partition("_")[2].partition("%")[0])
    return sum(len(range(int(first), int(last or first) + 1, int(step or 1))) for first, last, step in ranges)
