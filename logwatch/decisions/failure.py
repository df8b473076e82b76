"""How one attempt ended, from its exit status and the endings of its logs."""

from signal import Signals

from msgspec import Struct

from logwatch.decisions.evidence import Evidence
from logwatch.model.ending import Ending, signal_of
from logwatch.model.trial import Outcome

_CRASHES = (Signals.SIGSEGV, Signals.SIGABRT, Signals.SIGBUS, Signals.SIGILL, Signals.SIGFPE)
_TIMED_OUT = 124
"""The exit code of timeout(1)."""


class Failure(Struct, frozen=True):
    outcome: Outcome
    signal: int | None
    culprits: list[Ending]
    """The endings whose errors are why it failed, were it not for a signal. Victims only if there is no other."""


def judge(evidence: Evidence, before: Evidence | None) -> Failure:
    """`before` is the previous attempt."""
    attempt, endings = evidence.attempt, evidence.endings
    told = {ending.outcome for ending in endings}
    signal = min((ending.signal for ending in endings if ending.signal), default=None)
    # srun passes on the highest status of its tasks, which is that of the ones it killed.
    if attempt.exit_code and not signal and (attempt.exit_code < 0 or "failed" not in told):
        signal = signal_of(attempt.exit_code)
    culprits = _culprits(evidence, attempt.outcome == "failed" or "failed" in told)
    kinds = {ending.error.kind for ending in culprits if ending.error}
    outcome = attempt.outcome
    if outcome in ("unknown", "failed"):
        own_fault = any(one.outcome == "failed" and one.error and not one.error.kind for one in culprits)
        # A bare SIGTERM may as well come from a watchdog, and must not buy restarts for ever.
        stuck = attempt.exit_code == _TIMED_OUT or (before is not None and not _advanced(before, evidence))
        announced = any(one.outcome == "preempted" and not (one.signal and stuck) for one in endings)
        if not own_fault and (announced or ("preemption" in kinds and "killed" not in told)):
            outcome = "preempted"
        elif outcome == "unknown" and told & {"killed", "preempted"}:
            outcome = "killed"
        elif "failed" in told or culprits:
            outcome = "failed"
    if not signal and told & {"killed", "preempted"}:
        signal = Signals.SIGTERM
    return Failure(outcome, signal, [] if outcome in ("succeeded", "preempted", "killed") else culprits)


def _culprits(evidence: Evidence, failed: bool) -> list[Ending]:
    """The endings with the strongest claim: last in their log or blamed by its launcher, and no one's victim."""
    claims: dict[int, list[Ending]] = {}
    for ending in evidence.endings:
        if (error := ending.error) is None:
            continue
        if ending.outcome == "failed":
            claim = 0
        elif error.after == "nothing" or error.kind == "preemption":
            claim = 1
        elif failed and (error.after == "text" or evidence.attempt.exit_code in (None, 1)):
            # Python exits with 1 on an uncaught exception, and may flush its last steps after the traceback.
            claim = 4
        else:
            continue
        claims.setdefault(claim + 2 * (error.kind == "victim"), []).append(ending)
    return claims[min(claims)] if claims else []


def repeats(before: Evidence, first: Failure, after: Evidence, second: Failure) -> bool:
    """Whether two attempts failed the same way, for a reason of their own, with no advance between them."""
    signature = _signature(before, first)
    return signature is not None and signature == _signature(after, second) and not _advanced(before, after)


def _advanced(before: Evidence, after: Evidence) -> bool:
    earlier, later = (max((one.progress for one in each.endings), default=(-1, -1)) for each in (before, after))
    return later > earlier


def _signature(evidence: Evidence, failure: Failure) -> object | None:
    """None for a failure that the repeat rule leaves alone."""
    attempt = evidence.attempt
    seems_failed = failure.outcome == "running" and attempt.scheduler is None and failure.culprits
    if not (failure.outcome == "failed" or seems_failed) or not evidence.fresh_endings:
        return None
    if attempt.resumes or attempt.exit_code == _TIMED_OUT or (failure.signal and failure.signal not in _CRASHES):
        return None
    endings = failure.culprits or evidence.endings
    if any(ending.error and ending.error.kind for ending in endings):
        return None
    if not failure.culprits and any(finding.kind for finding in evidence.findings):
        return None
    signatures = frozenset(ending.signature for ending in endings)
    return failure.signal, signatures, None if failure.culprits else attempt.exit_code
