"""A verdict's reason, in words that a person can act on."""

from collections.abc import Mapping

from logwatch.decisions.attempts import Judged
from logwatch.model.finding import Finding
from logwatch.model.trial import Attempt
from logwatch.text import listed

_QUOTED_CHARS = 160

QUIET = {
    "running": "running, and nothing forbids a retry",
    "succeeded": "succeeded",
    "preempted": "pre-empted, which uses no restart",
    "killed": "killed or timed out; nothing forbids a retry",
    "unknown": "no failure found",
    "failed": "failed; no culprit found",
}


def cite(finding: Finding) -> str:
    return f"{finding.policy} at {finding.file}:{finding.line}" if finding.file else finding.policy


def how_it_failed(judged: Judged, cause: Finding | None) -> str:
    failure, exit_code = judged.failure, judged.evidence.attempt.exit_code
    if cause:
        return cite(cause)
    if failure.signal:
        return f"signal {failure.signal}"
    for ending in failure.culprits:
        if ending.error:
            return f"{ending.error.text[:_QUOTED_CHARS]} at {ending.file}:{ending.error.line}"
    return f"exit code {exit_code}" if exit_code else "no error in the log"


def keep_off(excluded: Mapping[str, Finding]) -> str:
    return "keep off " + listed([f"{node} ({finding.policy})" for node, finding in excluded.items()])


def gang_error(attempt: Attempt) -> str:
    """The end of a reason, or nothing."""
    return (
        f"; judged without its gang, after an error: {attempt.gang.error}"
        if attempt.gang and attempt.gang.error
        else ""
    )


def why_retry(judged: Judged, cause: Finding | None, excluded: Mapping[str, Finding]) -> str:
    outcome = judged.failure.outcome
    if excluded and outcome != "succeeded":
        return keep_off(excluded)
    if judged.faults.shared and outcome != "succeeded":
        return f"{judged.faults.shared[0].policy} on most nodes is a shared cause; no node is excluded"
    if judged.faults.unplaced and outcome != "succeeded":
        return f"{cite(judged.faults.unplaced[0])} is a node fault, but the log does not tell on which node"
    if outcome != "failed":
        return QUIET[outcome]
    if cause and cause.kind != "victim":
        return f"failed of {cite(cause)}, which may not recur"
    return f"{QUIET[outcome]} ({how_it_failed(judged, cause)})"
