"""What the Slurm hook calls, over the Unix socket, and the metrics of Slurm's side."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterator
from typing import Annotated

from aiohttp import web
from hostlist import BadHostlist
from msgspec import Meta, Struct
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logwatch.config.schema import SlurmConfig
from logwatch.errors import UsageError
from logwatch.schedulers.slurm.jobs import expand
from logwatch.schedulers.slurm.watcher import Watcher
from logwatch.server.access import caller_of
from logwatch.server.app import body_of

JobNumber = Annotated[int, Meta(ge=1, lt=2**32)]


class Ended(Struct, forbid_unknown_fields=True):
    job: JobNumber
    partition: str
    nodes: str
    wait: float
    """For how many seconds the hook will wait."""


class Result(Struct, forbid_unknown_fields=True):
    job: JobNumber
    error: str = ""


class SlurmApi(Collector):
    def __init__(self, watcher: Watcher, config: SlurmConfig) -> None:
        self._watcher, self._config = watcher, config
        self._programs = {name: os.path.abspath(shutil.which(name) or name) for name in ("scontrol", "scancel")}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/v1/slurm", self._check),
            web.post("/api/v1/slurm/ends", self._ended),
            web.post("/api/v1/slurm/results", self._result),
        ]

    def collect(self) -> Iterator[Metric]:
        watcher = self._watcher
        yield GaugeMetricFamily("logwatch_slurm_jobs", "Jobs that are followed.", len(watcher.tracks.by_trial))
        yield CounterMetricFamily("logwatch_slurm_poll_failures", "Polls that failed.", watcher.failures)
        actions = CounterMetricFamily("logwatch_slurm_actions", "Verdicts that change a job.", labels=["result"])
        for result, count in watcher.enforcer.results.items():
            actions.add_metric([result], count)
        yield actions

    async def _check(self, request: web.Request) -> web.Response:
        await self._admit(request)
        return self._orders([("scontrol", "ping")])

    async def _ended(self, request: web.Request) -> web.Response:
        await self._admit(request)
        ended, asked = await body_of(request, Ended), time.monotonic()
        try:
            nodes = expand(ended.nodes)
        except BadHostlist as error:
            raise UsageError(f"bad request: nodes: {error}") from None
        work = self._watcher.job_ended(ended.job, nodes, lambda: time.monotonic() < asked + ended.wait)
        if self._config.enforces(ended.partition) and (plan := await asyncio.shield(work)):
            return self._orders([] if plan.once_requeued else list(plan.commands))
        return web.Response(status=204)

    async def _result(self, request: web.Request) -> web.Response:
        await self._admit(request)
        result = await body_of(request, Result)
        self._watcher.enforcer.reported(result.job, result.error or None)
        return web.Response(status=204)

    async def _admit(self, request: web.Request) -> None:
        if self._watcher.site is None:
            await self._watcher.polled.wait()
        site = self._watcher.site
        if caller_of(request).owner not in (None, site and str(site.settings.slurm_uid)):
            raise web.HTTPForbidden(text="only the operator and SlurmUser may do this")

    def _orders(self, commands: list[tuple[str, ...]]) -> web.Response:
        """A line with the path of slurm.conf, a line for each command with NULs between its words, and `end`."""
        site = self._watcher.site
        lines = ["\0".join((self._programs[program], *words)) for program, *words in commands]
        return web.Response(body=os.fsencode("\n".join([site.settings.conf if site else "", *lines, "end\n"])))
