"""What `logwatch plan` works from."""

from msgspec import Struct

from logwatch.model.needs import Gang, Needs, Node
from logwatch.model.trial import Trial


class Claim(Struct, frozen=True):
    """A trial that is running, or waits to."""

    trial: Trial
    needs: Needs
    """Its constraint holds its exclusions."""
    nodes: tuple[str, ...] = ()
    """Where it runs now."""
    gang: Gang | None = None
    stop: str | None = None
    """Why it would not be retried, if its verdict says so."""


class Inventory(Struct, frozen=True):
    nodes: tuple[Node, ...] = ()
    claims: tuple[Claim, ...] = ()
