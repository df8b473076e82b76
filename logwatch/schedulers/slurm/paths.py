"""Where a batch job's output goes: sbatch's filename patterns, expanded as slurmstepd does."""

import os
import re
from pathlib import PurePath

from logwatch.schedulers.slurm.jobs import Job

_NO_TASK = 0xFFFFFFFE
_MAX_WIDTH = 10


def output_paths(job: Job, host: str | None = None) -> tuple[str, ...]:
    """Standard output, then standard error if that goes elsewhere. `host` is the batch node's host name, for `%N`."""
    default = "slurm-%j.out" if job.array is None else "slurm-%A_%a.out"
    # 22.05 expands the default name itself, and wrongly for an array task.
    unset = ("", f"{job.folder}/slurm-{job.number}.out")
    stdout = default if job.stdout in unset else job.stdout
    patterns = (stdout, stdout if job.stderr in unset else job.stderr)
    paths = (str(PurePath(job.folder, _expand(pattern, job, host))) for pattern in patterns)
    return tuple(dict.fromkeys(path for path in paths if path != os.devnull))


def _expand(pattern: str, job: Job, host: str | None) -> str:
    if "\\" in pattern:
        return re.sub(r"\\(\\?)", r"\1", pattern)
    task = _NO_TASK if job.task is None else job.task
    numbers = {
        "A": job.array or job.number,
        "a": task,
        "b": task % 10,
        "J": job.number,
        "j": job.number,
        "n": 0,
        "t": 0,
    }
    words = {"%": "%", "N": host or job.batch_host, "s": "batch", "u": job.user, "x": job.name}

    def value(found: re.Match[str]) -> str:
        width, letter = found.groups()
        if letter in numbers:
            return str(numbers[letter]).zfill(min(int(width or 0), _MAX_WIDTH))
        return words.get(letter, found[0])

    return re.sub(r"%([0-9]{0,9})(.)", value, pattern)
