"""This reader's report of one attempt, while it is being written."""

from msgspec.structs import replace

from logwatch.model.ending import Ending
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Limits
from logwatch.pipeline.stalls import Stalls
from logwatch.pipeline.tally import Tally
from logwatch.tailer.cursor import Log
from logwatch.tailer.file import Progress

MAX_ENDINGS = 256


class Draft:
    __slots__ = ("_endings", "_report", "_stalls", "_tally", "active", "attempt", "complete", "node", "touched")

    def __init__(self, attempt: Attempt, report: Report | None) -> None:
        self.attempt, self._report = attempt, report
        self._tally = Tally(attempt.number, report.findings) if report else None
        self._endings: dict[str, Ending] = {ending.file: ending for ending in report.endings} if report else {}
        self._stalls: Stalls | None = None
        self.complete = bool(report and report.complete)
        self.active = self.touched = 0.0
        self.node: str | None = None
        """The node of the log that was last written."""

    @property
    def stalls(self) -> Stalls:
        self._stalls = self._stalls or Stalls(self.attempt.number)
        return self._stalls

    @property
    def has_clocks(self) -> bool:
        return bool(self._stalls and self._stalls.clocks)

    def note(self, log: Log, limits: Limits) -> bool:
        """Learns what a log's path and layers say of an attempt that no scheduler describes. Returns whether it did."""
        attempt, origin = self.attempt, log.origin
        if attempt.scheduler is not None:
            return False
        if origin.node_source == "path" and origin.node and origin.node not in attempt.nodes:
            self.attempt = replace(self.attempt, nodes=(*attempt.nodes, origin.node))
        if limits != attempt.limits:
            self.attempt = replace(self.attempt, limits=limits)
        return self.attempt is not attempt

    def take(self, visit: Progress, now: float) -> bool:
        """Returns whether the report changed."""
        origin, changed = visit.log.origin, False
        if visit.matches:
            self._tally = self._tally or Tally(self.attempt.number)
            changed = self._tally.add(visit.matches, origin)
            self.stalls.see(visit.matches, origin, now)
        if visit.ending is not None and (origin.file in self._endings or len(self._endings) < MAX_ENDINGS):
            changed |= self._endings.get(origin.file) != visit.ending
            self._endings[origin.file] = visit.ending
        elif visit.read and self._endings:
            # The log went on, so that was not how it ends.
            changed |= self._endings.pop(origin.file, None) is not None
        return changed

    def add(self, finding: Finding) -> None:
        self._tally = self._tally or Tally(self.attempt.number)
        self._tally.record(replace(finding, attempt=self.attempt.number))

    def report(self, reader: str, now: float) -> Report:
        # Starting from the clock keeps a reader that lost its disk ahead of the reports that it published before.
        self._report = Report(
            trial=self.attempt.trial,
            attempt=self.attempt.number,
            reader=reader,
            sequence=self._report.sequence + 1 if self._report else int(now * 1000),
            findings=self._tally.findings if self._tally else (),
            endings=tuple(self._endings.values()),
            complete=self.complete,
        )
        return self._report
