"""Turns one log's bytes into matches. How the bytes are cut, and where reading is resumed, changes no result.

A line may be matched before it is finished: when its writer pauses, or when it outgrows a window. Those matches
are remembered, and taken off what the same line gives later.
"""

import re
from collections import Counter
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace
from stringzilla import count

from logwatch.lines.containers import Fragment
from logwatch.lines.framer import GAP, Framer
from logwatch.matcher.match import Match
from logwatch.matcher.matcher import matcher_for
from logwatch.matcher.rule import CONFIG_ECHO
from logwatch.model.ending import Ending
from logwatch.model.experiment import Objective, Observation
from logwatch.pipeline.ending import MARKERS, read_ending
from logwatch.pipeline.values import observe, observe_unfinished
from logwatch.policy.policy import Policy

BLOCK_BYTES = 256 * 1024
TAIL_BYTES = 1024 * 1024
TROUBLE_BYTES = 128 * 1024

_LINE_END = re.compile(rb"[\r\n]")


class ReaderState(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    position: int = 0
    troubled_until: int = 0
    """The position at which the last match or marker is too far back to matter."""
    early: tuple[str, ...] = ()
    """The policy of each match that an unfinished line has already given."""
    paused: bool = False
    closed: bool = False
    # The rest is the framer's.
    line: int = 1
    offset: int = 0
    partial: bytes = b""
    wrapped: bool = False
    fragments: tuple[Fragment, ...] = ()


_START = ReaderState()


class LogReader:
    __slots__ = (
        "_closed",
        "_early",
        "_framer",
        "_matcher",
        "_observation",
        "_paused",
        "_troubled_until",
        "long_lines",
        "nodes",
        "objective",
        "position",
        "timeouts",
    )

    def __init__(
        self, policies: tuple[Policy, ...], state: ReaderState | None = None, nodes: frozenset[str] = frozenset()
    ) -> None:
        state = state or _START
        self._framer = Framer(state.line, state.offset, state.partial, state.wrapped, state.fragments)
        self._troubled_until = state.troubled_until
        self._early = state.early
        self._paused = state.paused
        self._closed = state.closed
        self.position = state.position
        """Bytes fed, over all rotations."""
        self.nodes = nodes
        self.long_lines = 0
        self.timeouts = 0
        self.objective: Objective | None = None
        self._observation: Observation | None = None
        self.use(policies)

    def use(self, policies: tuple[Policy, ...]) -> None:
        self._matcher = matcher_for(policies, MARKERS)

    def take_observation(self) -> Observation | None:
        """The values of `objective` that have been read since the last call."""
        observation, self._observation = self._observation, None
        return observation

    def state(self) -> ReaderState:
        framer = self._framer
        return ReaderState(
            position=self.position,
            troubled_until=self._troubled_until,
            early=self._early,
            paused=self._paused,
            closed=self._closed,
            line=framer.line,
            offset=framer.offset,
            partial=framer.partial,
            wrapped=framer.wrapped,
            fragments=framer.fragments,
        )

    @property
    def pending(self) -> bool:
        """An unfinished line waits for `pause`."""
        return not self._paused and bool(self._framer.partial or self._framer.fragments)

    @property
    def troubled(self) -> bool:
        """A match or a marker lies near the end of what has been read, so the ending is worth deriving."""
        return self.position < self._troubled_until

    def feed(self, data: bytes) -> list[Match]:
        if not data:
            return []
        if self._closed:
            self._closed, self._framer.line, self._framer.offset = False, 1, 0
        self._paused = False
        if not self._early and len(data) <= BLOCK_BYTES:
            return self._read(data)
        matches = []
        start = 0
        while start < len(data):
            end = start + BLOCK_BYTES
            if self._early and (found := _LINE_END.search(data, start, end)):
                end = found.end()
            matches += self._read(data[start:end])
            start = end
        return matches

    def pause(self) -> list[Match]:
        """The writer has paused: match what there is of the unfinished line."""
        matches = self._look_ahead() if self.pending else []
        if self.objective and self.pending:
            for text, _ in self._framer.unfinished():
                self._note(observe_unfinished(self.objective, text))
        self._paused = True
        return matches

    def close(self, final: bool = False) -> list[Match]:
        """The file has ended. Unless it was the `final` one, a container's fragments go on in the next rotation."""
        framer = self._framer
        matches = self.pause() if final or framer.partial else []
        finished = framer.finish()
        if self.objective and finished:
            self._note(observe(self.objective, finished, self.position))
        if final or not framer.fragments:
            framer.fragments, self._early = (), ()
        elif finished:
            self._early = self._spend(self._search(finished + b"\n", framer.line), self._early)[1]
        self._closed = True
        return matches

    def ending(self, tail: bytes, file: str) -> Ending:
        """How the log ends, given the last bytes that were fed."""
        if TAIL_BYTES <= len(tail) < self.position and (found := _LINE_END.search(tail)):
            tail = tail[found.end() :]
        first_line = max(1, self._framer.line - count(tail, b"\n"))
        framer = Framer(wrapped=self._framer.wrapped)
        text = framer.feed(tail) + b"".join(text + b"\n" for text, _ in framer.unfinished())
        return read_ending(text, first_line, self._matcher, file, self.position, self.nodes)

    def _read(self, data: bytes) -> list[Match]:
        framer = self._framer
        line, partial, fragments = framer.line, framer.partial, framer.fragments
        self.position += len(data)
        text = framer.feed(data)
        matches = self._search(text, line) if text else []
        if self.objective and text:
            self._note(observe(self.objective, text, self.position - len(data) - len(partial)))
        if self._early:
            if partial or fragments != framer.fragments:  # Otherwise this line is another stream's.
                matches, self._early = self._spend(matches, self._early)
            if not (framer.partial or framer.fragments):
                self._early = ()
        if (framer.partial or framer.fragments) and framer.overflows:
            matches += self._look_ahead(GAP)
            self.long_lines += framer.slide(keep=CONFIG_ECHO)
        return matches

    def _note(self, new: Observation | None) -> None:
        if new:
            self._observation = self._observation.then(new) if self._observation else new

    def _search(self, text: bytes, line: int) -> list[Match]:
        found = self._matcher.search(text, line, self.nodes)
        if found.matches or found.marked:
            self._troubled_until = self.position + TROUBLE_BYTES
        self.timeouts += found.timeouts
        return found.matches

    def _look_ahead(self, end: bytes = b"") -> list[Match]:
        lines = self._framer.unfinished()
        matches = [match for text, line in lines for match in self._search(text + end + b"\n", line)]
        matches = self._spend(matches, self._early)[0]
        self._early += tuple(_key(match.policy) for match in matches for _ in range(match.count))
        return matches

    @staticmethod
    def _spend(matches: list[Match], early: tuple[str, ...]) -> tuple[list[Match], tuple[str, ...]]:
        """Cancels matches against those given early. Returns what is left of both."""
        if not (matches and early):
            return matches, early
        credit = Counter(early)
        news = []
        for match in sorted(matches, key=attrgetter("line")):
            key = _key(match.policy)
            known = min(credit[key], match.count)
            credit[key] -= known
            if known < match.count:
                news.append(replace(match, count=match.count - known))
        return news, tuple(credit.elements())


def _key(policy: Policy) -> str:
    """Tells policies apart across a reload and a restart."""
    return policy.name or f"{policy.action} {policy.when} {policy.unless} {policy.pattern}"
