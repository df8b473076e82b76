"""Reads one finished log from start to end."""

import importlib
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from io import BytesIO

from msgspec import Struct

from logwatch.model.ending import Ending
from logwatch.model.finding import Finding
from logwatch.pipeline.reader import BLOCK_BYTES, TAIL_BYTES, LogReader
from logwatch.pipeline.tally import Origin, Tally
from logwatch.policy.policy import Policy
from logwatch.scan.logs import STDIN, Log
from logwatch.tailer.opening import open_regular

# Read as text, any of these would pass for a clean log.
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY)|(?P<lzma>\xfd7zXZ)|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<zip>PK\x03\x04)"
)


class Task(Struct, frozen=True, gc=False):
    log: Log
    origin: Origin
    policies: tuple[Policy, ...]
    nodes: frozenset[str]
    failed: bool
    """The attempt is known to have failed, so even a log with no trouble in it has an ending to tell."""


class Reading(Struct, frozen=True, gc=False, omit_defaults=True):
    findings: tuple[Finding, ...] = ()
    ending: Ending | None = None
    problem: str | None = None
    unread: bool = False
    """The problem came before the first byte."""


class _Unreadable(Exception):
    pass


def read_log(task: Task, advance: Callable[[int], object]) -> Reading:
    """`advance` is told of the stored bytes as they are read."""
    reader = LogReader(task.policies, nodes=task.nodes)
    tally = None  # Most logs never need one.
    tail: deque[bytes] = deque()
    kept = 0
    problem = None
    try:
        for block in _blocks(task.log, advance):
            if matches := reader.feed(block):
                (tally := tally or Tally(task.log.attempt)).add(matches, task.origin)
            tail.append(block)
            kept += len(block)
            while kept - len(tail[0]) >= TAIL_BYTES:
                kept -= len(tail.popleft())
    except _Unreadable as error:
        if not reader.position:
            return Reading(problem=str(error), unread=True)
        problem = f"{error}; only its first {reader.position:,} bytes were read"
    if matches := reader.close(final=True):
        (tally := tally or Tally(task.log.attempt)).add(matches, task.origin)
    # Where a damaged file breaks off is not where the program stopped.
    judged = (reader.troubled or task.failed) and not problem
    ending = reader.ending(b"".join(tail)[-TAIL_BYTES:], task.origin.file) if judged else None
    if reader.timeouts and not problem:
        problem = f"a pattern ran out of time {reader.timeouts:,} times, so a match may be missing"
    return Reading(tally.findings if tally else (), ending, problem)


def _open(log: Log) -> int:
    if log.read_as is not None:
        return open_regular(log.path, log.read_as)
    return os.dup(0) if log.path == STDIN else os.open(log.path, os.O_RDONLY)


def _blocks(log: Log, advance: Callable[[int], object]) -> Iterator[bytes]:
    try:
        descriptor = _open(log)
        try:
            block = os.read(descriptor, BLOCK_BYTES)
            if (packed := _PACKED.match(block)) or log.path.endswith(".gz"):
                yield from _unpacked(_Stored(block, descriptor, advance), (packed and packed.lastgroup) or "gzip")
                return
            while block:
                advance(len(block))
                yield block
                block = os.read(descriptor, BLOCK_BYTES)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise _Unreadable(error.strerror) from None


class _Stored:
    """A packed file whose first block has been read already. It may be a pipe."""

    def __init__(self, first: bytes, descriptor: int, advance: Callable[[int], object]) -> None:
        self._first, self._descriptor, self._advance = BytesIO(first), descriptor, advance

    def read(self, size: int) -> bytes:
        data = self._first.read(size)
        data += os.read(self._descriptor, size - len(data)) if len(data) < size else b""
        self._advance(len(data))
        return data


def _unpacked(file: _Stored, packing: str) -> Iterator[bytes]:
    import zlib
    from lzma import LZMAError

    if packing in ("zstd", "zip"):
        raise _Unreadable(f"a {packing} file, which scan does not unpack")
    try:
        with importlib.import_module(packing).open(file) as stream:
            while block := stream.read1(BLOCK_BYTES):  # `read` would drop what it had gathered before a fault.
                yield block
    except (OSError, EOFError, zlib.error, LZMAError) as error:
        raise _Unreadable(f"damaged {packing} data ({error})") from None
