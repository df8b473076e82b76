"""Gangs: trials that fail and retry as one."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec.structs import replace

from logwatch.decisions.decide import decide
from logwatch.decisions.exclusions import is_shared_cause
from logwatch.decisions.reasons import keep_off
from logwatch.model.finding import Finding
from logwatch.model.needs import GANG_CARDINALITY, GANG_ID, ONE_SLOT, Gang
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt
from logwatch.model.verdict import Verdict
from logwatch.placement import Cluster

_MAX_DIGITS = 9


class Member(Protocol):
    """What is known of one trial, such as a `ledger.history.History`."""

    @property
    def attempts(self) -> Sequence[Attempt]:
        """At least one, in order."""

    @property
    def reports(self) -> Sequence[Report]: ...

    @property
    def releases(self) -> Sequence[Release]: ...


def gang_of(annotations: Mapping[str, str]) -> Gang | None:
    """Never raises: bad annotations give a gang with an `error`, which then shows in that trial's verdict."""
    if (name := annotations.get(GANG_ID)) is None:
        return None
    if not name:
        return Gang(name, 0, f"{GANG_ID} is empty")
    if (text := annotations.get(GANG_CARDINALITY)) is None:
        return Gang(name, 0, f"{GANG_ID} is set, but {GANG_CARDINALITY} is missing")
    digits = text.strip().removeprefix("+")
    if not (digits.isascii() and digits.isdigit() and len(digits) <= _MAX_DIGITS and int(digits)):
        return Gang(name, 0, f"{GANG_CARDINALITY} must be a positive integer, not {text[:40]!r}")
    return Gang(name, int(digits)) if int(digits) > 1 else None


def decide_gang(members: Sequence[Member], cluster: Callable[[], Cluster | None] | None = None) -> list[Verdict]:
    """The one verdict, as each member hears it. A trial with no gang is a gang of one.

    `cluster` gives the `nodes:` list, which stands in for a scheduler where there is none.
    """
    verdicts = [_decide(member) for member in members]
    if members[0].attempts[-1].gang_id:
        verdicts = _joined(members, _explained(members, verdicts))
    if cluster and verdicts[0].exclude_nodes:
        left = [member.attempts[-1] for member, v in zip(members, verdicts, strict=True) if v.outcome != "succeeded"]
        if left and not any(attempt.scheduler for attempt in left) and (nodes := cluster()):
            needs = [attempt.needs or ONE_SLOT for attempt in left]
            if why := nodes.why_unplaceable(needs, verdicts[0].exclude_nodes):
                verdicts = [replace(v, retry=False, reason=why) if _would_retry(v) else v for v in verdicts]
    return verdicts


def _decide(member: Member, gang_faults: Mapping[int, Finding] | None = None) -> Verdict:
    return decide(member.reports, member.attempts, member.releases, member.attempts[-1].limits, gang_faults)


def _would_retry(verdict: Verdict) -> bool:
    return verdict.retry and verdict.outcome != "succeeded"


def _explained(members: Sequence[Member], alone: list[Verdict]) -> list[Verdict]:
    """Judges each member again, knowing of the others' node faults."""
    faults: dict[int, Finding] = {}
    current: list[Finding] = []
    for verdict in sorted(alone, key=lambda one: one.trial):
        cause = verdict.cause
        found = [cause] if cause and cause.action == "exclude_node" and cause.kind != "victim" else []
        for fault in (*found, *verdict.exclusions):
            faults.setdefault(fault.attempt, fault)
        current += found
    if not faults:
        return alone
    verdicts = []
    for member, verdict in zip(members, alone, strict=True):
        # A member that has been restarted less often than the faulty one is still in the same run of the gang.
        ahead = next((fault for fault in current if fault.attempt > verdict.attempt), None)
        theirs = {verdict.attempt: ahead} | faults if ahead else faults
        verdicts.append(_decide(member, theirs))
    return verdicts


def _joined(members: Sequence[Member], verdicts: list[Verdict]) -> list[Verdict]:
    name, in_order = members[0].attempts[-1].gang_id, sorted(verdicts, key=lambda one: one.trial)
    excluded, guards = _exclusions(members, in_order)
    nodes, exclusions = tuple(excluded), tuple(excluded.values())
    stopper = next((verdict for verdict in in_order if not verdict.retry), None)
    joined = []
    for verdict in verdicts:
        if stopper and _would_retry(verdict):
            reason = f"{stopper.trial} stops the gang {name}: {stopper.reason}"
            verdict = replace(verdict, retry=False, reason=reason, cancellation=stopper.cancellation)
        elif nodes != verdict.exclude_nodes and _would_retry(verdict):
            reason = f"{keep_off(excluded)}, with the whole gang {name}" if excluded else guards[0]
            verdict = replace(verdict, reason=reason)
        findings = {(one.attempt, one.policy, one.node): one for one in (verdict.cancellation, *exclusions) if one}
        for own in verdict.findings:
            findings.pop((own.attempt, own.policy, own.node), None)
        joined.append(
            replace(
                verdict,
                exclude_nodes=nodes,
                exclusions=exclusions,
                findings=(*verdict.findings, *findings.values()),
                guards=(*verdict.guards, *guards),
                gang=name,
            )
        )
    return joined


def _exclusions(members: Sequence[Member], verdicts: list[Verdict]) -> tuple[dict[str, Finding], list[str]]:
    """All the members' exclusions but those of a shared cause, and what that guard held back."""
    by_cause: dict[tuple[int, str], dict[str, Finding]] = defaultdict(dict)
    for verdict in verdicts:
        for node, finding in zip(verdict.exclude_nodes, verdict.exclusions, strict=True):
            by_cause[finding.attempt, finding.policy].setdefault(node, finding)
    latest = [member.attempts[-1] for member in members]
    told = [attempt.nodes for attempt in latest if attempt.nodes]
    # Each member whose nodes are unknown, or that has not been seen yet, is taken to have one of its own.
    cardinality = max(len(members), *(attempt.gang.cardinality for attempt in latest if attempt.gang))
    size = len({node for nodes in told for node in nodes}) + cardinality - len(told)
    excluded: dict[str, Finding] = {}
    guards = []
    for (_, policy), found in sorted(by_cause.items()):
        if is_shared_cause(len(found), size):
            guards.append(f"{policy} on {len(found)} of the gang's {size} nodes is a shared cause, so it excludes none")
        else:
            excluded = found | excluded
    return dict(sorted(excluded.items())), guards
