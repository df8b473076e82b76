"""Matches the relay's copy of the output, and sends the supervisor the attempt's report as it grows."""

import select
import socket
import time
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from logwatch.matcher.match import Match
from logwatch.model.ending import Ending
from logwatch.model.experiment import Objective, Observation
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.pipeline.reader import BLOCK_BYTES, TAIL_BYTES, LogReader
from logwatch.pipeline.stalls import Stalls
from logwatch.pipeline.tally import Origin, Tally
from logwatch.pipeline.values import extended
from logwatch.policy.policy import Policy
from logwatch.wrapper.activity import TICK, Activity, Clock
from logwatch.wrapper.relay import CHUNK_BYTES, GAP
from logwatch.wrapper.transcript import Interleaver, Tail

RECOUNT_INTERVAL = 60.0
"""Seconds between reports in which only counts have risen. The state folder is often on NFS."""


class Update(Struct, frozen=True):
    report: Report
    log: bytes = b""
    skipped: bool = False
    """The watcher fell so far behind that some output was never matched."""


class Watcher:
    def __init__(
        self,
        policies: tuple[Policy, ...],
        blank: Report,
        origin: Origin,
        nodes: frozenset[str],
        activity: Activity,
        objective: Objective | None = None,
    ) -> None:
        self._policies = policies
        self._report = blank
        self._origin = origin
        self._nodes = nodes
        self._clock = Clock(activity)
        self._reader = LogReader(policies, nodes=nodes)
        self._reader.objective = objective
        self._observation = blank.observation
        self._streams = Interleaver()
        self._tail = Tail(TAIL_BYTES)
        self._tally = Tally(blank.attempt)
        self._stalls = Stalls(blank.attempt)
        self._previewed: list[Match] = []
        """The matches in unfinished lines. They count for good only when their line is fed."""
        self._skipped = False

    def run(self, relay: socket.socket, publish: Callable[[Update], None]) -> None:
        relay.setblocking(False)
        looked_at = published_at = time.monotonic()
        unfinished = previewed = b""
        while True:
            select.select([relay], [], [], TICK)
            try:
                if not self._take(relay):
                    break
            except BlockingIOError:
                caught_up = True
            else:
                caught_up = False
            if time.monotonic() - looked_at < TICK:
                continue
            looked_at = time.monotonic()
            before, unfinished = unfinished, self._streams.unfinished
            if unfinished == before != previewed:
                self._preview(previewed := unfinished)
            now = self._clock.now()
            for finding in self._stalls.due(now) if caught_up else ():
                self._tally.record(finding)
            if self._has_news(recount=looked_at - published_at > RECOUNT_INTERVAL):
                publish(self._update())
                published_at = looked_at
        self._feed(self._streams.unfinished)
        self._previewed = []
        self._tally.add(self._reader.close(final=True), self._origin)
        self._observe()
        publish(self._update(self._reader.ending(bytes(self._tail), self._origin.file)))

    def _take(self, relay: socket.socket) -> bool:
        """Matches up to one block. Returns False at the end, and raises BlockingIOError if no more is waiting."""
        block = bytearray()
        try:
            while len(block) < BLOCK_BYTES:
                if not (message := relay.recv(CHUNK_BYTES + 1)):
                    return False
                if message[0] == GAP:
                    block += self._streams.unfinished + b"\n"
                    self._streams, self._skipped = Interleaver(), True
                else:
                    block += self._streams.add(message[0], message[1:])
            return True
        finally:
            self._feed(bytes(block))

    def _feed(self, text: bytes) -> None:
        if text:
            matches = self._reader.feed(text)
            self._tail.add(text)
            self._tally.add(matches, self._origin)
            self._stalls.see(matches, self._origin, self._clock.now())
            self._previewed = []
            self._observe()

    def _observe(self) -> None:
        if new := self._reader.take_observation():
            self._observation = extended(self._observation, new, self._reader.objective, time.time())

    def _preview(self, unfinished: bytes) -> None:
        fork = LogReader(self._policies, self._reader.state(), self._nodes)
        self._previewed = fork.feed(unfinished + b"\n")
        self._stalls.see(self._previewed, self._origin, self._clock.now())

    def _findings(self) -> tuple[Finding, ...]:
        tally = Tally(self._report.attempt, self._tally.findings)
        tally.add(self._previewed, self._origin)
        return tally.findings

    def _has_news(self, recount: bool) -> bool:
        def gist(findings: tuple[Finding, ...]) -> list[object]:
            return [(found.key, found.count if recount else min(found.count, found.needs)) for found in findings]

        def milestones(observation: Observation | None) -> object:
            return observation if recount else observation and (observation.seen, observation.reached)

        news = gist(self._findings()) != gist(self._report.findings)
        return news or milestones(self._observation) != milestones(self._report.observation)

    def _update(self, *endings: Ending) -> Update:
        findings = self._findings()
        self._report = replace(
            self._report, sequence=self._report.sequence + 1, findings=findings, endings=endings, complete=bool(endings)
        )
        self._report = replace(self._report, observation=self._observation)
        return Update(self._report, self._tail.with_evidence(findings), self._skipped)
