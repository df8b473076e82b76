"""This reader's report of one attempt, while it is being written."""

from typing import Literal

from msgspec.structs import replace

from logwatch.matcher.match import Match
from logwatch.model.ending import Ending
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt
from logwatch.pipeline.stalls import Stalls
from logwatch.pipeline.tally import MAX_EXCLUDING_ORIGINS, Origin, Tally
from logwatch.pipeline.terms import with_terms
from logwatch.pipeline.values import extended
from logwatch.policy.merge import Settings
from logwatch.tailer.cursor import Log
from logwatch.tailer.file import Progress

MAX_ENDINGS = 256

Change = Literal["news", "more"]
"""News may change a verdict. More of what a report already holds is in no hurry to be stored."""


class _Evidence:
    """What an attempt's logs have shown. Most never show anything, and are spared its memory."""

    def __init__(self, number: int, report: Report | None = None) -> None:
        self.tally, self.stalls = Tally(number, report.findings if report else ()), Stalls(number)
        self.endings: dict[str, Ending] = {ending.file: ending for ending in report.endings} if report else {}
        self.sequence = report.sequence if report else 0
        self.faulted = dict(report.faulted) if report else {}
        self.observation = report.observation if report else None
        self._seen: dict[object, int] = {}

    def add(self, matches: list[Match], origin: Origin) -> Change | None:
        if not self.tally.add(matches, origin):
            return None
        news = False
        for match in matches:
            policy = match.policy
            # Only an exclusion depends on where a line came from.
            key = (policy, match.node or origin.node) if policy.action == "exclude_node" else policy
            seen = self._seen.get(key, 0)
            if seen < policy.count and (seen or len(self._seen) < MAX_EXCLUDING_ORIGINS):
                self._seen[key] = seen + match.count
                news |= seen + match.count >= policy.count
        return "news" if news else "more"

    def make_room(self, ending: Ending) -> bool:
        """In a job with many logs, the one that holds the cause may be read after all those of its victims."""
        if ending.file in self.endings or len(self.endings) < MAX_ENDINGS:
            return True
        least = min(self.endings.values(), key=_worth)
        if better := _worth(ending) > _worth(least):
            del self.endings[least.file]
        return better


def _worth(ending: Ending) -> tuple[bool, ...]:
    error = ending.error
    return () if error is None else (error.kind != "victim", error.after == "nothing", bool(error.policies))


class Draft:
    __slots__ = ("_found", "active", "attempt", "complete", "node", "touched")

    def __init__(self, attempt: Attempt, report: Report | None) -> None:
        self.attempt = attempt
        self._found = _Evidence(attempt.number, report) if report else None
        self.complete = bool(report and report.complete)
        self.active = self.touched = 0.0
        self.node: str | None = None
        """The node of the log that was last written."""

    @property
    def stalls(self) -> Stalls:
        return self._evidence.stalls

    @property
    def faulted(self) -> dict[str, float]:
        return self._evidence.faulted

    @property
    def has_clocks(self) -> bool:
        return bool(self._found and self._found.stalls.clocks)

    @property
    def _evidence(self) -> _Evidence:
        self._found = self._found or _Evidence(self.attempt.number)
        return self._found

    def note(self, log: Log, settings: Settings) -> bool:
        """Learns what a log's path and layers say of an attempt that no scheduler describes. Returns whether it did."""
        attempt, origin = self.attempt, log.origin
        if attempt.scheduler is not None:
            return False
        if origin.node_source == "path" and origin.node and origin.node not in attempt.nodes:
            self.attempt = replace(self.attempt, nodes=(*attempt.nodes, origin.node))
        if (described := with_terms(self.attempt, settings)) != self.attempt:
            self.attempt = described
        return self.attempt is not attempt

    def take(self, visit: Progress, now: float) -> Change | None:
        if not (self._found or visit.matches or visit.ending or visit.observation):
            return None
        origin, evidence = visit.log.origin, self._evidence
        change = evidence.add(visit.matches, origin) if visit.matches else None
        for match in visit.matches:
            if match.policy.action == "exclude_node":
                evidence.faulted[match.policy.label] = self.active or now
        if self.attempt.outcome == "running":
            evidence.stalls.see(visit.matches, origin, now)
        if visit.observation:
            known, objective = evidence.observation, self.attempt.objective
            evidence.observation = extended(known, visit.observation, objective, self.active or now)
            change = change or ("more" if evidence.observation != known else None)
        endings = evidence.endings
        if visit.ending is not None:
            if endings.get(origin.file) != visit.ending and evidence.make_room(visit.ending):
                endings[origin.file] = visit.ending
                return "news"
        elif visit.read and origin.file in endings:
            # The log went on, so that was not how it ends.
            del endings[origin.file]
            return change or "more"
        return change

    def add(self, finding: Finding) -> None:
        self._evidence.tally.record(replace(finding, attempt=self.attempt.number))

    def report(self, reader: str, now: float) -> Report:
        evidence = self._evidence
        # Starting from the clock keeps a reader that lost its disk ahead of the reports that it published before.
        evidence.sequence = evidence.sequence + 1 if evidence.sequence else int(now * 1000)
        return Report(
            trial=self.attempt.trial,
            attempt=self.attempt.number,
            reader=reader,
            sequence=evidence.sequence,
            findings=evidence.tally.findings,
            endings=tuple(evidence.endings.values()),
            complete=self.complete,
            faulted=dict(evidence.faulted),
            observation=evidence.observation,
        )
