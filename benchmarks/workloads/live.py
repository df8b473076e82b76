"""Many files that grow line by line. CPU counts from the first line until the last has been found."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks.bench import Bench, BenchmarkError, Row
from benchmarks.followers import Follower, Logwatch, SyslogNg
from benchmarks.inputs import PLANTED, Logs, sample_lines, write_logs

SECONDS = 15


def write_steadily(logs: Logs, lines: list[bytes], rate: int) -> None:
    """One write per line, to each file in turn."""
    descriptors = [os.open(path, os.O_WRONLY | os.O_APPEND) for path in logs.files]
    started = time.monotonic()
    for number, line in enumerate(lines):
        if (early := started + number / rate - time.monotonic()) > 0.001:
            time.sleep(early)
        os.write(descriptors[number % len(descriptors)], line)
    late = time.monotonic() - started - len(lines) / rate
    for descriptor in descriptors:
        os.close(descriptor)
    if late > 1:
        raise BenchmarkError(f"the writer could not keep up {rate} lines/s")


def rows(bench: Bench) -> Iterator[Row]:
    files, rate = bench.scaled(1000), bench.scaled(20_000)
    lines = sample_lines(bench, rate * (2 if bench.quick else SECONDS))
    lines[-files::10] = [PLANTED] * len(lines[-files::10])
    lines[-1] = PLANTED

    def cost(follower: Callable[[Bench, Logs], Follower]) -> tuple[float, int]:
        logs = write_logs(bench, [b""] * files)
        with follower(bench, logs) as tool:
            tool.await_following(logs)
            before = tool.process.usage()
            write_steadily(logs, lines, rate)
            tool.await_found(replace(logs, planted=lines.count(PLANTED)))
            after = tool.process.usage()
        return (after.cpu - before.cpu) / len(lines) * 1e6, after.peak

    (theirs, peer_peak), (ours, peak) = cost(SyslogNg), cost(Logwatch)
    work = f"{files:,} live files, {rate:,} lines/s"
    yield Row(work, ours, "CPU µs/line", theirs, "syslog-ng", at_most=0.5, peak=peak, peer_peak=peer_peak)
