"""Adds up the matches of one attempt's logs into a bounded list of findings."""

from collections import Counter
from collections.abc import Iterable
from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from logwatch.matcher.match import Match
from logwatch.model.finding import Finding, NodeSource

# How many nodes and ranks one policy may tell apart. The rest fold into one finding with no node.
MAX_ORIGINS = 64
MAX_EXCLUDING_ORIGINS = 4096


class Origin(Struct, frozen=True, gc=False):
    """A log, and the node and rank of those of its lines that do not tell their own."""

    file: str
    node: str | None = None
    node_source: NodeSource = "host"
    rank: int | None = None


def finding_of(match: Match, origin: Origin, attempt: int = 0) -> Finding:
    policy = match.policy
    return Finding(
        policy=policy.label,
        action=policy.action,
        attempt=attempt,
        node=match.node or origin.node,
        node_source="group" if match.node_from_group else "line" if match.node else origin.node_source,
        rank=next((rank for rank in (match.rank, origin.rank, match.task) if rank is not None), None),
        task=match.task,
        file=origin.file,
        line=match.line,
        last_line=match.last_line,
        text=match.text,
        count=match.count,
        when=policy.when,
        needs=policy.count,
        kind=policy.kind,
        terminate=policy.terminate,
        hint=policy.hint,
        origin=policy.origin,
        operator=policy.operator,
    )


class Tally:
    def __init__(self, attempt: int = 0, findings: Iterable[Finding] = ()) -> None:
        self._attempt = attempt
        self._findings: dict[tuple[object, ...], Finding] = {}
        self._origins: Counter[str] = Counter()
        for finding in findings:
            self.record(copy(finding))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """A snapshot, in the order of first match."""
        return tuple(map(copy, self._findings.values()))

    def add(self, matches: Iterable[Match], origin: Origin) -> bool:
        """Returns whether the findings changed. A `stalled_for` pattern is a sign of life, and no finding."""
        found = [finding_of(match, origin, self._attempt) for match in matches if match.policy.stalled_for is None]
        for finding in found:
            self.record(finding)
        return bool(found)

    def record(self, finding: Finding) -> None:
        bound = MAX_EXCLUDING_ORIGINS if finding.action == "exclude_node" else MAX_ORIGINS
        if finding.key not in self._findings and self._origins[finding.policy] >= bound:
            finding = replace(finding, node=None, node_source=None, rank=None, task=None, file="")
        if known := self._findings.get(finding.key):
            known.count += finding.count
            known.last_line = finding.last_line
        else:
            self._findings[finding.key] = finding
            self._origins[finding.policy] += 1
