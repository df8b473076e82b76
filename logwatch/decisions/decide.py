"""The one decider. It is pure: the same reports give the same verdict, in any order and at any time."""

from collections.abc import Mapping, Sequence

from logwatch.decisions.attempts import Judged, judge_attempt
from logwatch.decisions.evidence import gather
from logwatch.decisions.exclusions import exclude
from logwatch.decisions.failure import repeats
from logwatch.decisions.reasons import QUIET, cite, gang_error, how_it_failed, why_retry
from logwatch.model.finding import Finding
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Limits
from logwatch.model.verdict import Verdict


def decide(
    reports: Sequence[Report],
    attempts: Sequence[Attempt],
    releases: Sequence[Release],
    limits: Limits,
    gang_faults: Mapping[int, Finding] | None = None,
) -> Verdict:
    """The verdict on one trial, of which there is at least one report or attempt.

    `gang_faults` are the node faults of the other members of its gang, by the number of the attempt that each explains.
    """
    if quiet := _uneventful(reports, attempts):
        return quiet
    gathered = gather(reports, attempts, releases)
    elsewhere = ((gang_faults or {}).get(evidence.attempt.number) for evidence in gathered)
    history = list(map(judge_attempt, gathered, [None, *gathered], elsewhere))
    latest = history[-1]
    attempt, outcome = latest.evidence.attempt, latest.failure.outcome
    guards = [
        guard if judged is latest else f"attempt {judged.evidence.attempt.number}: {guard}"
        for judged in history
        for guard in judged.guards
    ]
    excluded, wandering = exclude((judged.faults for judged in history), limits.max_excluded_nodes, guards)
    cancellation = _cancellation(history)
    cause = _cause(latest, cancellation)

    stop = None
    if outcome in ("succeeded", "preempted"):
        if cancellation:
            guards.append(f"{cancellation.policy} forbids a retry only after a failure")
        cancellation = None
    elif cancellation:
        stop = f"{cite(cancellation)} forbids a retry"
    elif wandering:
        stop = (
            f"{wandering.policy} follows this trial from node to node, past max_excluded_nodes "
            f"({limits.max_excluded_nodes}), so the fault is the trial's own"
        )
    elif attempt.stop and not latest.evidence.released:
        stop = attempt.stop
    else:
        stop = _out_of_retries(history, cause, limits)
    return Verdict(
        trial=attempt.trial.id,
        attempt=attempt.number,
        outcome=outcome,
        final=outcome != "running",
        retry=stop is None,
        exclude_nodes=tuple(excluded),
        reason=(stop or why_retry(latest, cause, excluded)) + gang_error(attempt),
        findings=tuple(finding for judged in history for finding in judged.findings),
        exclusions=tuple(excluded.values()),
        cancellation=cancellation,
        cause=cause,
        terminate=outcome == "running" and any(finding.terminate for finding in latest.holding),
        guards=tuple(dict.fromkeys(guards)),
    )


def _uneventful(reports: Sequence[Report], attempts: Sequence[Attempt]) -> Verdict | None:
    """The short way, for most trials: one attempt that has not failed, and nothing in its logs."""
    if len(attempts) != 1 or (attempt := attempts[0]).outcome in ("failed", "killed"):
        return None
    for report in reports:
        if report.findings or report.endings or report.attempt != attempt.number:
            return None
    return Verdict(
        trial=attempt.trial.id,
        attempt=attempt.number,
        outcome=attempt.outcome,
        final=attempt.outcome != "running",
        retry=True,
        reason=QUIET[attempt.outcome] + gang_error(attempt),
    )


def _cancellation(history: list[Judged]) -> Finding | None:
    """`seen` lasts for the rest of the trial. `fatal` speaks of one attempt, and a later one may have been mended."""
    for judged in history:
        for finding in judged.holding:
            if finding.action == "cancel_retries" and (finding.when == "seen" or judged is history[-1]):
                return finding
    return None


def _cause(latest: Judged, cancellation: Finding | None) -> Finding | None:
    outcome = latest.failure.outcome
    if outcome == "succeeded":
        return None
    if outcome == "preempted":
        return next((finding for finding in latest.findings if finding.kind == "preemption"), None)
    if fault := latest.faults.explanation:
        return fault
    if cancellation and cancellation.attempt == latest.evidence.attempt.number:
        return cancellation
    if latest.blamed and not latest.failure.signal:
        return latest.blamed[0]
    own_error = not latest.failure.signal and any(one.error and not one.error.kind for one in latest.failure.culprits)
    if outcome not in ("failed", "killed") or own_error:
        return None
    labels = [finding for finding in latest.holding if finding.action is None]
    return max(labels, key=lambda finding: (finding.kind != "victim", finding.last_line), default=None)


def _out_of_retries(history: list[Judged], cause: Finding | None, limits: Limits) -> str | None:
    latest = history[-1]
    if latest.evidence.released:
        return None
    spent = [
        judged
        for judged in history
        if not judged.evidence.released and judged.failure.outcome not in ("preempted", "succeeded")
    ]
    if len(spent) > 1:
        before = spent[-2]
        explained = any(one.excluding or one.unplaced or one.elsewhere for one in (before.faults, latest.faults))
        if not explained and repeats(before.evidence, before.failure, latest.evidence, latest.failure):
            return f"failed the same way twice, with no advance: {how_it_failed(latest, cause)}"
    ended_badly = latest.failure.outcome in ("failed", "killed")
    if ended_badly and limits.max_restarts is not None and len(spent) > limits.max_restarts:
        return f"max_restarts ({limits.max_restarts}) is used up; the last failure: {how_it_failed(latest, cause)}"
    return None
