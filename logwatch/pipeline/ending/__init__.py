"""Derives a log's ending from its tail."""

import re
from zlib import crc32

from logwatch.matcher.matcher import Matcher
from logwatch.model.ending import After, Ending, Error
from logwatch.pipeline.ending.cause import choose, is_fallout, last_errors
from logwatch.pipeline.ending.errors import Candidate, Errors
from logwatch.pipeline.ending.exits import Exit, find_exits, run_start, summarize
from logwatch.pipeline.ending.hosts import find_hosts
from logwatch.pipeline.ending.progress import is_progress, last_progress
from logwatch.pipeline.ending.tail import Tail

MARKERS: tuple[bytes, ...] = (
    b"Traceback (most recent call last)",
    b"Root Cause (first observed failure)",
    b"SignalException",
    b"srun: error: ",
    b" CANCELLED AT ",
    b"exited on signal",
    b"exited with non-zero status",
    b"exits with return code",
    b"terminate called ",
    b"Segmentation fault",
)
"""Rare literals which tell that an ending is worth reading, though no policy matched."""

NEAR_BYTES = 128 << 10
"""The rest of the tail is read only if this much shows a failure and no culprit, or no progress."""
ERROR_CHARS = 300

# What differs between two runs that fail alike: addresses, times, ids, and which process it struck.
_INCIDENTAL = re.compile(
    r"(?i)0x[0-9a-f]+|\b[0-9a-f-]{12,}\b|\d+(?:[-:./T_]\d+)+|\d{3,}|/tmp/\S+|"
    r"\b(?:rank|process|worker|gpu|cuda|device|pid|task)[ :=]*\d+"
)


def read_ending(
    text: bytes, first_line: int, matcher: Matcher, file: str, position: int, nodes: frozenset[str]
) -> Ending:
    """`text` is the log's last whole lines, unwrapped but with their prefixes, and starts at `first_line`."""
    if cut := text.rfind(b"\n", 0, max(0, len(text) - NEAR_BYTES)) + 1:
        near = _read(Tail(text[cut:], first_line + text.count(b"\n", 0, cut), nodes), matcher, file, position)
        explained = near.error.kind is None if near.error else near.outcome != "failed"
        if explained and max(near.progress) >= 0:
            return near
    return _read(Tail(text, first_line, nodes), matcher, file, position)


def _read(tail: Tail, matcher: Matcher, file: str, position: int) -> Ending:
    matches = matcher.search(tail.block, 0, tail.nodes).matches
    exits = find_exits(tail)
    errors = Errors(tail, matcher, matches, {found.index for found in exits})
    candidates = last_errors(tail, errors, 0)
    start = run_start(tail, exits, next((one.index for one in candidates if not is_fallout(one)), -1))
    exits = [found for found in exits if found.index >= start]
    candidates = [candidate for candidate in candidates if candidate.index >= start]
    chosen = choose(tail, candidates, exits)
    error = _describe(tail, *chosen, exits if len(candidates) == 1 else []) if chosen else None
    outcome, signal = summarize(exits, culprit=bool(chosen and not is_fallout(chosen[0])))
    return Ending(
        file=file,
        position=position,
        outcome=outcome,
        signal=signal,
        error=error,
        signature=_signature(error.text if error else _last_words(tail, exits)),
        progress=last_progress(tail),
        hosts=find_hosts(tail, exits, matches),
    )


def _describe(tail: Tail, candidate: Candidate, after: After, exits: list[Exit]) -> Error:
    """`exits` are those that this error alone can account for."""
    line = tail[candidate.index]
    failed = {found.host for found in exits if found.host and found.event != "peer" and found.signal != 15}
    return Error(
        line=tail.number(candidate.index),
        text=line.text.strip()[:ERROR_CHARS],
        policies=tuple(dict.fromkeys(policy.label for policy in candidate.policies)),
        kind=candidate.kind,
        rank=line.task if line.rank is None else line.rank,
        node=line.node or (failed.pop() if len(failed) == 1 and "localhost" not in failed else None),
        after=after,
    )


def _last_words(tail: Tail, exits: list[Exit]) -> str:
    """With no error to go by: the last line, unless it is a launcher's or only tells progress."""
    lines = () if exits else (tail[index].text for index in range(len(tail) - 1, max(-1, len(tail) - 50), -1))
    text = next(filter(str.strip, lines), "")
    return "" if is_progress(text) else text


def _signature(text: str) -> str:
    return f"{crc32(_INCIDENTAL.sub('', text).encode()):x}" if text else ""
