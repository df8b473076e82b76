"""What launchers put in front of a line, and the rank and node that it gives."""

import re
from functools import lru_cache

from msgspec import Struct

from logwatch.lines.hosts import looks_like_host, named_host, signature_length

__all__ = ["Prefix", "named_host", "origin_length", "split_prefix"]


class Prefix(Struct, frozen=True):
    rank: int | None = None
    task: int | None = None
    """The `srun --label` number."""
    node: str | None = None


_NO_PREFIX = Prefix()

# Launchers that add no space of their own are often quoted with one. More than one is the program's indentation.
_LONE_SPACE = rb"(?: (?! ))?"
_KINDS = {
    "task": rb" {0,6}(\d{1,7}):(?: |$)",
    "rank": rb"\[rank(\d{1,7})\]: ?",
    "determined_rank": rb"\[rank=(\d{1,7})\] ?",
    "local_rank": rb"\[default(\d{1,4})\]:" + _LONE_SPACE,
    "mpi_rank": rb"\[[\w@.-]{1,99},(\d{1,7})\]<std(?:out|err)>:" + _LONE_SPACE,
    "determined_level": rb"(\|\|)(?: (?:(?:TRACE|DEBUG|INFO|WARNING|ERROR|CRITICAL): )?|$)",
    "host": rb"([A-Za-z0-9][\w.-]{0,252}+):(?: |$)",
}
_ONE = re.compile(b"|".join(_KINDS.values()))
_NAMES = tuple(_KINDS)
# The time and container of `det trial logs` differ from line to line, so they stay out of the cache's key.
_DETERMINED = rb"\[(?:\d{4}-[\dT:.+Z -]{14,32}|UNKNOWN TIME)\] [\w -]{0,13}?(?=(?:\[rank=\d+\] )?\|\|)"
_STACK = re.compile(b"(" + _DETERMINED + b")?((?:" + re.sub(rb"\((?!\?)", b"(?:", _ONE.pattern) + b"){1,8})")


def split_prefix(line: bytes, nodes: frozenset[str] = frozenset()) -> tuple[Prefix, bytes]:
    """What the prefixes tell, and the text that the program printed. `nodes` are names known to be hosts."""
    found = _STACK.match(line)
    if found is None:
        return _NO_PREFIX, line
    start = found.start(2)
    prefix, length = _parse(found[2], start > 0, nodes)
    return prefix, line[start + length :]


def origin_length(line: bytes, text: bytes) -> int:
    """How many bytes tell where a line comes from, given its `text`.

    Lines that begin with the same so many, and otherwise differ only in digits, have one prefix and name one host.
    """
    found = _STACK.match(line)
    return max(found.end() if found else 0, len(line) - len(text) + signature_length(text))


@lru_cache(maxsize=8192)
def _parse(stack: bytes, determined: bool, nodes: frozenset[str]) -> tuple[Prefix, int]:
    """Takes prefixes off `stack` up to the first that only looks like one. Returns how many bytes they cover."""
    values: dict[str, str] = {}
    length = 0
    for found in _ONE.finditer(stack):
        group = found.lastindex or 0
        kind, value = _NAMES[group - 1], found[group].decode()
        if kind in ("task", "host") and (kind in values or values.keys() & {"rank", "local_rank"}):
            break  # srun and pdsh wrap the process that prints a rank, never the other way round.
        if kind == "determined_level" and (not determined or kind in values):
            break
        if kind == "host":
            if (short := value.partition(".")[0]) in nodes and value not in nodes and looks_like_host(value):
                value = short
            elif value not in nodes and not looks_like_host(value):
                break
        values.setdefault(kind, value)
        length = found.end()
    rank = next(
        (values[kind] for kind in ("rank", "determined_rank", "mpi_rank", "local_rank") if kind in values), None
    )
    task = values.get("task")
    return Prefix(int(rank) if rank else None, int(task) if task else None, values.get("host")), length
