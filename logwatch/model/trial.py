"""Trials and their attempts."""

import hashlib
from typing import Literal

from msgspec import Struct

from logwatch.model.experiment import Objective, Sweep
from logwatch.model.needs import Gang, Needs

Outcome = Literal["running", "succeeded", "failed", "preempted", "killed", "unknown"]


class Trial(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a scheduler retries. All three fields make its identity."""

    id: str
    owner: str = ""
    """A uid or a namespace."""
    uid: str = ""
    """Tells two trials apart when the scheduler reuses a name."""

    @property
    def key(self) -> str:
        key = f"{self.owner}:{self.uid}:{self.id}"
        # PostgreSQL indexes no more than about 2,700 bytes, and a path may be longer.
        return key if len(key) <= 500 else key[:400] + hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Limits(Struct, frozen=True, omit_defaults=True):
    max_restarts: int | None = 5
    """None where the scheduler counts restarts itself."""
    max_excluded_nodes: int = 3


class Attempt(Struct, frozen=True, omit_defaults=True, gc=False):
    """One run of a trial."""

    trial: Trial
    number: int = 0
    outcome: Outcome = "running"
    """`unknown` means that it has ended and only its logs can say how."""
    exit_code: int | None = None
    """Negative for a signal, where that is known."""
    scheduler: str | None = None
    """Who tells of its start and end. None for a bare set of log files."""
    nodes: tuple[str, ...] = ()
    """Every node, if a scheduler gave them; otherwise those that the paths of its logs name."""
    task_nodes: tuple[str, ...] = ()
    """The node of each `srun --label` task, by task number, or "" where that is not certain."""
    experiment: str | None = None
    limits: Limits = Limits()
    started: float = 0
    ended: float | None = None
    needs: Needs | None = None
    gang: Gang | None = None
    stop: str | None = None
    """Why the scheduler cannot run it again."""
    resumes: bool = False
    """It may fail on purpose, to go on from a checkpoint. Ending the same way twice then says nothing."""
    enforcement: str | None = None
    """What the scheduler was told at its end, or would have been."""
    gpus: tuple[str, ...] = ()
    """The devices that it holds, such as `/dev/nvidia3`, where that is known."""
    sweep: Sweep | None = None
    """What its experiment's config asks for."""
    ended_under: Sweep | None = None
    """What it asked for when the attempt ended, if that has changed since."""
    awaits_retry: bool = False
    """Its scheduler will run it again unless the verdict forbids that."""

    @property
    def objective(self) -> Objective | None:
        return self.sweep.objective if self.sweep and self.experiment else None

    @property
    def failure_limited(self) -> bool:
        """Whether the failures of its experiment's other trials can stop it."""
        return bool(self.experiment and self.sweep and self.sweep.fails_at)

    @property
    def gang_id(self) -> str | None:
        """With the trial's owner, this names its gang."""
        return self.gang.id if self.gang and not self.gang.error else None


def outcome_of(exit_code: int) -> Outcome:
    return "succeeded" if exit_code == 0 else "failed"
