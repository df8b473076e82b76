"""A job's changes to itself."""

import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from signal import Signals

from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.commands import requeue_running, update
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.settings import Settings

TERM_WAIT = 5.0
"""Seconds."""


@contextmanager
def undisturbed() -> Iterator[None]:
    """Puts off the SIGTERM with which Slurm ends the job, for us and for the Slurm commands that we run."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [Signals.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@undisturbed()
def requeue(job: Job, excluded: Collection[str], say: Callable[[str], None]) -> bool:
    """Returns whether it could, once Slurm is ending the job: the script's next line must not start meanwhile."""
    try:
        run(requeue_running(job))
    except SlurmError as error:
        say(f"could not requeue the job: {error}")
        return False
    exclude(job, excluded, say)
    signal.sigtimedwait([Signals.SIGTERM], TERM_WAIT)
    return True


@undisturbed()
def exclude(job: Job, excluded: Collection[str], say: Callable[[str], None]) -> None:
    """For a job that is waiting to run again."""
    try:
        if not set(excluded) <= set(job.excluded):
            run(update(job, excluded))
    except SlurmError as error:
        say(f"could not add to the job's exclude list: {error}")


def final_status(status: int, settings: Settings) -> int:
    """`status`, or another on which Slurm will not requeue the job: a signal, as a negative number, if no code is."""
    requeued = settings.requeue_exit | settings.requeue_exit_hold
    return next((code for code in (status, *range(1, 256)) if code not in requeued), -Signals.SIGKILL)
