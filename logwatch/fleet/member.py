"""What a daemon does for its fleet: it publishes, answers requests, reports in, and takes its turn at ageing out."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logwatch.engine.batch import Commit
from logwatch.errors import LogwatchError
from logwatch.fleet.engine import FleetEngine
from logwatch.fleet.requests import Request, Requests
from logwatch.ledger.database import LedgerError
from logwatch.ledger.history import is_named
from logwatch.ledger.outbox import Outbox
from logwatch.ledger.shared import SharedLedger
from logwatch.model.trial import Trial
from logwatch.policy.layers import listed_nodes

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 30
UPKEEP_SECONDS = 600
TARGET_SECONDS = 86400
"""A webhook that no daemon has named for this long gets nothing new."""
_MAX_NAMED = 20


class Member(Collector):
    def __init__(self, engine: FleetEngine) -> None:
        self._engine, self._link, self._publisher = engine, engine.link, engine.publisher
        self._news, self._joined = asyncio.Event(), asyncio.Event()
        self.tried = asyncio.Event()
        """It has joined, or has found that it cannot yet."""
        self._answering: set[str] = set()
        engine.recorder.listeners.append(self._committed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._publish())
            tasks.create_task(self._keep_up())
            await self._poll(tasks)

    def collect(self) -> Iterator[Metric]:
        count, seconds = self._publisher.unpublished.backlog()
        up = self._joined.is_set()
        yield GaugeMetricFamily("logwatch_ledger_up", "1 while the shared ledger answers.", up)
        yield GaugeMetricFamily("logwatch_unpublished_trials", "Trials with news that the fleet lacks.", count)
        yield GaugeMetricFamily("logwatch_publish_lag_seconds", "How long the oldest of them has waited.", seconds)

    def _committed(self, commit: Commit) -> None:
        if commit.attempts or commit.reports:
            self._engine.read_at = self._engine.read_at or commit.read_at
            self._news.set()

    async def _poll(self, tasks: asyncio.TaskGroup) -> None:
        engine, reported = self._engine, -math.inf
        while True:
            try:
                if not self._joined.is_set() or time.monotonic() - reported > HEARTBEAT_SECONDS:
                    await self._report_in()
                    reported = time.monotonic()
                busy = set(self._answering)
                alike: dict[tuple[str, Trial | None, bool], list[tuple[str, Request]]] = {}
                for id, request in await self._link.call(lambda ledger: Requests(ledger).waiting_for(engine.reader)):
                    if id not in busy:
                        self._answering.add(id)
                        alike.setdefault((request.name, request.trial, request.failed), []).append((id, request))
                for requests in alike.values():
                    tasks.create_task(self._answer(requests))
                engine.outage = None
            except LedgerError as error:
                if self._joined.is_set() or not self.tried.is_set():
                    log.error("%s; reading goes on, and its reports are published later", error)
                engine.outage = error
                self._joined.clear()
            self.tried.set()
            await asyncio.sleep(engine.config.fleet.poll)

    async def _report_in(self) -> None:
        engine = self._engine
        fleet = await self._link.call(lambda ledger: ledger.report_in(engine.reader, engine.node))
        if fleet != engine.ledger.recall("fleet", str):
            engine.recorder.remember("fleet", fleet)
            engine.recorder.commit(self._publisher.unpublished.mark_all)
        if not self._joined.is_set():
            await self._link.call(self._name_targets)
            if nodes := listed_nodes(engine.catalog.layers, engine.config.nodes):
                await self._link.call(lambda ledger: ledger.put_nodes(nodes))
            log.info("joined the fleet at %s", self._link.name)
            self._joined.set()
        self._news.set()

    def _name_targets(self, ledger: SharedLedger) -> None:
        ledger.put_targets((webhook.target for webhook in self._engine.config.webhooks), ledger.database.now())

    async def _publish(self) -> None:
        failure = None
        while True:
            await self._news.wait()
            await self._joined.wait()
            self._news.clear()
            try:
                while await self._publisher.send_some():
                    pass
                self._engine.read_at = failure = None
            except LedgerError as error:
                if str(error) != failure and self._engine.outage is None:
                    log.warning("%s; publishing is tried again", error)
                failure = str(error)
                self._news.set()
                await asyncio.sleep(1)

    async def _answer(self, requests: list[tuple[str, Request]]) -> None:
        engine, ids = self._engine, [id for id, _ in requests]
        try:
            errors = await self._read_for(requests[0][1])
            await self._link.call(lambda ledger: Requests(ledger).answer(engine.reader, ids, errors))
            engine.decided([decision for _, request in requests for decision in request.decisions])
        except LedgerError:
            await asyncio.sleep(1)
        finally:
            self._answering.difference_update(ids)

    async def _read_for(self, request: Request) -> list[str]:
        engine, errors = self._engine, []
        await engine.tailer.find(None if request.gang else request.trial)
        named = (trial for trial in engine.tailer.trials if is_named(trial, request.name))
        trials = {request.trial, *request.gang} if request.trial else set(islice(named, _MAX_NAMED))
        for trial in trials:
            try:
                errors += await engine.catch_up(trial, request.failed and trial == request.trial)
            except LogwatchError as error:
                errors.append(f"{engine.node}: {error}")
        await engine.publish(*trials)
        for trial in trials:
            await engine.copy(trial)
        return errors

    async def _keep_up(self) -> None:
        engine, retention = self._engine, self._engine.config.retention
        while True:
            await asyncio.sleep(min(UPKEEP_SECONDS, max(1, retention / 2)))
            active = list({trial for trial, _ in engine.recorder.drafts})
            with suppress(LedgerError):
                await self._link.call(self._name_targets)
                await self._link.call(partial(SharedLedger.keep, trials=active))
                while await self._link.call(self._age_out):
                    pass

    def _age_out(self, ledger: SharedLedger) -> bool:
        """Returns whether there may be more to do."""
        if not ledger.leads("upkeep", self._engine.reader):
            return False
        now, retention = ledger.database.now(), self._engine.config.retention
        Requests(ledger).age_out(now)
        Outbox(ledger.database).give_up(now - max(retention, 86400))
        ledger.forget_targets(now - TARGET_SECONDS)
        ledger.age_out_readers(now - max(retention, 86400))
        return bool(ledger.age_out(now - retention, limit=100))
