"""Reads the logs of one node's pods, and publishes each pod's report as a condition of that pod.

The engine's ledger is the outbox: a report is published whenever it differs from the one on the pod. So an outage of
the API server, or a restart, only delays it.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from msgspec.structs import replace
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logwatch.engine.engine import Engine
from logwatch.engine.kernel import KernelLog
from logwatch.engine.recorder import Commit
from logwatch.errors import LogwatchError
from logwatch.model.trial import Trial
from logwatch.schedulers.kubernetes.api import STRATEGIC, Api, ApiError
from logwatch.schedulers.kubernetes.layers import LayerText, layer_texts, stack
from logwatch.schedulers.kubernetes.names import AGENT, READER_LABEL, REPORT_CONDITION
from logwatch.schedulers.kubernetes.objects import Object, Pod
from logwatch.schedulers.kubernetes.pod_logs import PodLogs, pod_trial
from logwatch.schedulers.kubernetes.reports import PodReport, decode_report, report_patch
from logwatch.schedulers.kubernetes.watch import RETRY_SECONDS, Watch
from logwatch.schedulers.kubernetes.workloads import workload_of
from logwatch.tailer.cursor import Layering

log = logging.getLogger(__name__)

T = TypeVar("T")

RELOAD_SECONDS = 60
NEWS_SECONDS = 1
"""The least time between two reports on a running pod."""
COUNT_SECONDS = 60
"""The same, if only counts have risen."""


@dataclass(eq=False)
class _Followed:
    pod: Pod
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None
    logs: PodLogs | None = None
    texts: list[LayerText] = field(default_factory=list)
    publishing: bool = False

    @property
    def name(self) -> str:
        return f"pod {self.pod.metadata.namespace}/{self.pod.metadata.name}"


class Agent(Collector):
    def __init__(self, engine: Engine, api: Api, root: str, kernel: KernelLog | None) -> None:
        self._engine, self._api, self._root, self._kernel = engine, api, root, kernel
        self._followed: dict[Trial, _Followed] = {}
        self._tasks = asyncio.TaskGroup()
        self._failures = 0
        self.watch = Watch(
            api,
            "/api/v1/pods",
            Pod,
            self._changed,
            fieldSelector=f"spec.nodeName={engine.node}",
            labelSelector=f"{READER_LABEL}={AGENT}",
        )
        engine.recorder.listeners.append(self._committed)

    def collect(self) -> Iterator[Metric]:
        pods, failures = self._followed.values(), self._failures + self.watch.failures
        reading, waiting = sum(one.logs is not None for one in pods), sum(one.publishing for one in pods)
        yield GaugeMetricFamily("logwatch_agent_pods", "Pods being followed.", reading)
        yield GaugeMetricFamily("logwatch_agent_reports_waiting", "Reports that the API has yet to take.", waiting)
        yield CounterMetricFamily("logwatch_agent_api_failures", "Requests to the API that failed.", failures)

    async def run(self) -> None:
        await self._persist("the cluster's policies", self._reload)
        async with self._tasks:
            self._tasks.create_task(self.watch.run())
            if self._kernel:
                self._tasks.create_task(self._kernel.run())
            await self.watch.current.wait()
            for attempt in self._engine.ledger.running_attempts():
                if attempt.scheduler == "kubernetes" and attempt.trial not in self._followed:
                    self._abandon(attempt.trial)
            while True:
                await asyncio.sleep(RELOAD_SECONDS)
                with suppress(ApiError):
                    await self._reload()

    def _changed(self, pod: Pod, gone: bool) -> None:
        trial = pod_trial(pod.metadata)
        followed = self._followed.get(trial)
        if gone:
            if followed and followed.task:
                followed.task.cancel()
                del self._followed[trial]
            return
        if followed is None:
            if _published(pod).complete:
                return
            followed = self._followed[trial] = _Followed(pod)
            followed.task = self._tasks.create_task(self._follow(followed))
        followed.pod = pod
        if pod.has_ended:
            followed.ended.set()
        followed.wake.set()

    def _committed(self, commit: Commit) -> None:
        for report in commit.reports:
            if followed := self._followed.get(report.trial):
                followed.wake.set()

    async def _follow(self, followed: _Followed) -> None:
        try:
            followed.texts = await self._persist(followed.name, partial(self._layer_texts, followed.pod))
            layering = await self._layering(followed.texts, followed.name)
            logs = followed.logs = PodLogs(self._engine, self._root, followed.pod, layering, self._kernel)
            await self._persist(followed.name, self._commit)
            await self._publish_until_end(followed, logs)
        except Exception:  # Whatever one pod brings about, the others are still read.
            log.exception("%s: given up", followed.name)
        finally:
            if followed.logs:
                self._abandon(followed.logs.trial)
                await followed.logs.close()
                followed.logs = None

    async def _publish_until_end(self, followed: _Followed, logs: PodLogs) -> None:
        published = inherited = _published(followed.pod)
        counts_due = 0.0

        async def publish() -> None:
            nonlocal published
            followed.publishing = True
            report = _with_lost(logs.report(followed.pod), inherited)
            await self._api.patch(*report_patch(followed.pod.metadata, report), Object, STRATEGIC)
            published, followed.publishing = report, False

        while not followed.ended.is_set():
            followed.wake.clear()
            report = _with_lost(logs.report(followed.pod), inherited)
            if _news(report) != _news(published) or (report != published and time.monotonic() >= counts_due):
                # One try only: the pod may end meanwhile, and its logs must be read before they are removed.
                if not await self._try(followed.name, publish, quiet=followed.publishing):
                    followed.wake.set()
                counts_due = time.monotonic() + COUNT_SECONDS
                await _wait(followed.ended, NEWS_SECONDS)
            await _wait(followed.wake, COUNT_SECONDS)
        for problem in await self._persist(followed.name, lambda: logs.finish(followed.pod)):
            log.warning("%s: %s", followed.name, problem)
        await self._persist(followed.name, publish)

    def _abandon(self, trial: Trial) -> None:
        """Its pod is gone, so the kernel's faults are no longer its concern."""
        recorder = self._engine.recorder
        if trial not in self._followed and (attempt := recorder.draft(trial, 0).attempt).outcome == "running":
            recorder.put_attempt(replace(attempt, outcome="killed", ended=time.time()))

    async def _commit(self) -> None:
        self._engine.recorder.commit()

    async def _layer_texts(self, pod: Pod) -> list[LayerText]:
        meta, workload = pod.metadata, workload_of(pod.metadata)
        owner = await self._api.get(workload.path, Object) if workload else None
        return await layer_texts(self._api, meta.namespace, (owner or pod).metadata.annotations, meta.annotations)

    async def _layering(self, texts: list[LayerText], name: str) -> Layering:
        below = self._engine.catalog.layers
        layers, problems = await asyncio.to_thread(stack, below, texts)
        for problem in problems.values():
            log.warning("%s: %s; going on without this layer", name, problem)
        return Layering(layers=layers[len(below) :])

    async def _reload(self) -> None:
        """Takes in edits to the ConfigMaps. One that breaks a layer leaves the last good policies in force."""
        below = self._engine.catalog.layers
        followed = [(one, one.logs) for one in self._followed.values() if one.logs]
        namespaces = {self._api.namespace, *(one.pod.metadata.namespace for one, _ in followed)}
        shared = {namespace: await layer_texts(self._api, namespace) for namespace in namespaces}
        if self._kernel:
            cluster = [text for text in shared[self._api.namespace] if text.operator]
            layers, problems = await asyncio.to_thread(stack, below, cluster)
            if not (problems and self._kernel.layering.layers):
                self._kernel.layering = Layering(layers=layers[len(below) :])
        for one, logs in followed:
            own = [text for text in one.texts if text.origin.startswith("annotation/")]
            if (texts := shared[one.pod.metadata.namespace] + own) != one.texts:
                layers, problems = await asyncio.to_thread(stack, below, texts)
                if broken := [problem for text, problem in problems.items() if text not in one.texts]:
                    log.warning("%s: %s; the last good policies stay in force", one.name, broken[0])
                else:
                    one.texts = texts
                    logs.use(Layering(layers=layers[len(below) :]))

    async def _persist(self, name: str, step: Callable[[], Awaitable[T]]) -> T:
        quiet = False
        while (done := await self._try(name, step, quiet)) is None:
            quiet = True
        return done[0]

    async def _try(self, name: str, step: Callable[[], Awaitable[T]], quiet: bool = False) -> tuple[T] | None:
        """None after a failure, once it is time to try again."""
        try:
            return (await step(),)
        except LogwatchError as error:
            refusal = error if isinstance(error, ApiError) else None
            self._failures += refusal is not None
            if not quiet:
                log.warning("%s: %s; will keep trying", name, error)
            await asyncio.sleep((refusal and refusal.retry_after) or RETRY_SECONDS)
            return None


def _published(pod: Pod) -> PodReport:
    condition = pod.condition(REPORT_CONDITION)
    return (condition and decode_report(condition.message)) or PodReport()


def _with_lost(report: PodReport, earlier: PodReport) -> PodReport:
    """Keeps what an earlier agent found in rotations that are gone since."""
    found = {(finding.policy, finding.file) for finding in report.findings}
    lost = tuple(finding for finding in earlier.findings if (finding.policy, finding.file) not in found)
    return replace(report, findings=report.findings + lost)


def _news(report: PodReport) -> object:
    """What of a report can change a verdict."""
    findings = {(one.policy, one.node, one.count >= one.needs) for one in report.findings}
    return findings, {
        (one.file, one.error.policies) for one in report.endings if one.error and one.error.after == "nothing"
    }


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
