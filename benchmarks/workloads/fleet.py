"""A fleet on a real PostgreSQL behind PgBouncer, all on this machine.

A simulated node has a connection of its own, on which it runs the daemon's code for reporting in and polling at the
daemon's intervals. A faulty one publishes from a thread of its own. None reads a log.
"""

import asyncio
import random
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import count
from multiprocessing import get_context
from typing import Any

import psutil

from benchmarks.bench import Bench, BenchmarkError, Row
from logwatch.config.schema import FleetConfig
from logwatch.fleet.link import Link
from logwatch.fleet.member import HEARTBEAT_SECONDS
from logwatch.fleet.publication import Publication, publish
from logwatch.fleet.questions import Questions
from logwatch.fleet.requests import Requests
from logwatch.ledger.postgres import Postgres
from logwatch.ledger.shared import SharedLedger
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial
from tests.integration.postgres.servers import Server

TRIAL_NODES = 8
POLLERS = 2
QUIET_SECONDS = 5
TEXT = "RuntimeError: CUDA error: uncorrectable ECC error encountered"


def rows(bench: Bench) -> Iterator[Row]:
    with Server() as server, server.bouncer(pool_size=8) as port:
        yield from _storm(server, port, bench.scaled(1000), bench.scaled(150))
        yield _verdicts(server, port, bench.scaled(1_000_000))


def _publication(name: str, node: str, labels: int = 0, fault: bool = False) -> Publication:
    trial, file = Trial(f"sweep/{name}", "1000"), f"/runs/sweep/{name}/{node}.log"
    found = partial(Finding, node=node, node_source="path", file=file, line=812, text=TEXT)
    findings = [found(policy="ECC Error", action="exclude_node")] * fault
    findings += [found(policy=f"Label {number}") for number in range(labels)]
    faulted = {"ECC Error": time.time()} if fault else {}
    report = Report(trial=trial, attempt=0, reader=f"{node}/0", findings=tuple(findings), faulted=faulted)
    return Publication(trial, [Attempt(trial, nodes=(node,))], [report] if findings else [])


def _join(url: str, number: int) -> SharedLedger:
    ledger, node = SharedLedger(Postgres(url)), f"n{number}"
    ledger.report_in(f"{node}/0", node)
    publish(ledger, f"{node}/0", [_publication(f"t{number // TRIAL_NODES}", node)])
    return ledger


def _poll(url: str, numbers: range, ready: Any, stop: Any, polls: Any) -> None:
    """The nodes take turns, evenly spread over the interval."""
    nodes, interval = [(f"n{number}", _join(url, number)) for number in numbers], FleetConfig().poll
    ready.wait()
    due = time.monotonic()
    for turn in count():
        for place, (node, ledger) in enumerate(nodes):
            due += interval / len(nodes)
            time.sleep(max(0, due - time.monotonic()))
            if (turn + place) % round(HEARTBEAT_SECONDS / interval) == 0:
                ledger.report_in(f"{node}/0", node)
            Requests(ledger).waiting_for(f"{node}/0")
            with polls.get_lock():
                polls.value += 1
        if stop.is_set():
            return


