"""All that a store knows of one trial, and how a person names one."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec import Struct

from logwatch.decisions.experiments import RollUp
from logwatch.decisions.gangs import decide_gang
from logwatch.errors import LogwatchError
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.placement import Cluster

RollUps = dict[tuple[str, str], RollUp]
"""By name and owner. Whoever judges many trials at once keeps one, so that each experiment is read once."""


class UnknownTrial(LogwatchError):
    pass


class Records(Protocol):
    def attempts(self, trial: Trial) -> Sequence[Attempt]: ...

    def reports(self, trial: Trial) -> Sequence[Report]: ...

    def releases(self, trial: Trial) -> Sequence[Release]: ...

    def gang(self, attempt: Attempt) -> Sequence[Trial]:
        """At least the trials that are in its gang now, and none of another owner."""

    def cluster(self) -> Cluster | None:
        """The `nodes:` list."""

    def roll_up(self, experiment: str, owner: str) -> RollUp: ...


class History(Struct, frozen=True):
    trial: Trial
    attempts: Sequence[Attempt]
    reports: Sequence[Report]
    releases: Sequence[Release]
    peers: "Sequence[History]" = ()
    """The other members of its gang."""
    cluster: Callable[[], Cluster | None] | None = None
    experiment: RollUp | None = None
    """Only where its config sets a failure limit."""

    @classmethod
    def of(cls, trial: Trial, records: Records, roll_ups: RollUps | None = None) -> "History":
        roll_ups = {} if roll_ups is None else roll_ups
        own = cls._alone(trial, records, roll_ups)
        latest, peers = own.attempts[-1], []
        if latest.gang_id:
            others = (cls._alone(other, records, roll_ups) for other in records.gang(latest) if other != trial)
            peers = [other for other in others if other.attempts[-1].gang_id == latest.gang_id]
        return cls(trial, own.attempts, own.reports, own.releases, peers, records.cluster, own.experiment)

    @classmethod
    def _alone(cls, trial: Trial, records: Records, roll_ups: RollUps) -> "History":
        attempts = sorted(records.attempts(trial), key=lambda attempt: attempt.number) or [Attempt(trial)]
        experiment = None
        if attempts[-1].failure_limited:
            key = attempts[-1].experiment or "", trial.owner
            experiment = roll_ups[key] = roll_ups.get(key) or records.roll_up(*key)
        return cls(trial, attempts, records.reports(trial), records.releases(trial), experiment=experiment)

    @property
    def members(self) -> "list[History]":
        """Itself, then its peers."""
        return [self, *self.peers]

    def verdict(self) -> Verdict:
        return self.verdicts()[0]

    def verdicts(self) -> list[Verdict]:
        """One for each of `members`."""
        verdicts = zip(self.members, decide_gang(self.members, self.cluster), strict=True)
        return [one.experiment.over(one, verdict) if one.experiment else verdict for one, verdict in verdicts]

    def release(self, by: str, now: float) -> Release:
        latest = self.attempts[-1]
        ended = tuple(a.number for a in self.attempts if a is not latest or a.outcome != "running")
        return Release(at=now, by=by, reports=tuple(self.reports), ended_attempts=ended)


class Listing:
    """Verdicts on many trials, for each of which it is asked once. A gang is decided once, and not for each member."""

    def __init__(self) -> None:
        self._ahead: dict[Trial, Verdict] = {}
        self._roll_ups: RollUps = {}

    def verdict(self, trial: Trial, records: Records) -> Verdict:
        if trial not in self._ahead:
            history = History.of(trial, records, self._roll_ups)
            self._ahead.update(zip((member.trial for member in history.members), history.verdicts(), strict=True))
        return self._ahead.pop(trial)


def is_named(trial: Trial, name: str) -> bool:
    return _ends_with(trial.id, name) or ("@" in name and _ends_with(f"{trial.id}@{trial.owner}", name))


def _ends_with(text: str, suffix: str) -> bool:
    """A number is never split: job 23 is not job 123."""
    return text.endswith(suffix) and not (suffix[:1].isdecimal() and text.removesuffix(suffix)[-1:].isdecimal())


def resolve(name: str, trials: Iterable[Trial]) -> Trial:
    """The trial whose id is `name` or ends with it. `ID@OWNER` tells owners apart. Of a reused id, the last wins."""
    found = list({(t.id, t.owner): t for t in trials if name and is_named(t, name)}.values())
    bare = name.rpartition("@")[0] or name
    exact = [t for t in found if t.id in (name, bare)]
    whole_segments = [t for t in found if t.id.endswith((f"/{name}", f"/{bare}"))]
    found = exact or whole_segments or found
    if not found:
        raise UnknownTrial(f"unknown trial: {name}")
    if len(found) > 1:
        shared_id = len({t.id for t in found}) < len(found)
        names = sorted(f"{t.id}@{t.owner}" if shared_id else t.id for t in found)
        more = f" and {len(names) - 10} more" if len(names) > 10 else ""
        raise LogwatchError(f"{name} is ambiguous: it may be {', '.join(names[:10])}{more}")
    return found[0]
