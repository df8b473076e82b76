"""Questions to a SQLite ledger with a million findings. This is wall time: a person is waiting."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from benchmarks.bench import Bench, Row, expect
from benchmarks.followers import Logwatch
from benchmarks.inputs import PLANTED, write_logs
from benchmarks.tools import EXCLUDING, command
from logwatch.engine.judge import Judge
from logwatch.ledger.local import LocalLedger
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial

FINDINGS = 40
"""Of each trial. The first excludes its node."""
_TEXT = PLANTED.decode().strip()


def _report(number: int, node: str) -> Report:
    trial = Trial(f"s{number // 100}/t{number}", str(1000 + number % 50))
    findings = (
        Finding(
            policy=f"p{place + 1:02}",
            action=None if place else "exclude_node",
            node=node,
            node_source="path",
            file=f"/runs/{trial.id}/{node}.log",
            line=100 * place + 1,
            text=_TEXT,
        )
        for place in range(FINDINGS)
    )
    return Report(trial=trial, attempt=0, reader=f"{node}/0", findings=tuple(findings), complete=True)


def fill(state: Path, trials: int, nodes: int) -> None:
    """Through the daemon's own store and judge, which saves reading the logs. The labels come last."""
    ledger = LocalLedger(str(state))
    with closing(ledger.database):
        for first in range(0, trials, 500):
            reports = [_report(number, f"n{number % nodes}") for number in range(first, min(first + 500, trials))]
            with ledger.database.transaction():
                ledger.touch((report.trial for report in reports), time.time())
                ledger.put_attempts(Attempt(report.trial, 0, "failed", 1, nodes=(report.node,)) for report in reports)
                for report in reports:
                    ledger.put_report(replace(report, findings=report.findings[:1]))
                    Judge(ledger).judge(report.trial, time.time())
                    ledger.put_report(replace(report, sequence=1))


def rows(bench: Bench) -> Iterator[Row]:
    trials, nodes = bench.scaled(1_000_000 // FINDINGS), bench.scaled(2000)
    size = f"{trials * FINDINGS:,} findings"
    logs = write_logs(bench, [PLANTED])

    def ask(args: list[object], word: str, times: int) -> Row:
        usage, output = command(*args, "--state", daemon.state)
        expect(f"how often `{args[0]}` prints {word!r}", output.count(word.encode()), times)
        return Row(f"`{args[0]}`, {size}", usage.wall, "s", peak=usage.peak)

    def fetch(path: str) -> tuple[Row, str]:
        started = time.monotonic()
        body = daemon.get(path, (daemon.state / "token").read_text().strip()) or "{}"
        return Row(f"`GET {path.partition('?')[0]}`, {size}", 1000 * (time.monotonic() - started), "ms"), body

    with Logwatch(bench, logs, EXCLUDING) as daemon:
        daemon.await_found(logs)
        fill(daemon.state, trials, nodes)
        yield ask(["status"], f"p{FINDINGS}", trials)
        yield ask(["nodes"], "suspect", nodes + 1)
        yield ask(["explain", "s0/t7"], "decided exclude_node n7", 1)
        yield ask(["verdict", logs.files[0]], "retry, and exclude", 1)
        for path in ("/api/v1/trials", "/api/v1/nodes", "/api/v1/decisions"):
            row, body = fetch(path)
            expect(f"the items of {path}", len(json.loads(body).get("items", ())), 100)
            yield row
        for path, words in (("/api/v1/explanation?trial=s0/t7", '"exclude_nodes":["n7"]'), ("/", f"t{trials - 1}")):
            row, body = fetch(path)
            expect(f"{path} holds {words}", words in body, True)
            yield row
