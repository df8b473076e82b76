"""A fleet on a real PostgreSQL behind PgBouncer, all on this machine.

A simulated node is a thread with a connection of its own. It runs the daemon's code for reporting in, polling and
publishing, at the daemon's intervals, and reads no log.
"""

import asyncio
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from multiprocessing import Manager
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
PROCESSES = 2
QUIET_SECONDS = 10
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


def _simulate(url: str, numbers: range, faulty: set[int], ready: Any, moments: Any) -> list[float]:
    """Returns the seconds from the moment of the faults to each committed decision."""

    def join(number: int) -> SharedLedger:
        ledger, node = SharedLedger(Postgres(url)), f"n{number}"
        ledger.report_in(f"{node}/0", node)
        publish(ledger, f"{node}/0", [_publication(f"t{number // TRIAL_NODES}", node)])
        return ledger

    def live(number: int, ledger: SharedLedger) -> list[float]:
        node, poll, dice, latencies = f"n{number}", FleetConfig().poll, random.Random(number), []
        due, beat = time.time() + dice.uniform(0, poll), time.time() + dice.uniform(0, HEARTBEAT_SECONDS)
        fault = moment if number in faulty else float("inf")
        while min(due, fault) < moment + 3:
            time.sleep(max(0, min(due, fault) - time.time()))
            if fault <= time.time():
                publication, fault = _publication(f"t{number // TRIAL_NODES}", node, fault=True), float("inf")
                latencies += [time.time() - moment for _ in publish(ledger, f"{node}/0", [publication])]
                continue
            if beat <= due:
                beat += HEARTBEAT_SECONDS
                ledger.report_in(f"{node}/0", node)
            Requests(ledger).waiting_for(f"{node}/0")
            due = time.time() + poll
        return latencies

    ledgers = list(map(join, numbers))
    ready.put(None)
    moment = moments.get()
    with ThreadPoolExecutor(len(ledgers)) as threads:
        return [latency for found in threads.map(live, numbers, ledgers) for latency in found]


def _storm(server: Server, port: int, nodes: int, faults: int) -> Iterator[Row]:
    url = server.url(server.new_database(), port)
    with closing(Postgres(url)) as database:
        SharedLedger(database).put_targets(["webhook"], database.now())
    # Every trial has one faulty node before any has two.
    faulty = set(sorted(range(nodes), key=lambda number: number % TRIAL_NODES)[:faults])
    with Manager() as manager, ProcessPoolExecutor(PROCESSES) as pool:
        ready, moments = manager.Queue(), manager.Queue()
        runs = [
            pool.submit(_simulate, url, range(n, nodes, PROCESSES), faulty, ready, moments) for n in range(PROCESSES)
        ]
        for _ in runs:
            ready.get(timeout=600)
        moment = time.time() + QUIET_SECONDS + 4
        for _ in runs:
            moments.put(moment)
        time.sleep(3)
        before = _cpu(server), _cpu_of(server.pooler.pid)
        time.sleep(QUIET_SECONDS)
        idle = (_cpu(server) - before[0]) / QUIET_SECONDS, (_cpu_of(server.pooler.pid) - before[1]) / QUIET_SECONDS
        latencies = [latency for run in runs for latency in run.result()]
    if len(latencies) != faults:
        raise BenchmarkError(f"{faults} faults led to {len(latencies)} decisions")
    yield Row(f"{faults} faults at once on {nodes:,} nodes, to the decision, p99", _p99(latencies), "s", at_most=2)
    yield Row(f"PostgreSQL's CPU for {nodes:,} quiet nodes", idle[0], "cores", at_most=0.5)
    yield Row(f"PgBouncer's CPU for {nodes:,} quiet nodes", idle[1], "cores", at_most=0.5)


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
