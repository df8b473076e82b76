"""Findings: what matched, with enough of its policy to be judged anywhere."""

from typing import Literal

from msgspec import Struct

Action = Literal["exclude_node", "cancel_retries"]
When = Literal["seen", "fatal"]
Kind = Literal["victim", "transient", "preemption"]
"""Errors that are not the trial's fault: a peer died, a service or network failed, the scheduler took the node."""

NodeSource = Literal["group", "line", "path", "scheduler", "kernel", "flag", "host"]
"""How a finding got its node. `flag` and `host` are defaults, which hold only if the log is one node's."""

EVIDENCE_CHARS = 1000


class Finding(Struct, kw_only=True):
    """One policy matched in one attempt, from one node and rank."""

    policy: str
    """Its name, or its pattern if it has none."""
    action: Action | None = None
    attempt: int = 0
    node: str | None = None
    rank: int | None = None
    file: str
    line: int
    """Counts `\\n`, as editors and `grep -n` do."""
    text: str
    count: int = 1
    last_line: int = 0
    task: int | None = None
    """The `srun --label` number."""
    node_source: NodeSource | None = None
    """None when a report folded many nodes' findings into one to stay within its bound."""
    when: When = "seen"
    needs: int = 1
    """The policy's `count`."""
    kind: Kind | None = None
    terminate: bool = False
    hint: str | None = None
    origin: str = ""
    """The file and line of the policy."""
    operator: bool = True
    """False if a user's layer set or changed the policy."""

    @property
    def key(self) -> tuple[object, ...]:
        """Its identity within a report."""
        return self.policy, self.action, self.when, self.operator, self.file, self.node, self.rank, self.task
