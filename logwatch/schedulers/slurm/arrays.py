"""The tasks of job arrays that are in the queue. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable

from logwatch.model.experiment import Waiting
from logwatch.schedulers.slurm.jobs import Job

_TASKS = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?")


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
