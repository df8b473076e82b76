"""What is known of the trial. It is kept in memory and copied to the state folder, whose failure only warns."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from logwatch.decisions.decide import decide
from logwatch.errors import LogwatchError
from logwatch.ledger.files import FileStore
from logwatch.ledger.history import History as StoredHistory
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Limits, Trial
from logwatch.model.verdict import Verdict


class History:
    def __init__(self, store: FileStore, trial: Trial, warn: Callable[[str], None]) -> None:
        self._store = store
        self._trial = trial
        self._warn = warn
        self._warned = False
        self.attempts: dict[int, Attempt] = {}
        self._reports: dict[int, Report] = {}
        self._releases: list[Release] = []
        with self._tolerant():
            self.attempts = {attempt.number: attempt for attempt in store.attempts(trial)}
            self._reports = {report.attempt: report for report in store.reports(trial)}
            self._releases = store.releases(trial)

    def verdict(self, limits: Limits) -> Verdict:
        with self._tolerant():  # `logwatch release` may have been run meanwhile.
            self._releases += [found for found in self._store.releases(self._trial) if found not in self._releases]
            if self.attempts and (self.latest.gang_id or self.latest.failure_limited):
                return StoredHistory.of(self._trial, self._store).verdict()
        return decide(list(self._reports.values()), list(self.attempts.values()), self._releases, limits)

    @property
    def latest(self) -> Attempt:
        return self.attempts[max(self.attempts)]

    def forget(self) -> None:
        self.attempts, self._reports, self._releases = {}, {}, []
        with self._tolerant():
            self._store.forget(self._trial)

    def claim(self) -> int:
        """The number of a new attempt."""
        number = max(self.attempts, default=-1) + 1
        with self._tolerant():
            return self._store.claim(self._trial, number)
        return number

    def log_path(self, attempt: int) -> str:
        return str(self._store.log_path(self._trial, attempt))

    def put_attempt(self, attempt: Attempt) -> None:
        self.attempts[attempt.number] = attempt
        with self._tolerant():
            self._store.put_attempt(attempt)

    def put_report(self, report: Report, log: bytes | None) -> None:
        self._reports[report.attempt] = report
        with self._tolerant():
            if log is not None:
                self._store.put_log(self._trial, report.attempt, log)
            self._store.put_report(report)

    def release(self, keep_excluded: Collection[str]) -> None:
        """Gives the trial a fresh start, but for the exclusions of these nodes."""

        def lifted(report: Report) -> Report:
            rest = [one for one in report.findings if not (one.action == "exclude_node" and one.node in keep_excluded)]
            # An exclusion may rest on how its attempt ended.
            return report if len(rest) == len(report.findings) else replace(report, findings=tuple(rest), endings=())

        reports = tuple(map(lifted, self._reports.values()))
        release = Release(at=time.time(), by="logwatch exec", reports=reports, ended_attempts=tuple(self.attempts))
        self._releases.append(release)
        with self._tolerant():
            self._store.put_release(self._trial, release)

    def age_out(self, retention: float) -> None:
        with self._tolerant():
            self._store.age_out(retention, time.time())

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except (OSError, LogwatchError) as error:
            if not self._warned:
                self._warned = True
                self._warn(f"carrying on without a full record of this trial in the state folder: {error}")
