"""What to tell Slurm once an attempt has ended. Pure."""

from hostlist import collect_hostlist
from msgspec import Struct

from logwatch.model.verdict import Verdict
from logwatch.schedulers.slurm.commands import Command, cancel, requeue_ended, update
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.settings import Settings


class Plan(Struct, frozen=True):
    what: str
    """For people: `cancel its requeue`."""
    commands: tuple[Command, ...]
    """In order, up to the first that fails."""
    once_requeued: bool = False
    """Slurm is about to requeue the job and lets nobody else do so. The commands must wait until it has."""


def may_run_again(job: Job) -> bool:
    """False where there can be no plan, whatever the verdict."""
    return job.is_waiting or job.state == "FAILED"


def plan_for(job: Job, verdict: Verdict, settings: Settings) -> Plan | None:
    """None to leave the job as it is. No plan lifts a hold, or cancels a job that a hold leaves to a person."""
    if not may_run_again(job):
        return None
    by_exit_code = not job.is_waiting and (job.requeue or not settings.requeue_exit_heeds_no_requeue)
    requeue_exit = by_exit_code and job.exit_code in settings.requeue_exit
    special_exit = by_exit_code and not requeue_exit and job.exit_code in settings.requeue_exit_hold
    coming_back = job.is_waiting or requeue_exit or special_exit
    held = special_exit or job.priority == 0
    first = () if job.is_waiting or not job.requeue else (requeue_ended(job, special_exit),)
    once_requeued = not (job.is_waiting or job.requeue)

    if not verdict.retry:
        if not coming_back:
            return None
        note = (*first, update(job, reason=f"stop: {verdict.reason}"))
        if held:
            return Plan("leave it held, with the reason to stop", note, once_requeued)
        return Plan("cancel its requeue", (*note, cancel(job)), once_requeued)

    new = [node for node in verdict.exclude_nodes if node not in job.excluded]
    if coming_back and new:
        what = f"keep it off {collect_hostlist(new)}"
    elif not coming_back and job.requeue and not held and _is_worth_a_requeue(verdict, new):
        what = "requeue it" + (f" without {collect_hostlist(new)}" if new else "")
    else:
        return None
    return Plan(what, (*first, update(job, new, f"{what}: {verdict.reason}")), once_requeued)


def _is_worth_a_requeue(verdict: Verdict, new: list[str]) -> bool:
    """A node fault ended the attempt. If no node can be blamed for it, the job gets one more try and no more."""
    cause = verdict.cause
    if cause is None or cause.action != "exclude_node" or cause.attempt != verdict.attempt:
        return False
    first_fault = not any(one.action == "exclude_node" and one.attempt < verdict.attempt for one in verdict.findings)
    return cause.node in new or first_fault
