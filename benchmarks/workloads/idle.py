"""Many files in which nothing happens. Afterwards each tool must still find lines planted in them."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks.bench import MB, Bench, Row
from benchmarks.followers import Follower, Logwatch, Mtail, SyslogNg
from benchmarks.inputs import PLANTED, Logs, append, sample_lines, write_logs

SETTLE_SECONDS = 3
SECONDS = 30


def rows(bench: Bench) -> Iterator[Row]:
    first_lines = sample_lines(bench, bench.scaled(10_000))

    def cost(follower: Callable[[Bench, Logs], Follower], seconds: int) -> tuple[float, int]:
        """Per cent of a core, and peak memory."""
        logs = write_logs(bench, first_lines)
        with follower(bench, logs) as tool:
            tool.await_following(logs)
            time.sleep(bench.scaled(SETTLE_SECONDS))
            before = tool.process.usage()
            time.sleep(bench.scaled(seconds))
            after = tool.process.usage()
            for path in (woken := logs.files[::100]):
                append(path, PLANTED)
            tool.await_found(replace(logs, planted=len(woken)))
        return 100 * (after.cpu - before.cpu) / (after.wall - before.wall), after.peak

    # The peers do the same every second, while logwatch has rarer sweeps that must fall within the span.
    syslog_ng, syslog_ng_peak = cost(SyslogNg, SECONDS // 3)
    _, mtail_peak = cost(Mtail, SECONDS // 3)
    share, peak = cost(Logwatch, SECONDS)
    work = f"{len(first_lines):,} idle files"
    yield Row(f"{work}, CPU", share, "% of a core", syslog_ng, "syslog-ng", at_most=0.5, peer_peak=syslog_ng_peak)
    yield Row(f"{work}, memory", peak / MB, "MB", mtail_peak / MB, "mtail", at_most=0.5)
