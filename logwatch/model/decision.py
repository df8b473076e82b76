"""A decision: the moment at which a verdict first held an exclusion or a cancellation."""

from collections.abc import Iterator

from msgspec import Struct

from logwatch.model.finding import Action, Finding
from logwatch.model.trial import Trial
from logwatch.model.verdict import Verdict


class Decision(Struct, frozen=True, kw_only=True):
    trial: str
    owner: str
    attempt: int
    action: Action
    node: str | None = None
    final: bool
    reason: str
    finding: Finding | None = None
    """None for a stop that a limit forced."""
    at: float

    @property
    def summary(self) -> str:
        what = f"exclude {self.node}" if self.action == "exclude_node" else "do not retry"
        found = self.finding
        why = f"{found.policy} at {found.file}:{found.line}: {found.text}" if found else self.reason
        return f"{self.trial}: {what}{'' if self.final else ' (provisional)'}: {why}"


def decisions_in(verdict: Verdict, trial: Trial, now: float) -> Iterator[Decision]:
    held: list[tuple[Action, str | None, Finding | None]] = [
        ("exclude_node", node, finding) for node, finding in zip(verdict.exclude_nodes, verdict.exclusions, strict=True)
    ]
    if not verdict.retry:
        held.append(("cancel_retries", None, verdict.cancellation))
    for action, node, finding in held:
        yield Decision(
            trial=trial.id,
            owner=trial.owner,
            attempt=verdict.attempt,
            action=action,
            node=node,
            final=verdict.final,
            reason=verdict.reason,
            finding=finding,
            at=now,
        )
