"""This reader's report of one attempt, while it is being written."""

from typing import Literal

from msgspec.structs import replace

from logwatch.matcher.match import Match
from logwatch.model.ending import Ending
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Limits
from logwatch.pipeline.stalls import Stalls
from logwatch.pipeline.tally import MAX_EXCLUDING_ORIGINS, Origin, Tally
from logwatch.tailer.cursor import Log
from logwatch.tailer.file import Progress

MAX_ENDINGS = 256


class Draft:
    __slots__ = (
        "_endings",
        "_nodes",
        "_seen",
        "_sequence",
        "_stalls",
        "_tally",
        "active",
        "attempt",
        "complete",
        "faulted",
        "node",
        "touched",
    )  # fmt: skip

    def __init__(self, attempt: Attempt, report: Report | None) -> None:
        self.attempt, self._sequence = attempt, report.sequence if report else 0
        self._tally = Tally(attempt.number, report.findings) if report else None
        self._endings: dict[str, Ending] = {ending.file: ending for ending in report.endings} if report else {}
        self._stalls: Stalls | None = None
        self._seen: dict[object, int] = {}
        self._nodes: dict[str, None] = dict.fromkeys(attempt.nodes)
        self.complete = bool(report and report.complete)
        self.faulted = dict(report.faulted) if report else {}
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
        if origin.node_source == "path" and origin.node and origin.node not in self._nodes:
            self._nodes[origin.node] = None
            self.attempt = replace(self.attempt, nodes=(*attempt.nodes, origin.node))
        if limits != attempt.limits:
            self.attempt = replace(self.attempt, limits=limits)
        return self.attempt is not attempt

    def take(self, visit: Progress, now: float) -> Literal["news", "more"] | None:
        """Returns how the report changed. More of what it already holds is in no hurry to be stored."""
        origin = visit.log.origin
        change = self._tally_up(visit.matches, origin, now) if visit.matches else None
        if visit.ending is not None and (origin.file in self._endings or len(self._endings) < MAX_ENDINGS):
            if self._endings.get(origin.file) != visit.ending:
                self._endings[origin.file], change = visit.ending, "news"
        elif visit.read and origin.file in self._endings:
            # The log went on, so that was not how it ends.
            del self._endings[origin.file]
            change = change or "more"
        return change

    def _tally_up(self, matches: list[Match], origin: Origin, now: float) -> Literal["news", "more"] | None:
        if self.attempt.outcome == "running":
            self.stalls.see(matches, origin, now)
        self._tally = self._tally or Tally(self.attempt.number)
        if not self._tally.add(matches, origin):
            return None
        news = False
        for match in matches:
            policy = match.policy
            if policy.action == "exclude_node":
                self.faulted[policy.label] = self.active or now
            # Only an exclusion depends on where a line came from.
            key = (policy, match.node or origin.node) if policy.action == "exclude_node" else policy
            seen = self._seen.get(key, 0)
            if seen < policy.count and (seen or len(self._seen) < MAX_EXCLUDING_ORIGINS):
                self._seen[key] = seen + match.count
                news |= seen + match.count >= policy.count
        return "news" if news else "more"

    def add(self, finding: Finding) -> None:
        self._tally = self._tally or Tally(self.attempt.number)
        self._tally.record(replace(finding, attempt=self.attempt.number))

    def report(self, reader: str, now: float) -> Report:
        # Starting from the clock keeps a reader that lost its disk ahead of the reports that it published before.
        self._sequence = self._sequence + 1 if self._sequence else int(now * 1000)
        return Report(
            trial=self.attempt.trial,
            attempt=self.attempt.number,
            reader=reader,
            sequence=self._sequence,
            findings=self._tally.findings if self._tally else (),
            endings=tuple(self._endings.values()),
            complete=self.complete,
            faulted=dict(self.faulted),
        )
