"""Experiments: what their configs ask for, what their trials' logs report, and how they stand."""

from typing import Literal

from msgspec import Struct

Strategy = Literal["min", "max", "latest"]
TrialState = Literal["pending", "running", "succeeded", "failed", "killed"]
Status = Literal["running", "succeeded", "failed"]
Reason = Literal[
    "ExperimentRunning",
    "ExperimentRestarting",
    "ExperimentGoalReached",
    "ExperimentFailed",
    "ExperimentMaxTrialsReached",
    "ExperimentSuggestionEndReached",
]


class Objective(Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    metric: str
    maximize: bool = False
    goal: float | None = None
    strategy: Strategy | None = None
    """Which of a trial's values stands for it. None means its best."""
    patterns: tuple[str, ...] = ()
    """They replace the usual ways to write a value."""
    parameters: tuple[str, ...] = ()
    """The names of the hyperparameters."""

    @property
    def best(self) -> Strategy:
        return "max" if self.maximize else "min"

    def is_met_by(self, value: float | None) -> bool:
        if value is None or self.goal is None:
            return False
        return value >= self.goal if self.maximize else value <= self.goal


class Sweep(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an experiment's config asks for."""

    name: str | None = None
    objective: Objective | None = None
    max_trials: int | None = None
    fails_at: int | None = None
    """The number of failed trials at which the experiment has failed."""
    needs_metric: bool = False
    """A trial that succeeds and never reports the objective counts towards `fails_at`."""
    grid_size: int | None = None
    resumable: bool = False


class Observation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The values of the objective in some part of an attempt's logs. `nan` and `inf` are None."""

    metric: str
    seen: bool = False
    min: float | None = None
    max: float | None = None
    latest: float | None = None
    unfinished: float | None = None
    """The value in a line that has not ended, and so may still gain digits."""
    reached: float | None = None
    """When a value first met the goal."""
    parameters: dict[str, str] = {}

    def then(self, later: "Observation") -> "Observation":
        if later.metric != self.metric:
            return later
        bounds = [value for value in (self.min, self.max, later.min, later.max) if value is not None]
        return Observation(
            metric=self.metric,
            seen=self.seen or later.seen,
            min=min(bounds, default=None),
            max=max(bounds, default=None),
            latest=later.latest if later.seen else self.latest,
            unfinished=later.unfinished if later.seen or later.unfinished is not None else self.unfinished,
            reached=self.reached or later.reached,
            parameters=later.parameters | self.parameters,
        )

    def settled(self) -> "Observation":
        """As if its unfinished line had ended."""
        if (last := self.unfinished) is None:
            return self
        return self.then(Observation(metric=self.metric, seen=True, min=last, max=last, latest=last))

    def value(self, strategy: Strategy) -> float | None:
        value: float | None = getattr(self.settled(), strategy)
        return value


class Waiting(Struct, frozen=True):
    """The trials of one experiment that are in a scheduler's queue."""

    experiment: str
    owner: str
    new: int = 0
    """How many have never run."""
    requeued: tuple[str, ...] = ()


class Best(Struct, frozen=True):
    trial: str
    value: float
    parameters: dict[str, str]


class Failures(Struct, frozen=True):
    policy: str | None
    """None for failures that no policy explains."""
    trials: int


class Experiment(Struct, frozen=True, kw_only=True):
    """Encoded as JSON, it is what `logwatch experiments --json` prints."""

    experiment: str
    owner: str
    status: Status
    reason: Reason
    trials: dict[TrialState, int]
    metric: str | None = None
    goal: float | None = None
    best: Best | None = None
    metrics_unavailable: int = 0
    """How many of the trials that succeeded never reported the metric."""
    failures: tuple[Failures, ...] = ()
    """The commonest first."""
