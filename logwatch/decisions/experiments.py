"""Trials roll up into their experiment, by Katib's rules.

Katib keeps the condition that an experiment first completes with. Here nothing is kept: the trials' ends are gone
through in order, each under the config of its time, so that any ledger gives the same answer whenever it is asked.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from math import inf
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from logwatch.decisions.decide import decide
from logwatch.decisions.gangs import Member
from logwatch.model.experiment import (
    Best,
    Experiment,
    Failures,
    Objective,
    Observation,
    Reason,
    Status,
    Sweep,
    TrialState,
    Waiting,
)
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.text import counted

_ACTIVE = ("pending", "running")
_STATUS: dict[Reason, Status] = {
    "ExperimentRunning": "running",
    "ExperimentRestarting": "running",
    "ExperimentFailed": "failed",
}


class _Result(Struct, frozen=True):
    """How one trial stands."""

    attempt: Attempt
    state: TrialState
    policy: str | None
    observation: Observation | None
    ended: float


class RollUp:
    def __init__(self, members: Sequence[Member], waiting: Waiting) -> None:
        self._waiting, requeued = waiting, set(waiting.requeued)
        latest = sorted((member.attempts[-1] for member in members), key=lambda attempt: attempt.started)
        self._sweep = next((attempt.sweep for attempt in reversed(latest) if attempt.sweep), None)
        objective = self._objective = self._sweep.objective if self._sweep else None
        results = (_result(member, objective, requeued) for member in members)
        self._results = sorted(results, key=lambda result: (result.ended, result.attempt.trial.id))
        self._completed = [one for one in self._results if one.state not in _ACTIVE]
        silent = [one for one in self._results if one.state == "succeeded" and not _has_reported(one)]
        self._unavailable = {one.attempt.trial for one in silent} if objective else set()
        self._failed = {one.attempt.trial for one in self._results if one.state == "failed"}
        # If no trial reports the metric, the fault may be in how it is read.
        if self._sweep and self._sweep.needs_metric and any(map(_has_reported, self._results)):
            self._failed |= self._unavailable
        self.failed_by: Trial | None = None
        """If the experiment has failed, the last trial to have ended by then."""
        self._failed_at, self._limit = inf, 0
        self.reason = self._condition()

    @property
    def remaining(self) -> list[Trial]:
        return [one.attempt.trial for one in self._results if one.state != "succeeded"]

    def report(self) -> Experiment:
        states = Counter(one.state for one in self._results) + Counter({"pending": self._waiting.new})
        causes = Counter(one.policy for one in self._results if one.state == "failed" or one.policy)
        return Experiment(
            experiment=self._waiting.experiment,
            owner=self._waiting.owner,
            status=_STATUS.get(self.reason, "succeeded"),
            reason=self.reason,
            trials={state: states[state] for state in get_args(TrialState)},
            metric=self._objective.metric if self._objective else None,
            goal=self._objective.goal if self._objective else None,
            best=self._best(),
            metrics_unavailable=len(self._unavailable),
            failures=tuple(Failures(policy, count) for policy, count in causes.most_common()),
        )

    def over(self, member: Member, verdict: Verdict) -> Verdict:
        """A trial's verdict, once its experiment has had its say."""
        if self.failed_by is None or not verdict.retry or verdict.outcome in ("succeeded", "preempted"):
            return verdict
        if any(release.at >= self._failed_at for release in member.releases):
            return verdict
        # A failure that may be retried is not held against its own retry.
        if len(self._failed) - (member.attempts[-1].trial in self._failed) < self._limit:
            return verdict
        why = f"{counted(len(self._failed), 'trial')} failed, and maxFailedTrialCount allows {self._limit - 1}"
        return replace(verdict, retry=False, reason=f"its experiment {self._waiting.experiment} has failed: {why}")

    def _condition(self) -> Reason:
        reason: Reason = "ExperimentRunning"
        reached, full_at = min(self._goal_times(), default=None), 0
        for at, sweep, completed, failed in self._moments():
            if reason == "ExperimentMaxTrialsReached":
                if not (sweep.resumable and (sweep.max_trials or inf) > full_at):
                    continue
                reason = "ExperimentRestarting"
            if reached is not None and reached <= at:
                return "ExperimentGoalReached"
            if sweep.fails_at and failed >= sweep.fails_at:
                last = self._completed[completed - 1]
                self.failed_by, self._failed_at, self._limit = last.attempt.trial, last.ended, sweep.fails_at
                return "ExperimentFailed"
            if sweep.max_trials and completed >= sweep.max_trials:
                reason, full_at = "ExperimentMaxTrialsReached", completed
        if reason == "ExperimentMaxTrialsReached":
            return reason
        if self._is_exhausted():
            return "ExperimentSuggestionEndReached"
        return reason if len(self._results) == full_at else "ExperimentRunning"

    def _moments(self) -> Iterator[tuple[float, Sweep, int, int]]:
        """Each trial's end and then the present, with the config and the counts of completed and failed trials."""
        failed = 0
        for completed, one in enumerate(self._completed, 1):
            failed += one.attempt.trial in self._failed
            yield one.ended, one.attempt.ended_under or one.attempt.sweep or Sweep(), completed, failed
        yield inf, self._sweep or Sweep(), len(self._completed), failed

    def _goal_times(self) -> Iterator[float]:
        if not (objective := self._objective):
            return
        for one in self._results:
            if one.observation and objective.is_met_by(one.observation.value(objective.strategy or objective.best)):
                if objective.strategy in (None, objective.best):
                    yield min(one.observation.reached or inf, one.ended)
                elif one.state not in _ACTIVE:  # Until then its value may get worse.
                    yield one.ended

    def _is_exhausted(self) -> bool:
        """Whether no more trials are coming. Only a config, and not for an array, gives a reason to expect any."""
        if self._waiting.new or len(self._completed) < len(self._results):
            return False
        if self._sweep is None or all(one.attempt.scheduler == "slurm" for one in self._results):
            return True
        return len(self._results) >= (self._sweep.grid_size or inf)

    def _best(self) -> Best | None:
        if not (objective := self._objective):
            return None
        entries = [
            Best(one.attempt.trial.id, value, one.observation.parameters)
            for one in self._results
            if one.observation and (value := one.observation.value(objective.strategy or objective.best)) is not None
        ]
        return min(entries, key=lambda entry: -entry.value if objective.maximize else entry.value, default=None)


def _has_reported(result: _Result) -> bool:
    return bool(result.observation and result.observation.seen)


def _result(member: Member, objective: Objective | None, requeued: set[str]) -> _Result:
    attempt = member.attempts[-1]
    observations = [
        seen.settled()
        for report in member.reports
        if objective and (seen := report.observation) and seen.metric == objective.metric
    ]
    observation = reduce(Observation.then, observations) if observations else None
    if attempt.outcome == "running":
        return _Result(attempt, "running", None, observation, inf)
    verdict = decide(member.reports, member.attempts, member.releases, attempt.limits)
    ended = attempt.ended or attempt.started
    if verdict.outcome == "succeeded":
        return _Result(attempt, "succeeded", None, observation, ended)
    if verdict.retry and (attempt.awaits_retry or attempt.trial.id in requeued):
        return _Result(attempt, "pending", None, observation, inf)
    cause = verdict.cause or verdict.cancellation
    state: TrialState = "failed" if verdict.outcome == "failed" else "killed"
    return _Result(attempt, state, cause.policy if cause else None, observation, ended)
