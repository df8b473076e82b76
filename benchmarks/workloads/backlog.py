"""Logs that are already there, through `scan` and `run`, beside ripgrep. Start-up counts."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.bench import MB, Bench, Row
from benchmarks.followers import Logwatch, catch_up
from benchmarks.inputs import Logs, large_files, real_files
from benchmarks.measure import Usage
from benchmarks.tools import FIFTY, PACK, median_of, ripgrep, scan


def rows(bench: Bench) -> Iterator[Row]:
    def run(logs: Logs, layers: Sequence[str]) -> Usage:
        return catch_up(Logwatch(bench, logs, layers), logs)

    peak = 0
    for logs in (large_files(bench), many := real_files(bench)):
        peer = median_of(bench, partial(ripgrep, logs))
        for command in (scan, run):
            for policies, layers in (("50 policies", FIFTY), ("the pack", PACK)):
                ours = median_of(bench, partial(command, logs, layers))
                peak = max(peak, ours.peak)
                yield Row(
                    f"Backlog, {logs.size / MB:,.0f} MB in {len(logs.files):,} files, `{command.__name__}`, {policies}",
                    ours.speed(logs.size),
                    "MB/CPU-s",
                    peer.speed(logs.size),
                    "ripgrep, 50 patterns",
                    at_least=2,
                    peak=ours.peak,
                    peer_peak=peer.peak,
                )
    yield Row("Backlog, most memory in any of these", peak / MB, "MB", at_most=100)
    shutil.rmtree(many.folder)
