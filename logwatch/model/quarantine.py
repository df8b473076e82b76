"""What quarantine asks of a scheduler."""

from typing import Protocol

from msgspec import Struct


class NodeState(Struct, frozen=True):
    """Whether a scheduler starts new jobs on a node."""

    name: str
    out: bool = False
    """It is drained or cordoned, by anyone."""
    ours: bool = False
    """It is out because logwatch took it out."""


class NodeControl(Protocol):
    """Takes a scheduler's nodes out of service and puts them back. A failure raises `LogwatchError`."""

    async def nodes(self) -> list[NodeState]:
        """Every node of the cluster."""

    async def take_out(self, node: str, reason: str) -> None:
        """Start no new job on the node, and let its running jobs go on. Never overwrites another's reason."""

    async def put_back(self, node: str) -> None:
        """Lift logwatch's own drain or cordon, and no other."""
