"""What the matcher finds."""

from msgspec import Struct

from logwatch.policy.policy import Policy


class Match(Struct, kw_only=True):
    """The lines of one block that match one policy and come from one node, rank and task."""

    policy: Policy
    text: str
    """The first of them, without prefixes, cut to `EVIDENCE_CHARS` around the match."""
    line: int
    last_line: int
    count: int = 1
    rank: int | None = None
    task: int | None = None
    node: str | None = None
    """From the policy's `node` group, or else from the line itself."""
    node_from_group: bool = False
