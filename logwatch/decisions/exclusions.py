"""Which node faults become exclusions."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from logwatch.decisions.evidence import Evidence
from logwatch.model.finding import Finding

LARGE_ATTEMPT = 4
"""From this many nodes on, a fault on most of them is taken for a shared cause."""


class Faults(Struct):
    """The node faults of one attempt."""

    size: int
    """How many nodes it is known to have had."""
    excluding: list[Finding] = []
    unplaced: list[Finding] = []
    shared: list[Finding] = []
    elsewhere: Finding | None = None
    """A fault in another member of its gang."""

    @property
    def explanation(self) -> Finding | None:
        """The node fault that explains the attempt's other errors, whether or not it excludes a node."""
        return next(iter(self.excluding or self.unplaced or self.shared), self.elsewhere)


def is_shared_cause(faulty: int, size: int) -> bool:
    return size >= LARGE_ATTEMPT and 2 * faulty > size


def node_faults(
    evidence: Evidence, findings: Sequence[Finding], holding: Iterable[Finding], guards: list[str]
) -> Faults:
    """`holding` are those of the attempt's `findings` whose policies' conditions are met."""
    named = {finding.node for finding in findings if finding.node}
    hosts = max((ending.hosts.count for ending in evidence.endings), default=0)
    faults = Faults(len(evidence.attempt.nodes) or max(len(named), hosts))
    by_policy: dict[str, list[Finding]] = {}
    for finding in holding:
        if finding.action == "exclude_node":
            by_policy.setdefault(finding.policy, []).append(finding)
    for policy, found in by_policy.items():
        placed = [finding for finding in found if finding.node]
        if found[0].kind == "victim":
            guards.append(f"{policy} marks a victim of another node's failure, and a victim is never excluded")
        elif any(finding.node_source is None and not finding.node for finding in found):
            guards.append(f"{policy} on more nodes than a report can list is a shared cause, so it excludes none")
            faults.shared += found
        elif is_shared_cause(len(placed), faults.size):
            guards.append(f"{policy} on {len(placed)} of {faults.size} nodes is a shared cause, so it excludes none")
            faults.shared += found
        else:
            faults.excluding += placed
            for finding in found:
                if not finding.node:
                    faults.unplaced.append(finding)
                    guards.append(f"{policy} at {finding.file}:{finding.line} excludes nothing: its node is not known")
    return faults


def exclude(attempts: Iterable[Faults], limit: int, guards: list[str]) -> tuple[dict[str, Finding], Finding | None]:
    """The excluded nodes with their evidence, and the fault that passed the limit, if one did.

    Several bad nodes among many good ones are one piece of bad luck, so they count once against the limit.
    """
    excluded: dict[str, Finding] = {}
    moves, wandering = 0, None
    for faults in attempts:
        new = {one.node: one for one in reversed(faults.excluding) if one.node and one.node not in excluded}
        if not new:
            continue
        moves += len(new) if 2 * len(new) > faults.size else 1
        if moves > limit and (excluded or limit == 0):
            wandering = new[min(new)]
            guards.append(
                f"{wandering.policy} on {', '.join(sorted(new))} excludes nothing: "
                f"past max_excluded_nodes ({limit}) a fault is the trial's own"
            )
        else:
            excluded |= new
    return dict(sorted(excluded.items())), wandering