def _storm(server: Server, port: int, nodes: int, faults: int) -> Iterator[Row]:
    url, fork = server.url(server.new_database(), port), get_context("fork")
    ready, stop, polls = fork.Barrier(POLLERS + 1), fork.Event(), fork.Value("q")
    pollers = [
        fork.Process(target=_poll, args=(url, range(n, nodes, POLLERS), ready, stop, polls), daemon=True)
        for n in range(POLLERS)
    ]
    for poller in pollers:
        poller.start()
    # Every trial has one faulty node before any has two.
    faulty = {number: _join(url, number) for number in sorted(range(nodes), key=lambda n: n % TRIAL_NODES)[:faults]}
    faulty[0].put_targets(["webhook"], time.time())
    began: list[float] = []
    together = threading.Barrier(faults, lambda: began.append(time.perf_counter()))

    def fail(number: int) -> float:
        together.wait()
        publication = _publication(f"t{number // TRIAL_NODES}", f"n{number}", fault=True)
        if [decision.node for decision in publish(faulty[number], f"n{number}/0", [publication])] != [f"n{number}"]:
            raise BenchmarkError(f"the fault on n{number} did not lead to its exclusion")
        return time.perf_counter() - began[0]

    def meters() -> tuple[float, ...]:
        return time.monotonic(), polls.value, _cpu(server), _cpu_of(server.pooler.pid)

    try:
        ready.wait(600)
        before = meters()
        time.sleep(QUIET_SECONDS)
        seconds, made, database_cpu, pooler_cpu = (new - old for new, old in zip(meters(), before, strict=True))
        with ThreadPoolExecutor(faults) as threads:
            calm = meters()
            latencies = list(threads.map(fail, faulty))
            _, made_meanwhile, storm_cpu, _ = (new - old for new, old in zip(meters(), calm, strict=True))
    finally:
        stop.set()
        for poller in pollers:
            poller.join()
        for ledger in faulty.values():
            ledger.database.close()
    due = nodes / FleetConfig().poll
    yield Row(f"{faults} faults at once on {nodes:,} nodes, to the decision, p99", _p99(latencies), "s", at_most=2)
    yield Row("Polls that those nodes made before it", made / seconds, "a second", at_least=0.95 * due)
    yield Row("PostgreSQL's CPU for a poll", 1e6 * database_cpu / made, "µs", at_most=250)
    yield Row("PgBouncer's CPU for a poll", 1e6 * pooler_cpu / made, "µs", at_most=250)
    per_fault = (storm_cpu - made_meanwhile * database_cpu / made) / faults
    yield Row("PostgreSQL's CPU for a fault", 1e3 * per_fault, "ms", at_most=10)


def _verdicts(server: Server, port: int, findings: int) -> Row:
    """From a trial's name to its verdict. Its daemons have nothing left to read, so none is waited for."""
    name, per_report = server.new_database(), 5
    trials = findings // (TRIAL_NODES * per_report)
    with closing(Postgres(server.url(name))) as database:
        ledger = SharedLedger(database)
        for n in range(TRIAL_NODES):
            publish(ledger, f"n{n}/0", [_publication("XXXX", f"n{n}", per_report - (n == 3), fault=n == 3)])
    # The one published trial is the pattern for all.
    key, body = "replace(trial, 'XXXX', 't' || n)", "replace(body, 'XXXX', 't' || n)"
    for table, columns in (
        ("trials", "reverse('sweep/t' || n), owner, has_findings, updated"),
        ("attempts (trial, number, body)", "number"),
        ("reports", "attempt, reader, sequence"),
    ):
        source = f"{table.split()[0]}, generate_series(2, {trials}) n"
        server.execute(f"INSERT INTO {table} SELECT {key}, {columns}, {body} FROM {source}", name)
    server.execute("ANALYZE", name)

    async def ask(link: Link) -> list[float]:
        fleet, dice, times = Questions(link, FleetConfig()), random.Random(0), []
        await link.call(lambda ledger: None)
        for _ in range(500):
            began = time.perf_counter()
            verdict = await fleet.verdict(await fleet.find_trial(f"t{dice.randint(2, trials)}"), None)
            times.append(time.perf_counter() - began)
            if (verdict.exclude_nodes, len(verdict.findings)) != (("n3",), TRIAL_NODES * per_report):
                raise BenchmarkError(f"a wrong verdict on {verdict.trial}")
        return times

    with closing(Link(server.url(name, port))) as link:
        seconds = _p99(asyncio.run(ask(link)))
    return Row(f"A verdict with {findings:,} findings stored, p99", seconds * 1000, "ms", at_most=50)


def _p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]


def _cpu(server: Server) -> float:
    return sum(_cpu_of(one.pid) for one in [server.process, *psutil.Process(server.process.pid).children()])


def _cpu_of(pid: int) -> float:
    with suppress(psutil.NoSuchProcess):
        return sum(psutil.Process(pid).cpu_times()[:4])
    return 0
