"""The one part that changes workloads. It writes each trial's record, its Events and, in the end, its stop.

Every write names the version that it builds on, and follows from what the API holds. So a write can be tried again at
any time, and several controllers can run at once.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from logwatch.model.decision import Decision
from logwatch.policy.layers import Layer
from logwatch.policy.merge import merge
from logwatch.schedulers.kubernetes import names
from logwatch.schedulers.kubernetes.api import Api, ApiError
from logwatch.schedulers.kubernetes.events import event, events_of
from logwatch.schedulers.kubernetes.layers import layer_texts, stack
from logwatch.schedulers.kubernetes.metrics import ControllerMetrics
from logwatch.schedulers.kubernetes.objects import Object, WorkloadObject
from logwatch.schedulers.kubernetes.record import Record, encode_record
from logwatch.schedulers.kubernetes.ruling import Ruling, released, rule, stop_patch
from logwatch.schedulers.kubernetes.view import Tracked, View
from logwatch.text import printable

log = logging.getLogger(__name__)

_WORKERS = 8
_PAUSE_SECONDS = 0.2
"""Between two writes for one trial, and longer for a large one, so that a thousand failures are a few writes."""
_MAX_RETRY_SECONDS = 4
_PLACEMENT_SECONDS = 10
"""How often a trial with a pending pod is checked against the nodes again."""


class Controller:
    def __init__(
        self,
        api: Api,
        layers: Sequence[Layer],
        metrics: ControllerMetrics,
        announce: Callable[[Decision], None],
        report_wait: float,
        autoscaled: bool = False,
    ) -> None:
        self.api, self.layers, self.metrics, self.report_wait = api, layers, metrics, report_wait
        self._announce, self._autoscaled = announce, autoscaled
        self.view = View(api, self._changed)
        self._queue: asyncio.Queue[Tracked] = asyncio.Queue()
        self._due: set[Tracked] = set()
        self._busy: set[Tracked] = set()
        """Queued, being written, or pausing."""
        self._failures: Counter[Tracked] = Counter()
        self.news = asyncio.Event()
        """Set, and replaced, whenever a trial in trouble changes."""
        metrics.outbox_depth.set_function(lambda: len(self._due))
        metrics.connected.set_function(lambda: self.view.is_current)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for job in (*(watch.run for watch in self.view.watches), *[self._work] * _WORKERS):
                group.create_task(job())

    async def load(self, tracked: Tracked) -> bool:
        """Fetches what watches do not tell. False if the workload is gone."""
        workload = tracked.workload
        if tracked.found is None:
            found = await self.api.get(workload.path, WorkloadObject)
            if found is None or found.metadata.uid != workload.uid:
                self.view.forget(tracked)
                return False
            tracked.see(found)
        if tracked.limits is None and tracked.found and not tracked.found.has_ended:
            texts = await layer_texts(self.api, workload.namespace, tracked.found.metadata.annotations)
            layers, problems = await asyncio.to_thread(stack, self.layers, texts)
            for problem in problems.values():
                await self._send(tracked, event(workload, "BadPolicies", f"Left out: {problem}", time.time()))
            # The Job's own backoffLimit counts its restarts.
            tracked.limits = replace(merge(layers).limits, max_restarts=None)
            tracked.version += 1
        return tracked.found is not None

    def ruling(self, tracked: Tracked) -> Ruling:
        """From what has been seen, whether or not it has been written yet."""
        found, now = tracked.found or WorkloadObject(), time.time()
        record = replace(tracked.current(), limits=tracked.limits or tracked.record.limits)
        if (by := found.metadata.annotations.get(names.RELEASE_ANNOTATION)) is not None:
            record = released(record, by[:200] or "an annotation", now)
        peers = [peer.current() for peer in self.view.members(tracked)[1:]]
        return rule(record, peers, found, lambda: None if self._autoscaled else self.view.cluster(), now + 1e-3)

    def _changed(self, tracked: Tracked) -> None:
        self.news.set()
        self.news = asyncio.Event()
        self._due.add(tracked)
        if tracked not in self._busy:
            self._busy.add(tracked)
            self._queue.put_nowait(tracked)

    def _rested(self, tracked: Tracked) -> None:
        if tracked in self._due:
            self._queue.put_nowait(tracked)
        else:
            self._busy.discard(tracked)

    async def _work(self) -> None:
        while True:
            tracked = await self._queue.get()
            await self.view.until_current()
            self._due.discard(tracked)
            pause = _PAUSE_SECONDS * min(10, 1 + len(tracked.runs) / 50)
            try:
                if self.view.trials.get(tracked.workload) is tracked and await self.load(tracked):
                    await self._write(tracked)
                self._failures.pop(tracked, None)
            except ApiError as error:
                self._due.add(tracked)
                if error.status in (404, 409):
                    tracked.found, pause = None, 0.02
                else:
                    pause = error.retry_after or self._failed(tracked, error)
            except Exception:
                # A record is a user's to edit. No trial may keep the controller from the others.
                self.metrics.delivery_failures.inc()
                log.exception("%s cannot be judged", tracked.workload.trial.id)
            asyncio.get_running_loop().call_later(pause, self._rested, tracked)

    def _failed(self, tracked: Tracked, error: ApiError) -> float:
        """Returns how long to wait."""
        self.metrics.delivery_failures.inc()
        self._failures[tracked] += 1
        if self._failures[tracked] == 1:
            log.warning("%s: %s; will keep trying", tracked.workload.trial.id, error)
        return min(_MAX_RETRY_SECONDS, self._failures[tracked] / 2)

    async def _write(self, tracked: Tracked) -> None:
        found, before, gone = tracked.found, tracked.record, set(tracked.gone)
        assert found is not None
        ruling = self.ruling(tracked)
        record, patch = ruling.record, dict[str, Any]()
        if ruling.stops and not record.closed and self._may_stop(tracked, ruling):
            patch["spec"], done = stop_patch(ruling, found)
            record = replace(record, enforcement=done, closed=True)
        annotations = _annotations(record, ruling)
        stored = found.metadata.annotations
        if names.RECORD_LABEL not in found.metadata.labels or any(stored.get(k) != v for k, v in annotations.items()):
            patch["metadata"] = {
                "resourceVersion": found.metadata.resource_version,
                "labels": {names.RECORD_LABEL: "true"},
                "annotations": annotations,
            }
            tracked.see(await self.api.patch(tracked.workload.path, patch, WorkloadObject))
            for decision in record.decisions[len(before.decisions) :]:
                self.metrics.decisions[decision.action].inc()
                self._announce(decision)
        for uid in gone:
            tracked.gone.discard(uid)
            tracked.failed_at.pop(uid, None)
            tracked.runs.pop(uid, None)
        for body in events_of(record, time.time()):
            await self._send(tracked, body)
        if ruling.verdict.terminate and ruling.verdict.retry:
            await self._evict(tracked, record)
        pending = any(run.outcome == "running" and not run.node for run in record.latest_runs)
        if pending and ruling.verdict.exclude_nodes and not found.has_ended:
            self._look_again(tracked, _PLACEMENT_SECONDS)

    def _may_stop(self, tracked: Tracked, ruling: Ruling) -> bool:
        """A stop cannot be taken back. So it waits for the running pods, and a while for the failed ones' reports."""
        if ruling.verdict.terminate:
            return True
        failures = (at for member in self.view.members(tracked) for at in member.failed_at.values())
        wait = max(failures, default=float("-inf")) + self.report_wait - time.monotonic()
        if wait > 0:
            self._look_again(tracked, wait)
        return ruling.drained and wait <= 0

    async def _evict(self, tracked: Tracked, record: Record) -> None:
        """Ends the running attempt, for a policy with `terminate`, in the one way that leaves the workload alive."""
        workload = tracked.workload
        for run in record.latest_runs:
            if run.outcome != "running" or run.uid not in tracked.runs:
                continue
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": run.pod}}
            body = eviction | {"deleteOptions": {"preconditions": {"uid": run.uid}}}
            try:
                await self.api.create(f"/api/v1/namespaces/{workload.namespace}/pods/{run.pod}/eviction", body, Object)
            except ApiError as error:
                if error.status != 403:
                    raise
                message = "A policy asks to end this attempt, but logwatch may not evict pods"
                await self._send(tracked, event(workload, "NotTerminated", message, time.time()))
                return

    def _look_again(self, tracked: Tracked, delay: float) -> None:
        if tracked.timer:
            tracked.timer.cancel()
        tracked.timer = asyncio.get_running_loop().call_later(delay, self._changed, tracked)

    async def _send(self, tracked: Tracked, body: dict[str, Any]) -> None:
        if (name := body["metadata"]["name"]) in tracked.announced:
            return
        try:
            await self.api.create(f"/api/v1/namespaces/{tracked.workload.namespace}/events", body, Object)
        except ApiError as error:
            # It is there already, or a quota or the namespace's deletion forbids it for good.
            if error.status not in (403, 404, 409):
                raise
        tracked.announced.add(name)


def _annotations(record: Record, ruling: Ruling) -> dict[str, str | None]:
    verdict = ruling.verdict
    summary = f"{'retry' if verdict.retry else 'stop'}: {verdict.reason}"
    return {
        names.RECORD_ANNOTATION: encode_record(record),
        names.VERDICT_ANNOTATION: printable(summary + (f" ({record.enforcement})" if record.enforcement else ""))[
            :1000
        ],
        names.RELEASE_ANNOTATION: None,
    }
