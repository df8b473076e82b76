"""From a write to its visible result: logwatch's line on stdout, which follows the commit, and mtail's counter."""

import os
import random
import select
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench import Bench, BenchmarkError, Row, wait_for
from benchmarks.followers import Logwatch, Mtail
from benchmarks.inputs import PLANTED, append, large_files, write_logs
from benchmarks.tools import EXCLUDING

MAX_ROUNDS = 20


def milliseconds(path: Path, await_result: Callable[[Path], None], pause: float) -> float:
    time.sleep(random.uniform(0, pause))  # So that writes fall anywhere in a polling period.
    started = time.monotonic()
    append(path, PLANTED)
    await_result(path)
    return (time.monotonic() - started) * 1000


def decision_of(daemon: Logwatch) -> Callable[[Path], None]:
    def await_decision(path: Path) -> None:
        assert daemon.process.popen.stdout
        descriptor, output = daemon.process.popen.stdout.fileno(), b""
        while bytes(path) not in output:
            if not select.select([descriptor], [], [], 30)[0] or not (more := os.read(descriptor, 1 << 20)):
                raise BenchmarkError(f"logwatch printed no decision for {path}")
            output += more

    return await_decision


def idle_mtail(bench: Bench, count: int) -> list[float]:
    logs = write_logs(bench, [b""] * count)
    with Mtail(bench, logs) as mtail:

        def await_count(path: Path) -> None:
            wait_for("mtail to count a line", lambda: mtail.found() > logs.files.index(path), interval=0.002)

        mtail.await_following(logs)
        return [milliseconds(path, await_count, 0.25) for path in logs.files]


def idle_logwatch(bench: Bench, count: int) -> list[float]:
    logs = write_logs(bench, [b""] * count)
    with Logwatch(bench, logs, EXCLUDING, piped=True) as daemon:
        daemon.await_following(logs)
        return [milliseconds(path, decision_of(daemon), 0.25) for path in logs.files]


def beside_a_backlog(bench: Bench, count: int) -> list[float]:
    """Only writes made while a backlog is unread count. One is soon read, so this takes several daemons."""
    backlog = large_files(bench)
    samples: list[float] = []
    for _ in range(MAX_ROUNDS):
        logs = write_logs(bench, [b""] * count)
        with Logwatch(bench, logs, EXCLUDING, piped=True) as daemon:
            daemon.await_following(logs)
            for path in backlog.files:
                os.link(path, logs.folder / f"backlog-{path.name}")
            wait_for("logwatch to start on the backlog", daemon.read_bytes, interval=0.002)
            for path in logs.files:
                if daemon.read_bytes() >= backlog.size:
                    break
                samples.append(milliseconds(path, decision_of(daemon), 0.005))
        if len(samples) >= count:
            break
    if len(samples) < 2:
        raise BenchmarkError("the backlog was read before any write could be timed")
    return samples


def rows(bench: Bench) -> Iterator[Row]:
    random.seed(0)
    count = 5 if bench.quick else 50
    theirs, ours = statistics.median(idle_mtail(bench, count)), statistics.median(idle_logwatch(bench, count))
    yield Row(f"Write to committed decision, median of {count}", ours, "ms", theirs, "mtail", at_most=0.25)
    busy = beside_a_backlog(bench, bench.scaled(200))
    p99 = statistics.quantiles(busy, n=100, method="inclusive")[-1]
    yield Row(f"The same beside a backlog, p99 of {len(busy)}", p99, "ms", at_most=100)
