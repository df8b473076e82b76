"""A kernel fault that one daemon reads reaches the attempt that another describes. A file stands in for the kernel."""

import asyncio
import time
from contextlib import asynccontextmanager

from msgspec.structs import replace

from logwatch.config.schema import Config, FleetConfig
from logwatch.engine.engine import open_engine
from logwatch.engine.kernel import KernelLog
from logwatch.fleet.engine import FleetEngine
from logwatch.fleet.member import Member
from logwatch.model.trial import Attempt, Trial
from logwatch.policy.layers import builtin_layers
from tests.daemon import append
from tests.engine.test_kernel import record


@asynccontextmanager
async def member(folder, url, node):
    config = Config(state=str(folder / node), node=node, ledger=url, fleet=FleetConfig(wait=40, poll=0.05))
    async with open_engine(config, builtin_layers(), False, FleetEngine) as engine:
        append(kmsg := folder / f"{node}.kmsg", "")
        KernelLog(engine, str(kmsg), "boot")
        await engine.link.call(lambda ledger: ledger.report_in(engine.reader, node))
        task = asyncio.create_task(Member(engine).run())
        try:
            yield engine
        finally:
            task.cancel()


def job(name, *nodes):
    return Attempt(Trial(f"slurm/c/{name}", "1000"), scheduler="slurm", nodes=nodes, started=time.time())


async def test_only_the_attempts_that_ran_on_the_node_at_the_time_are_charged(tmp_path, url, monkeypatch):
    monkeypatch.setattr("logwatch.fleet.engine.HOOK_WAIT_SECONDS", 30)
    monkeypatch.setattr("logwatch.fleet.engine.HOOK_SECONDS", 60)
    async with member(tmp_path, url, "head") as head, member(tmp_path, url, "n2") as node:
        told = []
        for engine in (head, node):
            engine.recorder.listeners.append(lambda commit: told.extend(commit.decisions))
        known, unknown, elsewhere = job("known", "n1", "n2"), job("unknown", "n2"), job("elsewhere", "n1")
        before = replace(job("before", "n2"), started=time.time() - 60, ended=time.time() - 30)
        head.recorder.put_attempt(known)
        await head.verdict(known.trial)
        append(tmp_path / "n2.kmsg", record(1))
        after = replace(job("after", "n2"), started=time.time() + 5, ended=time.time() + 6)
        verdicts = [
            await head.end_attempt(replace(attempt, outcome="failed", exit_code=1))
            for attempt in (known, unknown, elsewhere, before, after)
        ]
        assert [verdict.exclude_nodes for verdict in verdicts] == [("n2",), ("n2",), (), (), ()]
        assert sorted(decision.trial for decision in told) == ["slurm/c/known", "slurm/c/unknown"]
        await node.release(known.trial, "root")
        append(tmp_path / "n2.kmsg", record(2, uptime=time.monotonic() + 60))
        await asyncio.sleep(1.1)  # The attempt's end is known only to the second.
        verdicts = [await head.verdict(attempt.trial) for attempt in (known, unknown)]
        assert [verdict.exclude_nodes for verdict in verdicts] == [(), ("n2",)]


async def test_with_the_database_down_the_hook_still_knows_of_an_earlier_fault(tmp_path, url, server):
    async with member(tmp_path, url, "head") as head, member(tmp_path, url, "n1") as node:
        head.recorder.put_attempt(attempt := job("1", "n1"))
        await head.verdict(attempt.trial)
        append(tmp_path / "n1.kmsg", record(1))
        await node.catch_up(attempt.trial)
        async with asyncio.timeout(60):
            while not head.ledger.reports(attempt.trial):
                await asyncio.sleep(0.02)
        server.stop()
        try:
            verdict = await head.end_attempt(replace(attempt, outcome="failed", exit_code=1))
        finally:
            server.start()
        assert verdict.exclude_nodes == ("n1",) and "what head knows alone" in verdict.guards[-1]
