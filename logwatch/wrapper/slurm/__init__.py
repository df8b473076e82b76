"""`exec` inside a Slurm job. Only a batch script's own command may requeue the job."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

import psutil
from msgspec.structs import replace

from logwatch.config.load import this_host
from logwatch.schedulers.slurm.client import SlurmError
from logwatch.schedulers.slurm.jobs import Job, expand, read_job
from logwatch.wrapper.site import Request, Site
from logwatch.wrapper.slurm.allocation import AllocationSite, TaskSite
from logwatch.wrapper.slurm.batch import BatchSite
from logwatch.wrapper.slurm.srun import is_srun


def slurm_site(request: Request, say: Callable[[str], None]) -> Site:
    job = _job_from_environment()
    # Someone at a terminal in a notebook's or an editor's job does not want that job requeued.
    by_hand = os.isatty(0)
    if _in_step(job):
        # A step may have thousands of tasks, so none of them calls the controller.
        if not by_hand and _number("SLURM_STEP_NUM_TASKS") > 1:
            return TaskSite(request, say)
        return AllocationSite(request, say, job if is_srun(request.argv) else replace(job, nodes=(this_host(),)))
    with suppress(SlurmError):
        job = read_job(str(job.number))
    if job.batch and not by_hand:
        return BatchSite(request, say, job)
    return AllocationSite(request, say, job)


def _job_from_environment() -> Job:
    """Second best: a job that another job submitted inherits that one's array task and restart count."""
    number, array, task = map(_number, ("SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))
    return Job(
        id=f"{array}_{task}" if array else str(number),
        number=number,
        array=array or None,
        task=task if array else None,
        cluster=os.environ.get("SLURM_CLUSTER_NAME", "cluster"),
        uid=os.getuid(),
        state="RUNNING",
        nodes=expand(os.environ.get("SLURM_JOB_NODELIST", "")),
        batch=os.environ.get("ENVIRONMENT") == "BATCH",
        restarts=_number("SLURM_RESTART_COUNT"),
    )


def _in_step(job: Job) -> bool:
    """A batch job that a step submitted inherits SLURM_STEP_ID, so the title of our slurmstepd counts first."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            if title := re.match(rf"slurmstepd: \[{job.number}\.(\w+)", " ".join(parent.cmdline())):
                return title[1] != "batch"
    return "SLURM_STEP_ID" in os.environ


def _number(variable: str) -> int:
    return int(text) if (text := os.environ.get(variable, "")).isdecimal() else 0
