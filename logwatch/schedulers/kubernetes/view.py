"""What the controller sees of the cluster: opted-in pods by their trial, recorded workloads, and nodes."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from logwatch.model.needs import Gang
from logwatch.model.trial import Limits
from logwatch.placement import Cluster
from logwatch.schedulers.kubernetes.api import Api
from logwatch.schedulers.kubernetes.names import READER_LABEL, RECORD_LABEL
from logwatch.schedulers.kubernetes.needs import node_of
from logwatch.schedulers.kubernetes.objects import Node, Pod, WorkloadObject
from logwatch.schedulers.kubernetes.record import Record, read_record
from logwatch.schedulers.kubernetes.runs import Run, run_of
from logwatch.schedulers.kubernetes.watch import Watch
from logwatch.schedulers.kubernetes.workloads import API_VERSIONS, Workload, collection, workload_of

_SMALL_TRIAL = 64


@dataclass(eq=False, slots=True)
class Tracked:
    workload: Workload
    record: Record
    """As the API holds it."""
    found: WorkloadObject | None = None
    """Fetched only once there is trouble."""
    runs: dict[str, Run] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    """Of `runs`, those whose pods are deleted. They stay until the record holds them."""
    failed_at: dict[str, float] = field(default_factory=dict)
    """When each pod that still owes its report was seen to fail, by the monotonic clock."""
    gang: str | None = None
    troubled: bool = False
    limits: Limits | None = None
    announced: set[str] = field(default_factory=set)
    timer: asyncio.TimerHandle | None = None
    version: int = 0
    """Rises with each change that could exclude a node or stop the trial."""

    def see(self, found: WorkloadObject) -> None:
        """A watch and a request may answer in either order."""
        known = self.found
        if known and int(found.metadata.resource_version) <= int(known.metadata.resource_version):
            return
        self.found = found
        if known is None or known.metadata.annotations != found.metadata.annotations:
            self.record = read_record(self.workload, found.metadata)
            self.version += 1

    def current(self) -> Record:
        return self.record.with_runs(self.runs.values())


class View:
    def __init__(self, api: Api, changed: Callable[[Tracked], None]) -> None:
        """`changed` is called for trials in trouble, and for the other members of their gangs."""
        self._api, self._changed = api, changed
        self.trials: dict[Workload, Tracked] = {}
        self._gangs: dict[tuple[str, str], set[Tracked]] = {}
        self._cluster: Cluster | None = None
        self._nodes = Watch(api, "/api/v1/nodes", Node, self._node_changed)
        self.watches: list[Watch[Any]] = [
            Watch(api, "/api/v1/pods", Pod, self._pod_changed, labelSelector=READER_LABEL),
            self._nodes,
        ]
        for kind in API_VERSIONS:
            changes = partial(self._workload_changed, kind)
            self.watches.append(Watch(api, collection(kind), WorkloadObject, changes, labelSelector=RECORD_LABEL))

    @property
    def is_current(self) -> bool:
        return all(watch.current.is_set() for watch in self.watches)

    async def until_current(self) -> None:
        while not self.is_current:
            await asyncio.gather(*(watch.current.wait() for watch in self.watches))

    async def catch_up(self, workload: Workload) -> None:
        """Asks whether a pod that seems to be running has failed: the Job controller's watch may be ahead of ours.

        A large trial makes too many pods to ask for each, so it relies on the watch.
        """
        runs = self.trials[workload].runs if workload in self.trials else {}
        if len(runs) <= _SMALL_TRIAL and any(run.outcome == "running" and run.node for run in runs.values()):
            path = f"/api/v1/namespaces/{workload.namespace}/pods"
            selectors = {"labelSelector": workload.pod_selector, "fieldSelector": "status.phase=Failed"}
            for pod in (await self._api.list(path, Pod, **selectors)).items:
                if (run := runs.get(pod.metadata.uid)) and run.outcome == "running":
                    self._pod_changed(pod, gone=False)

    def cluster(self) -> Cluster:
        if self._cluster is None:
            self._cluster = Cluster([node_of(node) for node in self._nodes.objects.values()])
        return self._cluster

    def gang(self, namespace: str, name: str | None) -> set[Tracked]:
        return self._gangs.get((namespace, name or ""), set())

    def members(self, tracked: Tracked) -> list[Tracked]:
        """Itself, then the rest of its gang."""
        return [tracked, *self.gang(tracked.workload.namespace, tracked.gang) - {tracked}]

    def forget(self, tracked: Tracked) -> None:
        self._join(tracked, None)
        if self.trials.get(tracked.workload) is tracked:
            del self.trials[tracked.workload]

    def _track(self, workload: Workload) -> Tracked:
        if workload not in self.trials:
            self.trials[workload] = Tracked(workload, Record(workload=workload))
        return self.trials[workload]

    def _pod_changed(self, pod: Pod, gone: bool) -> None:
        if (workload := workload_of(pod.metadata)) is None:
            return
        tracked, uid = self._track(workload), pod.metadata.uid
        earlier = tracked.runs.get(uid)
        run = tracked.runs[uid] = run_of(pod, gone).after(earlier)
        if run == earlier and not gone:
            return
        if not run.owes_report:
            tracked.failed_at.pop(uid, None)
        elif not (earlier and earlier.owes_report):
            tracked.failed_at[uid] = time.monotonic()
        tracked.version += run.is_troubled
        tracked.troubled |= run.is_troubled
        self._join(tracked, run.gang)
        if gone and tracked.troubled:
            tracked.gone.add(uid)
        elif gone:
            del tracked.runs[uid]
        if tracked.troubled or tracked.runs:
            self._tell(tracked)
        else:
            self.forget(tracked)

    def _workload_changed(self, kind: str, found: WorkloadObject, gone: bool) -> None:
        tracked = self._track(Workload.of(kind, found.metadata))
        tracked.troubled = True
        if gone:
            # It may only have lost its label. Fetching it will tell.
            tracked.found = None
        else:
            tracked.see(found)
            if not tracked.runs:
                self._join(tracked, tracked.record.gang)
        self._tell(tracked)

    def _node_changed(self, node: Node, gone: bool) -> None:
        self._cluster = None

    def _tell(self, tracked: Tracked) -> None:
        members = self.members(tracked)
        if any(member.troubled for member in members):
            for member in members:
                member.troubled = True
                self._changed(member)

    def _join(self, tracked: Tracked, gang: Gang | None) -> None:
        name, namespace = gang.id if gang and not gang.error else None, tracked.workload.namespace
        if name == tracked.gang:
            return
        if tracked.gang:
            self._gangs[namespace, tracked.gang].discard(tracked)
            if not self._gangs[namespace, tracked.gang]:
                del self._gangs[namespace, tracked.gang]
        if name:
            self._gangs.setdefault((namespace, name), set()).add(tracked)
        tracked.gang = name
