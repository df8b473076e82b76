"""What `exec` adds between a command and whoever reads its output, beside `| cat`. The built-in pack is in force."""

import statistics
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.bench import MB, Bench, Row, expect
from benchmarks.inputs import sample, write_logs
from benchmarks.measure import Process, Usage
from benchmarks.tools import logwatch, program

_TICKER = """import time
for _ in range({}):
    time.sleep(0.005)
    print(time.monotonic(), flush=True)
"""


def _relay(argv: Sequence[object], text: bytes) -> Usage:
    process, checksum = Process(argv, piped=True), 0
    assert process.popen.stdout
    for block in iter(partial(process.popen.stdout.read, 1 << 16), b""):
        checksum = zlib.crc32(block, checksum)
    expect(f"the checksum of what {process.name} passed on", checksum, zlib.crc32(text))
    return process.wait()


def _delay(argv: Sequence[object], lines: int) -> float:
    process = Process(argv, piped=True)
    assert process.popen.stdout
    delays = [time.monotonic() - float(line) for line in process.popen.stdout]
    process.wait()
    expect(f"the lines that {process.name} passed on", len(delays), lines)
    return 1000 * statistics.median(delays)


def rows(bench: Bench) -> Iterator[Row]:
    ours = [program("logwatch"), "exec", "--state", state := bench.folder(), "--"]
    theirs = [program("sh"), "-c", '"$@" | cat', "sh"]
    # Less than `exec` lets its matching fall behind, so that none of it is skipped.
    logs = write_logs(bench, [text := sample(bench, bench.scaled(250 * MB))])
    wrapped, piped = (_relay([*relay, "cat", logs.files[0]], text) for relay in (ours, theirs))
    logs.check("logwatch exec", logwatch("status", "--state", state)[1])
    logs.files[0].unlink()
    work, size = f"`exec -- cat`, {logs.size / MB:,.0f} MB", logs.size
    # Wall time: `exec` may exit before it has reaped its watcher, whose CPU time is then counted nowhere.
    yield Row(work, size / MB / wrapped.wall, "MB/s", size / MB / piped.wall, "`cat`")

    lines = bench.scaled(300)
    late, early = (_delay([*relay, sys.executable, "-c", _TICKER.format(lines)], lines) for relay in (ours, theirs))
    yield Row("`exec`, median delay of a line", late, "ms", early, "`cat`")
