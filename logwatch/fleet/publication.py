"""What a reader sends of one trial, and how the shared ledger takes it in. Sending it twice is harmless."""

import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from logwatch.engine.judge import Judge
from logwatch.fleet.requests import Request, Requests
from logwatch.ledger.shared import SharedLedger
from logwatch.ledger.store import Store
from logwatch.model.decision import Decision
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial


class Publication(Struct, frozen=True):
    trial: Trial
    attempts: Sequence[Attempt]
    reports: Sequence[Report]
    releases: Sequence[Release] = ()
    decisions: Sequence[tuple[str, Decision]] = ()
    """These and the releases date from before the reader joined. They keep old decisions from being sent again."""

    @classmethod
    def of(cls, trial: Trial, local: Store, reader: str) -> "Publication":
        own = [report for report in local.reports(trial) if report.reader == reader]
        return cls(trial, local.attempts(trial), own, local.releases(trial), local.decisions_by_id(trial))

    def shifted(self, seconds: float) -> "Publication":
        return replace(
            self,
            attempts=[
                replace(a, started=a.started and a.started + seconds, ended=a.ended and a.ended + seconds)
                for a in self.attempts
            ],
            reports=[replace(r, faulted={key: at + seconds for key, at in r.faulted.items()}) for r in self.reports],
        )


def publish(ledger: SharedLedger, reader: str, publications: Sequence[Publication]) -> list[Decision]:
    """Returns the decisions that no daemon had recorded before."""
    database, judge, decisions = ledger.database, Judge(ledger), []
    with database.transaction():
        skew = _skew(ledger)
        publications = [publication.shifted(skew) for publication in publications]
        struck = [attempt for publication in publications for attempt in _struck(ledger, publication)]
        trials = dict.fromkeys([*(one.trial for one in publications), *(attempt.trial for attempt in struck)])
        ledger.lock(trials, [*struck, *(attempt for one in publications for attempt in one.attempts)])
        ledger.touch(trials, now := time.time() + skew)
        for publication in publications:
            _take(ledger, reader, publication)
        for publication in publications:
            # A first attempt that has only begun can decide nothing, unless a kernel fault was waiting for it.
            if publication.reports or any(a.scheduler or a.number or a.ended for a in publication.attempts):
                decisions += judge.judge(publication.trial, now)[1]
        for attempt in struck:
            ledger.charge(attempt)
            if new := judge.judge(attempt.trial, now)[1]:
                decisions += new
                # Its holders take a copy, and so know of the fault even if a hook's time runs out.
                Requests(ledger).ask(Request(attempt.trial.id, attempt.trial), reader, roll_call=False)
    return decisions


def _skew(ledger: SharedLedger) -> float:
    """How far the database's clock is ahead of this host's. A difference within the round trip is none."""
    before, theirs, after = time.time(), ledger.database.now(), time.time()
    return theirs - min(max(theirs, before), after)


def _struck(ledger: SharedLedger, publication: Publication) -> list[Attempt]:
    """For a node's kernel log, the attempts that its faults may have hit."""
    if not any(attempt.scheduler == "kernel" for attempt in publication.attempts):
        return []
    times = [at for report in publication.reports for at in report.faulted.values()]
    return ledger.attempts_on(publication.attempts[-1].nodes[0], min(times)) if times else []


def _take(ledger: SharedLedger, reader: str, publication: Publication) -> None:
    trial = publication.trial
    ledger.merge_attempts(trial, publication.attempts)
    ledger.put_holder(trial, reader, max((attempt.number for attempt in publication.attempts), default=0))
    for report in publication.reports:
        ledger.put_report(report)
    if publication.releases:
        known = {(release.at, release.by) for release in ledger.releases(trial)}
        for release in publication.releases:
            if (release.at, release.by) not in known:
                ledger.put_release(trial, release)
    for id, decision in publication.decisions:
        ledger.put_decision(trial, id, decision)
