"""Turns a trial's stored history into a verdict, and records each decision the first time that a verdict holds it."""

from collections.abc import Iterable

from logwatch.decisions.faults import faults_in
from logwatch.ledger.history import History, RollUps
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.outbox import Outbox
from logwatch.ledger.store import Store, digest, encoded
from logwatch.model.decision import Decision, decisions_in
from logwatch.model.trial import Trial
from logwatch.model.verdict import Verdict


class Judge:
    def __init__(self, store: Store) -> None:
        self._store, self._outbox = store, Outbox(store.database)
        self.records = True
        """False where the store holds only one daemon's part of a fleet's reports."""

    def judge(self, trial: Trial, now: float) -> tuple[Verdict, list[Decision]]:
        """Returns the verdict and its new decisions."""
        verdicts, new = self.judge_all([trial], now)
        return verdicts[trial], new

    def judge_all(self, trials: Iterable[Trial], now: float) -> tuple[dict[Trial, Verdict], list[Decision]]:
        """Judges the other members of their gangs too, and each gang once, and the rest of a failed experiment."""
        verdicts: dict[Trial, Verdict] = {}
        new, queue = [], list(trials)
        roll_ups: RollUps = {}
        for trial in queue:
            if trial not in verdicts:
                history = History.of(trial, self._store, roll_ups)
                if (experiment := history.experiment) and experiment.failed_by == trial:
                    queue += experiment.remaining
                for member, verdict in zip(history.members, history.verdicts(), strict=True):
                    verdicts[member.trial] = verdict
                    new += self._record(member, verdict, now)
        return verdicts, new

    def release(self, trial: Trial, by: str, now: float) -> None:
        """Of its whole gang."""
        for member in History.of(trial, self._store).members:
            self._store.put_release(member.trial, member.release(by, now))

    def _record(self, history: History, verdict: Verdict, now: float) -> list[Decision]:
        trial, gang, new = history.trial, history.attempts[-1].gang, []
        if gang and (gang.error or verdict.findings or not verdict.retry):
            self._store.show_in_status(trial)
        if history.experiment and not verdict.retry:
            self._store.show_in_status(trial)
        if not self.records:
            return []
        if verdict.findings or history.releases:
            Nodes(self._store).put_faults(trial, faults_in(verdict, history.attempts, history.reports), now)
        if history.attempts[-1].scheduler == "kernel":
            return []
        for decision in decisions_in(verdict, trial, now):
            # The same on every host and after every restart, and new after each release.
            id = digest(f"{trial.key}\0{len(history.releases)}\0{decision.action}\0{decision.node}")
            with self._store.database.transaction():
                if self._store.put_decision(trial, id, decision):
                    new.append(decision)
                    if decision.finding is None or decision.finding.operator:
                        for target in self._store.targets():
                            self._outbox.add(id, target, trial, encoded(decision), now)
        return new
