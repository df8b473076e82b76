"""A job's attempts, from what Slurm shows of it at one moment. Pure."""

from msgspec.structs import replace

from logwatch.model.trial import Attempt, Outcome
from logwatch.policy.merge import Settings
from logwatch.schedulers.slurm.jobs import SCHEDULER, Job
from logwatch.schedulers.slurm.needs import needs_of

_OUTCOMES: dict[str, Outcome] = {
    "COMPLETED": "succeeded",
    "FAILED": "failed",
    "OUT_OF_MEMORY": "failed",
    "PREEMPTED": "preempted",
}


def latest_number(job: Job) -> int:
    """Of the attempt that runs, or ran last. -1 before the first."""
    return job.restarts - job.is_waiting


def has_run(job: Job, before: Attempt | None) -> bool:
    """Whether the latest attempt of a job that is over ever began: it may have been cancelled while it waited."""
    if job.is_waiting:
        return job.restarts > 0
    return bool(job.nodes or job.completing) and not (before and before.ended and job.started <= before.ended)


def attempt_of(job: Job, settings: Settings) -> Attempt:
    """Many jobs are requeued to go on from a checkpoint, so only a `max_restarts` that a layer sets counts."""
    counted = settings.origin_of("max_restarts") is not None
    nodes = job.nodes or ((job.batch_host,) if job.batch_host and job.node_count == 1 and not job.completing else ())
    # A job that waits shows the start of its next attempt. The time of its submission is reset after the epilogs.
    started = job.started if not job.is_waiting else job.submitted if job.completing else 0
    return Attempt(
        job.trial,
        latest_number(job),
        scheduler=SCHEDULER,
        nodes=nodes,
        experiment=job.experiment,
        sweep=settings.sweep_for(job.experiment) if job.experiment else None,
        limits=settings.limits if counted else replace(settings.limits, max_restarts=None),
        resumes=not counted,
        started=started,
        needs=needs_of(job),
    )


def ended(attempt: Attempt, job: Job | None, now: float) -> Attempt:
    """`job` is None if Slurm has forgotten it."""
    if job is None:
        return replace(attempt, outcome="unknown", ended=now)
    if latest_number(job) != attempt.number:
        return replace(attempt, outcome="unknown", ended=job.submitted)
    if not job.is_waiting:
        outcome = _OUTCOMES.get(job.state, "killed")
        exit_code = job.exit_code or (0 if outcome == "succeeded" else None)
        return replace(attempt, outcome=outcome, exit_code=exit_code, ended=job.ended)
    outcome = "preempted" if job.preempted else "failed" if job.exit_code > 0 else "unknown"
    return replace(
        attempt, outcome=outcome, exit_code=job.exit_code or None, ended=now if job.completing else job.submitted
    )
