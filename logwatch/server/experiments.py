"""The JSON API for experiments, and their metrics."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from aiohttp import web
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logwatch.engine.engine import Engine
from logwatch.engine.experiments import all_experiments, experiment_page
from logwatch.engine.recorder import Commit
from logwatch.ledger.database import LedgerError
from logwatch.ledger.experiments import experiment_keys
from logwatch.model.experiment import Status, TrialState
from logwatch.server.access import caller_of
from logwatch.server.api import PageQuery
from logwatch.server.app import query_of, reply

RECOUNT_SECONDS = 10
"""Ageing, a scheduler's queue and other daemons change the counts too, and none of them tells."""
_COUNT_SHARE = 50
"""Counting takes at most one part in so many of the time."""
_OTHER = "(other)"


class ExperimentApi(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._changed = asyncio.Event()
        self._statuses: Counter[str] = Counter()
        self._trials: Counter[tuple[str, str]] = Counter()
        engine.recorder.listeners.append(self._committed)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/v1/experiments", self._experiments)]

    async def _experiments(self, request: web.Request) -> web.Response:
        caller, page = caller_of(request), query_of(request, PageQuery)
        if not page.after:
            await self._engine.read_experiments(caller.owner)
        items, after = await experiment_page(self._engine, page.after, page.limit, caller.owner)
        return reply({"items": items, "next": after})

    def _committed(self, commit: Commit) -> None:
        if any(attempt.experiment for attempt in commit.attempts):
            self._changed.set()

    async def run(self) -> None:
        if not experiment_keys(self._engine.ledger, "", 1):
            await self._changed.wait()
        while True:
            self._changed.clear()
            began = time.thread_time()
            with suppress(LedgerError):
                await self._count()
            await asyncio.sleep(max(0.2, min(60, _COUNT_SHARE * (time.thread_time() - began))))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), RECOUNT_SECONDS)

    async def _count(self) -> None:
        engine, statuses, trials = self._engine, Counter[str](), Counter[tuple[str, str]]()
        # Users name their own experiments, and could make any number of series.
        named = {layer.sweep.name for layer in engine.catalog.layers if layer.sweep}
        if await engine.consult(lambda store: store.leads("experiments", engine.reader)):
            async for experiment in all_experiments(engine):
                statuses[experiment.status] += 1
                label = experiment.experiment if experiment.experiment in named else _OTHER
                trials.update({(label, state): count for state, count in experiment.trials.items()})
        self._statuses, self._trials = statuses, trials

    def collect(self) -> Iterator[Metric]:
        experiments = GaugeMetricFamily("logwatch_experiments", "Experiments in the ledger.", labels=["status"])
        for status in get_args(Status):
            experiments.add_metric([status], self._statuses[status])
        yield experiments
        trials = GaugeMetricFamily("logwatch_experiment_trials", "Their trials.", labels=["experiment", "state"])
        for labels, count in ({(_OTHER, state): 0 for state in get_args(TrialState)} | self._trials).items():
            trials.add_metric(labels, count)
        yield trials
