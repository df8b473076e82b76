"""Which hosts a log names as its own, and which rank or task ran on each."""

from collections.abc import Iterable, Iterator
from itertools import islice

from logwatch.lines.prefixes import named_host
from logwatch.matcher.match import Match
from logwatch.model.ending import Hosts
from logwatch.pipeline.ending.exits import Exit
from logwatch.pipeline.ending.tail import Tail

MAX_TIES = 16
_SAMPLE_LINES = 64
_MAX_TASKS = 16384


def find_hosts(tail: Tail, exits: list[Exit], matches: Iterable[Match]) -> Hosts:
    faults = [match for match in matches if match.policy.action == "exclude_node"]
    ties: list[tuple[str | None, int | None, int | None]] = []
    for found in exits:
        ties.append((found.host, found.rank, tail[found.index].task if found.event in ("root", "peer") else None))
    tasks = ((found.host, None, task) for found in exits for task in _expand(found.tasks))
    ties += islice(tasks, _MAX_TASKS)
    sample = range(max(0, len(tail) - (_SAMPLE_LINES if faults else 4)), len(tail))
    for index in (*tail.find([" NCCL "] if faults else []), *sample):
        line = tail[index]
        ties.append((line.node or named_host(line.text.encode()), line.rank, line.task))
    named = [(host, rank, task) for host, rank, task in ties if host and host.partition(".")[0] != "localhost"]
    names = {host for host, _, _ in named}
    names -= {name for name in names if "." in name and name.partition(".")[0] in names}
    return Hosts(
        count=len(names),
        only=min(names) if len(names) == 1 else None,
        ranks=_bounded([(rank, host) for host, rank, _ in named], {match.rank for match in faults}),
        tasks=_bounded([(task, host) for host, _, task in named], {match.task for match in faults}),
    )


def _bounded(ties: list[tuple[int | None, str]], wanted: set[int | None]) -> dict[int, str]:
    """Leaves out a number that is tied to two hosts, as local ranks are."""
    hosts: dict[int, dict[str, str]] = {}
    for number, host in ties:
        if number is not None:
            hosts.setdefault(number, {}).setdefault(host.partition(".")[0], host)
    numbers = sorted((number for number in hosts if len(hosts[number]) == 1), key=lambda number: number not in wanted)
    return {number: min(hosts[number].values()) for number in numbers[:MAX_TIES]}


def _expand(tasks: str) -> Iterator[int]:
    for span in tasks.split(","):
        if ends := [int(end) for end in span.split("-") if 0 < len(end) < 10]:
            yield from range(ends[0], ends[-1] + 1)
