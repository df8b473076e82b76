"""The commands that change a job. None of them leaves it waiting for another, so a caller may die between any two.

Slurm changes the exclude list only of a job that waits. So `requeue` comes first and `update` second, inside the delay
that Slurm puts before a requeued job. A requeue keeps any hold that the job has.
"""

from collections.abc import Collection

from hostlist import collect_hostlist

from logwatch.schedulers.slurm.jobs import Job
from logwatch.text import OWN_PREFIX, printable

Command = tuple[str, ...]
_COMMENT_BYTES = 900


def requeue_running(job: Job) -> Command:
    """Does nothing to a job that was cancelled or timed out. Sends SIGTERM to the job: ignore it before you call."""
    return "scontrol", "requeue", "Incomplete", job.id


def requeue_ended(job: Job, special_exit: bool = False) -> Command:
    """`special_exit` is for a job that `RequeueExitHold` is about to hold: it is held just as it would have been."""
    return ("scontrol", "requeuehold", "State=SpecialExit", job.id) if special_exit else ("scontrol", "requeue", job.id)


def update(job: Job, exclude: Collection[str] = (), reason: str | None = None) -> Command:
    """Adds nodes to the job's own exclude list. Only an operator may give a `reason`: it goes to AdminComment."""
    command = ["scontrol", "update", f"JobId={job.id}"]
    if exclude:
        command.append(f"ExcNodeList={collect_hostlist([*job.excluded, *exclude])}")
    if reason:
        command.append(f"AdminComment={_admin_comment(job, reason)}")
    return tuple(command)


def cancel(job: Job) -> Command:
    """Does nothing to a job that has started again."""
    return "scancel", "--state=PENDING", job.id


def one_line(text: str, limit: int) -> str:
    """For a field that tools split at `|`, and scontrol strips of quotes. `limit` is in bytes."""
    return printable(text).replace("|", "/").replace('"', "'").encode()[:limit].decode(errors="ignore")


def _admin_comment(job: Job, reason: str) -> str:
    """What the site has written there stays in front."""
    theirs = job.admin_comment.partition(OWN_PREFIX)[0].rstrip()
    return f"{theirs} {one_line(OWN_PREFIX + reason, _COMMENT_BYTES)}".lstrip()
