"""Slurm's jobs. The same code reads 22.05 and 24.11."""

import re
import time
from collections.abc import Collection
from contextlib import suppress

from hostlist import BadHostlist, expand_hostlist
from msgspec import Struct

from logwatch.model.trial import Trial
from logwatch.schedulers.slurm.client import SlurmError, table

SCHEDULER = "slurm"
_FIELDS = (
    "JobID", "JobArrayID", "ArrayJobID", "ArrayTaskID", "Cluster", "UserID", "UserName", "Name", "Partition", "State",
    "Reason", "NodeList", "BatchHost", "BatchFlag", "STDOUT", "STDERR", "WorkDir", "Requeue", "RestartCnt", "exit_code",
    "SubmitTime", "StartTime", "EndTime", "PreemptTime", "Comment", "admin_comment", "ReqNodes", "Feature",
    "tres-alloc", "tres-per-node", "tres-per-job", "NumNodes", "MinCpus", "PriorityLong",
)  # fmt: skip
_LIVE = ("RUNNING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING")
_WAITING = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT")
_STATE_BY_REASON = {
    "NonZeroExitCode": "FAILED",
    "JobLaunchFailure": "FAILED",
    "RaisedSignal": "FAILED",
    "OutOfMemory": "OUT_OF_MEMORY",
    "TimeLimit": "TIMEOUT",
    "NodeDown": "NODE_FAIL",
}
_MAX_NAMED = 5000


class Job(Struct, frozen=True, kw_only=True):
    id: str
    """`15`, or `15_3` for an array task. Commands must get this one: a task's `number` can mean its whole array."""
    number: int
    array: int | None = None
    task: int | None = None
    cluster: str
    uid: int
    user: str = ""
    name: str = ""
    partition: str = ""
    state: str
    """Never COMPLETING, but what lies under it."""
    completing: bool = False
    """It is in its epilogs. `nodes` then lacks those that are done."""
    nodes: tuple[str, ...] = ()
    batch_host: str = ""
    batch: bool = True
    stdout: str = ""
    stderr: str = ""
    """Both are patterns: see `paths`."""
    folder: str = "/"
    requeue: bool = True
    restarts: int = 0
    exit_code: int = 0
    """Negative for a signal."""
    submitted: float = 0
    """Each requeue resets it."""
    started: float = 0
    ended: float = 0
    preempted: bool = False
    comment: str = ""
    admin_comment: str = ""
    excluded: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    features: str = ""
    tres: str = ""
    tres_per_node: str = ""
    tres_per_job: str = ""
    node_count: int = 1
    cpus_per_node: int = 1
    priority: int = 1

    @property
    def trial(self) -> Trial:
        return Trial(f"{SCHEDULER}/{self.cluster}/{self.id}", str(self.uid))

    @property
    def experiment(self) -> str | None:
        return None if self.array is None else f"{SCHEDULER}/{self.cluster}/{self.array}"

    @property
    def is_live(self) -> bool:
        return self.state in _LIVE

    @property
    def is_waiting(self) -> bool:
        """It is to run, or to run again."""
        return self.state in _WAITING


def read_jobs(ids: Collection[str] = ()) -> list[Job]:
    """These jobs, or all, with those that ended in the last `MinJobAge`."""
    command = ["squeue", "--all", "--states=all", *([f"--jobs={','.join(ids)}"] if 0 < len(ids) <= _MAX_NAMED else [])]
    try:
        rows = table(command, _FIELDS)
        # 22.05 has no --Format name for this one.
        excluded = {row["%A"]: row["%x"] for row in table(command, ("%A", "%x"))} if rows else {}
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return []
        raise
    now, jobs = time.time(), []
    for row in rows:
        # One user's odd host list must not hide every other job.
        with suppress(BadHostlist):
            jobs.append(job_of(row, excluded.get(row["JobID"], ""), now))
    return jobs


def read_job(id: str) -> Job:
    """`id` is as in `Job.id`, or a `number`, such as `$SLURM_JOB_ID`."""
    for job in read_jobs([id]):
        if id in (job.id, str(job.number)):
            return job
    raise SlurmError(f"Slurm knows no job {id}")


def expand(hosts: str) -> tuple[str, ...]:
    """`n[1-2]` is n1 and n2, in Slurm's order."""
    return tuple(expand_hostlist(",".join(hosts.split()))) if hosts else ()


def job_of(row: dict[str, str], excluded: str, now: float) -> Job:
    code, _, signal = row["exit_code"].partition(":")
    exit_code = -int(signal) or int(code) if signal else exit_code_of(int(code))
    completing, task = row["State"] == "COMPLETING", row["ArrayTaskID"]
    return Job(
        # A component of a heterogeneous job is `15+1`, and only its number names it alone.
        id=row["JobArrayID"] if task else row["JobID"],
        number=int(row["JobID"]),
        array=int(row["ArrayJobID"]) if task else None,
        task=int(task) if task.isdigit() else None,
        cluster=row["Cluster"],
        uid=int(row["UserID"]),
        user=row["UserName"],
        name=row["Name"],
        partition=row["Partition"],
        state=_state_under_completing(row, exit_code, now) if completing else row["State"],
        completing=completing,
        nodes=expand(row["NodeList"]),
        batch_host=row["BatchHost"],
        batch=row["BatchFlag"] != "0",
        stdout=row["STDOUT"],
        stderr=row["STDERR"],
        folder=row["WorkDir"],
        requeue=row["Requeue"] != "0",
        restarts=int(row["RestartCnt"]),
        exit_code=exit_code,
        submitted=_number(row["SubmitTime"]),
        started=_number(row["StartTime"]),
        ended=_number(row["EndTime"]),
        preempted=_number(row["PreemptTime"]) > 0,
        comment=row["Comment"],
        admin_comment=row["admin_comment"],
        excluded=expand(excluded),
        required=expand(row["ReqNodes"]),
        features=row["Feature"],
        tres=row["tres-alloc"],
        tres_per_node=row["tres-per-node"],
        tres_per_job=row["tres-per-job"],
        node_count=_number(row["NumNodes"]) or 1,
        cpus_per_node=_number(row["MinCpus"]) or 1,
        priority=_number(row["PriorityLong"]),
    )


def exit_code_of(wait_status: int) -> int:
    return -(wait_status & 0x7F) or (wait_status >> 8) & 0xFF


def _number(text: str) -> int:
    return int(found[0]) if (found := re.match(r"\d+", text)) else 0


def _state_under_completing(row: dict[str, str], exit_code: int, now: float) -> str:
    """Slurm prints only COMPLETING. A job that is cancelled looks COMPLETED until its script has exited."""
    # A requeued job has no end, or that of its next run, which takes a minute at least.
    if not 0 < _number(row["EndTime"]) < now + 30:
        return "PENDING"
    if state := _STATE_BY_REASON.get(row["Reason"].partition(":")[0]):
        return state
    return "PREEMPTED" if _number(row["PreemptTime"]) else "CANCELLED" if exit_code else "COMPLETED"
