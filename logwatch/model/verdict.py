"""Verdicts. Encoded as JSON, a `Verdict` is what `--json` prints."""

from msgspec import Struct

from logwatch.model.finding import Finding
from logwatch.model.trial import Outcome


class Verdict(Struct, frozen=True, kw_only=True):
    trial: str
    attempt: int
    """The latest one."""
    outcome: Outcome
    final: bool
    retry: bool
    exclude_nodes: tuple[str, ...] = ()
    reason: str
    findings: tuple[Finding, ...] = ()
    """Of all attempts: one per attempt, policy and node."""
    exclusions: tuple[Finding, ...] = ()
    """The evidence for each of `exclude_nodes`, in the same order."""
    cancellation: Finding | None = None
    """The evidence, if a policy forbids the retry."""
    cause: Finding | None = None
    """What best explains the latest attempt's failure, whether or not it has an action."""
    terminate: bool = False
    """A policy asks to end the running attempt."""
    guards: tuple[str, ...] = ()
    """What a guard held back, and why."""
    gang: str | None = None
    """If set, `retry` and `exclude_nodes` are the whole gang's, and their evidence may be another member's."""
