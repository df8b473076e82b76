"""What is particular to a command that is `srun`."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

import psutil

from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.steps import Step, read_layout

TIMEOUT_SECONDS = 5
"""Signals wait for as long to be passed on."""


def is_srun(argv: Sequence[str]) -> bool:
    return os.path.basename(argv[0]) == "srun"


def labels_tasks(argv: Sequence[str]) -> bool:
    flagged = any(re.fullmatch(r"--label|-[kOQuvX]*l[kOQuvX]*", word) for word in argv)
    return is_srun(argv) and (flagged or "SLURM_LABELIO" in os.environ)


def own_layout(job: Job) -> tuple[str, ...]:
    """The nodes by task number of the step that our child runs, while it does. The job may have other steps."""
    children = {child.pid for child in psutil.Process().children()}
    with suppress(SlurmError):
        steps = run(["scontrol", "--oneliner", "show", "step", str(job.number)], timeout=TIMEOUT_SECONDS)
        for number, pid in re.findall(rf"(?m)^StepId={job.id}\.(\d+) .* SrunHost:Pid=\S*:(\d+)", steps):
            if int(pid) in children:
                return read_layout(job, Step(int(number), 0))
    return ()
