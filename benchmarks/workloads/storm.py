"""Every line matches, and no two are the same."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Row
from benchmarks.followers import Logwatch, SyslogNg, catch_up
from benchmarks.inputs import PLANTED, write_logs


def rows(bench: Bench) -> Iterator[Row]:
    lines = (b"[rank%d]: step %d: %s" % (step % 8, step, PLANTED) for step in range(bench.scaled(2_000_000)))
    logs = write_logs(bench, [b"".join(lines)])
    peer = catch_up(SyslogNg(bench, logs), logs)
    ours = catch_up(Logwatch(bench, logs), logs)
    yield Row(
        f"Storm of {logs.planted:,} matching lines from 8 ranks, `run`",
        ours.speed(logs.size),
        "MB/CPU-s",
        peer.speed(logs.size),
        "syslog-ng",
        at_least=2,
        peak=ours.peak,
        peer_peak=peer.peak,
    )
