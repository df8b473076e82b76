"""Which of a trial's findings are evidence against a node beyond that trial."""

from collections.abc import Iterator, Sequence

from logwatch.model.finding import Finding
from logwatch.model.health import Fault
from logwatch.model.report import Report
from logwatch.model.trial import Attempt
from logwatch.model.verdict import Verdict

MAX_NODE_CHARS = 253


def faults_in(verdict: Verdict, attempts: Sequence[Attempt], reports: Sequence[Report]) -> Iterator[Fault]:
    """Each has the time that its reader gave it, or 0."""
    kernel = attempts[-1].scheduler == "kernel"
    scheduled = {attempt.number: attempt.nodes for attempt in attempts if attempt.scheduler}
    # A node's kernel log is no trial: that its fault comes back with each boot does not make it harmless.
    for finding in filter(_is_node_fault, verdict.findings) if kernel else verdict.exclusions:
        if not finding.operator or not finding.node or len(finding.node) > MAX_NODE_CHARS:
            continue
        if verdict.gang and not any(found.file == finding.file for report in reports for found in report.findings):
            continue  # It is another member's, and counts once.
        sources = [r for r in reports if r.attempt == finding.attempt and finding.policy in r.faulted]
        readers = {r.node for r in sources if any(found.file == finding.file for found in r.findings)}
        yield Fault(
            node=finding.node,
            trial=attempts[-1].trial,
            kernel=kernel,
            vouched=finding.node_source == "kernel"
            or finding.node in scheduled.get(finding.attempt, ())
            or readers == {finding.node},
            finding=finding,
            at=max((report.faulted[finding.policy] for report in sources), default=0),
        )


def _is_node_fault(finding: Finding) -> bool:
    holds = finding.when == "seen" and finding.count >= finding.needs
    return holds and finding.action == "exclude_node" and finding.kind != "victim"
