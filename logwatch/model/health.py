"""What is known against a node. Every time here is by the ledger's clock."""

from typing import Literal

from msgspec import Struct

from logwatch.model.finding import Finding
from logwatch.model.trial import Trial


class Fault(Struct, frozen=True, kw_only=True):
    """A node fault under an operator's policy: in the node's kernel log, or the cause of an exclusion."""

    node: str
    trial: Trial
    kernel: bool
    vouched: bool
    """The node's name comes from the kernel, the scheduler or the reader's own host, and so was no user's choice."""
    finding: Finding
    at: float = 0
    """When it last happened."""


Stage = Literal["in_service", "held", "theirs", "recorded", "pending", "out", "lifting"]
"""`held`: a guard keeps it in service. `theirs`: someone else had taken it out. `recorded`: no scheduler knows it.
`pending` and `lifting`: the scheduler has still to be told."""

QUARANTINED: tuple[Stage, ...] = ("recorded", "pending", "out")


class Standing(Struct, frozen=True, kw_only=True):
    """Where a node stands with quarantine."""

    node: str
    stage: Stage = "in_service"
    reason: str = ""
    guard: str | None = None
    since: float = 0
    changed: float = 0
    """When its stage last did."""
    until: float | None = None
    cleared: float = 0
    """When it was last released. Faults up to then are no longer evidence."""


class NodeEvent(Struct, frozen=True, kw_only=True):
    """Encoded as JSON, it is what a webhook gets."""

    action: Literal["quarantine_node", "hold_quarantine", "release_node", "trip_breaker", "reset_breaker"]
    node: str | None = None
    reason: str
    at: float

    @property
    def summary(self) -> str:
        return f"{_SUMMARIES[self.action].format(self.node)}: {self.reason}"


_SUMMARIES = {
    "quarantine_node": "{} is quarantined",
    "hold_quarantine": "{} is not quarantined",
    "release_node": "{} is released",
    "trip_breaker": "the quarantine breaker has tripped",
    "reset_breaker": "the quarantine breaker is reset",
}


class NodeHealth(Struct, frozen=True, kw_only=True):
    """What `logwatch nodes --json` prints. It counts only faults since the node's last release."""

    node: str
    state: Literal["quarantined", "suspect", "healthy"]
    kernel_faults: int
    trials: int
    owners: int
    last_fault: float | None
    quarantine: Standing | None
    faults: tuple[Fault, ...]
    """The latest few."""
