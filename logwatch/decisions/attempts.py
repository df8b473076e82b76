"""What the policies make of one attempt."""

from collections import Counter
from collections.abc import Iterable
from signal import Signals

from msgspec import Struct
from msgspec.structs import replace

from logwatch.decisions.evidence import Evidence
from logwatch.decisions.exclusions import Faults, node_faults
from logwatch.decisions.failure import Failure, judge
from logwatch.decisions.nodes import attribute, merge
from logwatch.model.finding import Finding


class Judged(Struct, frozen=True):
    evidence: Evidence
    failure: Failure
    findings: list[Finding]
    holding: list[Finding]
    """The findings whose policies' conditions are met, and that nothing else explains."""
    faults: Faults
    blamed: list[Finding]
    """The findings that the last error matches, each pointing at that error."""
    guards: list[str]


def judge_attempt(evidence: Evidence, before: Evidence | None, gang_fault: Finding | None) -> Judged:
    guards: list[str] = []
    failure = judge(evidence, before)
    placed = attribute(evidence, guards)
    findings = merge(placed)
    enough = _frequent_enough(findings, guards)
    counted = {(finding.policy, finding.node) for finding in enough}
    blamed = _blamed(evidence, failure, (one for one in placed if (one.policy, one.node) in counted))
    holding = [finding for finding in enough if finding.when == "seen"]
    fatal = [finding for finding in blamed if finding.when == "fatal"]
    # A GPU fault in a C++ thread aborts its process, which is no signal from outside.
    if failure.signal in (None, Signals.SIGABRT):
        holding += [finding for finding in fatal if finding.action == "exclude_node"]
    faults = node_faults(evidence, findings, holding, guards)
    faults.elsewhere = gang_fault
    doubt = _doubt(evidence, failure, faults, fatal)
    if doubt is None:
        holding += [finding for finding in fatal if finding.action != "exclude_node"]
    held, last = {finding.policy for finding in holding}, {finding.policy for finding in fatal}
    for policy in dict.fromkeys(one.policy for one in enough if one.action and one.policy not in held):
        why = doubt if doubt and policy in last else "the log does not show that the attempt failed of it"
        guards.append(f"{policy} does not count: {why}")
    return Judged(evidence, failure, findings, holding, faults, blamed, guards)


def _frequent_enough(findings: list[Finding], guards: list[str]) -> list[Finding]:
    """Applies `count`. Matches on one node are no evidence against another."""
    totals: Counter[str] = Counter()
    for finding in findings:
        totals[finding.policy] += finding.count
    enough = []
    for finding in findings:
        count = finding.count if finding.action == "exclude_node" else totals[finding.policy]
        if count >= finding.needs:
            enough.append(finding)
        elif finding.action or finding.terminate:
            guards.append(f"{finding.policy} has {count} of the {finding.needs} matches that it needs")
    return enough


def _blamed(evidence: Evidence, failure: Failure, findings: Iterable[Finding]) -> list[Finding]:
    by_log: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        by_log.setdefault((finding.policy, finding.file), []).append(finding)
    fresh = {ending.file for ending in evidence.fresh_endings}
    blamed = []
    for ending in failure.culprits:
        if (error := ending.error) is None or ending.file not in fresh:
            continue
        for policy in error.policies:
            # The findings that a report folded into one have no file.
            if alike := by_log.get((policy, ending.file)) or by_log.get((policy, "")):
                finding = min(alike, key=lambda one: (one.rank != error.rank, abs(one.last_line - error.line)))
                if finding.file != ending.file or finding.line < error.line < finding.last_line + 1:
                    finding = replace(finding, file=ending.file, line=error.line, text=error.text)
                blamed.append(finding)
    return blamed


def _doubt(evidence: Evidence, failure: Failure, faults: Faults, fatal: list[Finding]) -> str | None:
    """Why the last error may not be what the attempt failed of."""
    if fault := faults.explanation:
        return f"a node fault ({fault.policy}) explains it"
    if failure.signal:
        return f"signal {failure.signal} ended the attempt"
    files, policies = {finding.file for finding in fatal}, {finding.policy for finding in fatal}
    if any(one.error and not one.error.kind and one.file not in files for one in failure.culprits):
        return "another log ends with a different error"
    if all(ending.outcome is None for ending in failure.culprits):
        victims = {one.file for one in evidence.endings if one.error and one.error.kind == "victim"} - files
        if any(finding.policy in policies and finding.file in victims for finding in evidence.findings):
            return "another rank printed the same error and went on"
    return None
