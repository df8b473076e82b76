"""Ten times the files, bytes, trials or ledger rows: at most ten times the time, and memory flat in bytes and rows."""

from collections.abc import Iterator

from benchmarks.bench import MB, Bench, BenchmarkError, Row
from benchmarks.followers import Logwatch, catch_up
from benchmarks.inputs import BACKLOG_BYTES, PLANTED, Logs, large_files, sample_lines, write_logs
from benchmarks.measure import Usage
from benchmarks.tools import EXCLUDING, logwatch

FLAT = 1.2


def rows(bench: Bench) -> Iterator[Row]:
    def run(logs: Logs) -> Usage:
        return catch_up(Logwatch(bench, logs), logs)

    def decide_and_ask(count: int) -> tuple[Usage, Usage]:
        """The daemon on `count` trials that each get an exclusion, then `verdict` on one with that ledger."""
        logs = write_logs(bench, [healthy + PLANTED] * count)
        deciding = catch_up(daemon := Logwatch(bench, logs, EXCLUDING), logs)
        asking, found = logwatch("verdict", logs.files[-1], "--state", daemon.state)
        if found != 1:
            raise BenchmarkError(f"logwatch verdict found {found} planted lines, not one")
        return deciding, asking

    def compare(what: str, small: Usage, large: Usage, flat: bool = False) -> Iterator[Row]:
        work = f"Ten times the {what}"
        yield Row(work, large.cpu, "CPU-s", small.cpu, "a tenth", at_most=10, peak=large.peak, peer_peak=small.peak)
        if flat:
            yield Row(f"{work}, memory", large.peak / MB, "MB", small.peak / MB, "a tenth", at_most=FLAT)

    healthy = b"".join(sample_lines(bench, 20))
    tenth = bench.scaled(1000)
    few, many = (run(write_logs(bench, [healthy] * (count - 1) + [PLANTED])) for count in (tenth, 10 * tenth))
    yield from compare(f"files ({10 * tenth:,}), `run`", few, many)

    small, large = large_files(bench, BACKLOG_BYTES // 10), large_files(bench)
    yield from compare(f"bytes ({large.size / MB:,.0f} MB), `run`", run(small), run(large), flat=True)

    (few, small_ledger), (many, large_ledger) = decide_and_ask(tenth), decide_and_ask(10 * tenth)
    yield from compare(f"trials with a decision ({10 * tenth:,}), `run`", few, many)
    yield from compare(f"ledger rows ({10 * tenth:,} trials), `verdict`", small_ledger, large_ledger, flat=True)
