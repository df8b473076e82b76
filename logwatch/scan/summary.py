"""What many verdicts add up to: failures by policy, and suspect nodes."""

import shlex
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from logwatch.model.finding import Finding
from logwatch.model.verdict import Verdict
from logwatch.text import counted

UNEXPLAINED = "(no policy explains it)"
EVIDENCE_PER_NODE = 3
ASSUMED = "assumed: the logs name no node; use {node} in the pattern, or --node"


class _Suspect(Struct):
    trials: int
    evidence: list[Finding]
    named: bool = False
    """Something other than the fallback to this host points at it."""


def has_failed(verdict: Verdict) -> bool:
    """Where the outcome is unknown, a decision against the trial or a node shows that something went wrong."""
    if verdict.outcome == "unknown":
        return bool(verdict.cause or verdict.exclude_nodes or not verdict.retry)
    return verdict.outcome != "succeeded"


class Summary:
    def __init__(self) -> None:
        self.trials = 0
        self._stopped = 0
        self._spared = 0
        self._failures: Counter[str] = Counter()
        self._suspects: dict[str, _Suspect] = {}

    def add(self, verdict: Verdict) -> None:
        self.trials += 1
        self._stopped += not verdict.retry
        if any(one.action == "exclude_node" and one.node not in verdict.exclude_nodes for one in verdict.findings):
            self._spared += 1
        if has_failed(verdict):
            cause = verdict.cause or verdict.cancellation or next(iter(verdict.exclusions), None)
            self._failures[cause.policy if cause else UNEXPLAINED] += 1
        for node, finding in zip(verdict.exclude_nodes, verdict.exclusions, strict=True):
            suspect = self._suspects.setdefault(node, _Suspect(0, []))
            suspect.trials += 1
            suspect.named |= finding.node_source != "host"
            if len(suspect.evidence) < EVIDENCE_PER_NODE:
                suspect.evidence.append(finding)

    def lines(self) -> Iterator[str]:
        failed = self._failures.total()
        yield (
            f"Summary of {counted(self.trials, 'trial')}: {failed:,} failed, {self._stopped:,} not worth a retry, "
            f"{self.trials - failed:,} with no sign of failure"
        )
        if self._failures:
            yield from ("", "Failures by policy:")
            yield from (f"  {count:>5,}  {policy}" for policy, count in self._failures.most_common())
        yield from ("", "Suspect nodes:" if self._suspects else "Suspect nodes: none")
        for node, suspect in sorted(self._suspects.items(), key=lambda item: (-item[1].trials, item[0])):
            note = "" if suspect.named else f" ({ASSUMED})"
            yield f"  {node}: {counted(suspect.trials, 'trial')}{note}"
            for finding in suspect.evidence:
                yield f"    {finding.file}:{finding.line}: {finding.policy}: {finding.text.strip()}"
        if self._spared:
            yield f"  Node faults that exclude no node are shown above, in {counted(self._spared, 'trial')}."
        if named := sorted(node for node, suspect in self._suspects.items() if suspect.named):
            yield from ("", "To keep jobs off them:", f"  sbatch --exclude={shlex.quote(','.join(named))}")
