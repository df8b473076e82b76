"""One pod's folder in /var/log/pods, as an attempt of the agent's engine.

A kubelet keeps `NAMESPACE_NAME_UID/CONTAINER/RESTART.log`, and rotates that to `RESTART.log.TIME`.
"""

import math
import os
import re

from msgspec.structs import replace

from logwatch.engine.engine import Engine
from logwatch.engine.kernel import KernelLog
from logwatch.model.ending import Ending
from logwatch.model.trial import Attempt, Limits, Trial
from logwatch.pipeline.tally import Origin
from logwatch.schedulers.kubernetes.objects import Metadata, Pod
from logwatch.schedulers.kubernetes.reports import PodReport
from logwatch.schedulers.kubernetes.workloads import TRIAL_PREFIX
from logwatch.tailer.cursor import Layering, Log
from logwatch.tailer.pattern import Captures, PathPattern
from logwatch.tailer.scout import Source

_LOG = re.compile(r"(?P<live>.*/(?P<container>[^/]+)/(?P<restart>\d+)\.log)(\.[\d-]+)?")
_ROUNDING_SECONDS = 2
"""The API's times are cut to whole seconds."""


def pod_trial(pod: Metadata) -> Trial:
    """The agent keeps each pod apart. Only the controller knows which of them make one attempt."""
    return Trial(f"{TRIAL_PREFIX}{pod.namespace}/pod/{pod.name}", pod.namespace, pod.uid)


class PodLogs:
    def __init__(self, engine: Engine, root: str, pod: Pod, layering: Layering, kernel: KernelLog | None) -> None:
        self._engine, self._layering, meta = engine, layering, pod.metadata
        self.trial = pod_trial(meta)
        self.folder = os.path.join(root, f"{meta.namespace}_{meta.name}_{meta.uid}")
        self._source = Source(PathPattern(f"{self.folder}/*/*.log*"), self._describe, trial=self.trial)
        self._attempt = Attempt(
            self.trial, scheduler="kubernetes", nodes=(engine.node,), limits=Limits(None), started=_start_of(pod)
        )
        if kernel and not engine.ledger.attempts(self.trial):
            kernel.catch_up(self._attempt, _end_of(pod))
        if not engine.recorder.draft(self.trial, 0).complete:
            engine.recorder.put_attempt(self._attempt)
        engine.tailer.add(self._source)

    def use(self, layering: Layering) -> None:
        """For the lines that are read from now on."""
        self._layering = layering
        for file in self._engine.tailer.files_of(self.trial):
            file.log = replace(file.log, layering=layering)

    async def finish(self, pod: Pod) -> list[str]:
        """Reads the logs of a pod that has ended. Returns what could not be read."""
        engine, failed = self._engine, pod.status.phase == "Failed"
        if engine.recorder.draft(self.trial, 0).complete:
            engine.recorder.commit()
            return []
        await engine.tailer.find(self.trial)
        problems = await engine.read_to_end(self.trial)
        if failed:
            # With nothing left to read, rotations are visited in order, and the last gives the ending.
            problems = await engine.read_to_end(self.trial, failed=0)
        ran = any(one.state.terminated for one in pod.status.container_statuses)
        if ran and not engine.tailer.files_of(self.trial):
            problems.append(f"there is no log in {self.folder}")
        await engine.end_attempt(replace(self._attempt, outcome="failed" if failed else "succeeded"), not problems)
        return problems

    def report(self, pod: Pod) -> PodReport:
        reports = self._engine.ledger.reports(self.trial)
        if not reports:
            return PodReport()
        (report,) = reports
        endings = tuple(ending for ending in report.endings if self._may_explain(ending, pod))
        return PodReport(findings=report.findings, endings=endings, complete=report.complete)

    async def close(self) -> None:
        await self._engine.tailer.remove(self._source)

    def _describe(self, path: str, _: Captures, __: os.stat_result) -> Log | None:
        if (name := _LOG.fullmatch(path)) is None:
            return None
        # All rotations go by one name, so a finding is the same one whenever it is read.
        origin = Origin(name["live"], self._engine.node, "scheduler")
        return Log(self.trial, 0, origin, self._layering, nodes=frozenset(self._attempt.nodes))

    def _may_explain(self, ending: Ending, pod: Pod) -> bool:
        """A pod does not fail of a container's earlier run, of one that exited with 0, or of a native sidecar."""
        name = _LOG.fullmatch(ending.file)
        assert name is not None
        if any(one.name == name["container"] and one.restart_policy == "Always" for one in pod.spec.init_containers):
            return False
        statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
        status = next((one for one in statuses if one.name == name["container"]), None)
        if status is None:
            return True
        ended = status.state.terminated
        return int(name["restart"]) >= status.restart_count and (ended is None or ended.exit_code != 0)


def _start_of(pod: Pod) -> float:
    bound = pod.condition("PodScheduled")
    since = (bound and bound.last_transition_time) or pod.metadata.creation_timestamp
    return since.timestamp() if since else 0


def _end_of(pod: Pod) -> float:
    if not pod.has_ended:
        return math.inf
    ends = (one.state.terminated for one in (*pod.status.container_statuses, *pod.status.init_container_statuses))
    return max((end.finished_at.timestamp() + _ROUNDING_SECONDS for end in ends if end and end.finished_at), default=0)
