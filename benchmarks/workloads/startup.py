"""One answer about one small log, with the built-in pack. This is wall time: a person or a hook is waiting."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.bench import MB, Bench, Row
from benchmarks.followers import Logwatch, catch_up
from benchmarks.inputs import append, sample, write_logs
from benchmarks.measure import Usage
from benchmarks.tools import PACK, logwatch, median_of, scan


def rows(bench: Bench) -> Iterator[Row]:
    text = sample(bench, MB)
    whole = write_logs(bench, [text])

    def verdict() -> Usage:
        """The daemon has stopped, and all but the first line is still to be read."""
        logs = write_logs(bench, [b"starting\n"])
        catch_up(daemon := Logwatch(bench, logs, PACK), logs)
        append(logs.files[0], text)
        usage, found = logwatch("verdict", logs.files[0], "--state", daemon.state, "--exit-code", 1)
        replace(logs, planted=whole.planted).check("logwatch verdict", found)
        return usage

    usage = median_of(bench, lambda: scan(whole, PACK))
    yield Row("`scan` on a 1 MB log", usage.wall, "s", at_most=0.5, peak=usage.peak)
    usage = median_of(bench, verdict)
    yield Row("`verdict` on a 1 MB log", usage.wall, "s", at_most=0.5, peak=usage.peak)
