"""What became of each pod, and which attempt it belongs to."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from logwatch.decisions.gangs import gang_of
from logwatch.model.ending import Ending, Hosts
from logwatch.model.finding import Finding
from logwatch.model.needs import Gang, Needs
from logwatch.model.trial import Outcome
from logwatch.schedulers.kubernetes.names import REPORT_CONDITION, SIDECAR_CONTAINER
from logwatch.schedulers.kubernetes.needs import needs_of
from logwatch.schedulers.kubernetes.objects import Pod
from logwatch.schedulers.kubernetes.reports import PodReport, decode_report

_INDEX = "batch.kubernetes.io/job-completion-index"


class Run(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One pod, as it is remembered after it has gone."""

    uid: str
    pod: str
    place: str = ""
    """Shared with the pod that replaces it, if it has an index."""
    node: str = ""
    attempt: int | None = None
    created: float = 0
    ended: float | None = None
    outcome: Outcome = "running"
    """`killed` if it was simply deleted, and `unknown` if it vanished unseen."""
    exit_code: int | None = None
    report: PodReport | None = None
    needs: Needs = Needs()
    gang: Gang | None = None
    addressed: bool = False
    """Its peers reach it by name, so they all have to run at once."""

    @property
    def has_findings(self) -> bool:
        return bool(self.report and self.report.findings)

    @property
    def is_lost(self) -> bool:
        return self.outcome in ("failed", "preempted", "killed")

    @property
    def owes_report(self) -> bool:
        return bool(self.node) and self.outcome in ("failed", "killed") and not self.is_reported

    @property
    def is_troubled(self) -> bool:
        return self.has_findings or self.is_lost

    @property
    def is_reported(self) -> bool:
        return bool(self.report and self.report.complete)

    def after(self, earlier: "Run | None") -> "Run":
        """An end and a complete report stand, whatever happens to the pod later."""
        if earlier is None:
            return self
        ending = self if earlier.outcome in ("running", "unknown") else earlier
        report = earlier.report if earlier.is_reported and not self.is_reported else self.report or earlier.report
        return replace(ending, attempt=earlier.attempt, node=self.node or earlier.node, report=report)


def run_of(pod: Pod, gone: bool = False) -> Run:
    metadata = pod.metadata
    outcome, ended, exit_code = _end(pod, gone)
    index = metadata.annotations.get(_INDEX)
    return Run(
        uid=metadata.uid,
        pod=metadata.name,
        place=f"{metadata.labels.get('job-name')}/{index}" if index else metadata.name,
        node=pod.spec.node_name,
        created=_seconds(metadata.creation_timestamp),
        ended=ended,
        outcome=outcome,
        exit_code=exit_code,
        report=_report(pod),
        needs=needs_of(pod),
        gang=gang_of(metadata.annotations),
        addressed=bool(pod.spec.subdomain),
    )


def numbered(runs: Iterable[Run]) -> list[Run]:
    """Oldest first. The first pod that is made after a pod of an attempt has been lost begins the next attempt."""
    result: list[Run] = []
    number, places, lost = 0, set[str](), float("inf")
    for run in sorted(runs, key=lambda one: (one.created, one.attempt is None, one.ended is None, one.pod)):
        replaces = run.created >= lost or run.place in places
        attempt = number + replaces if run.attempt is None else run.attempt
        if attempt > number:
            number, places, lost = attempt, set(), float("inf")
        if attempt == number:
            places.add(run.place)
            if run.outcome not in ("running", "succeeded"):
                # Times are whole seconds, and the pods that were made in the same one are its peers.
                lost = min(lost, max(run.ended or 0, run.created + 1))
        result.append(replace(run, attempt=attempt))
    return result


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _end(pod: Pod, gone: bool) -> tuple[Outcome, float | None, int | None]:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    sidecars = {one.name for one in pod.spec.init_containers if one.restart_policy == "Always"}
    ends = [one.state.terminated for one in statuses if one.state.terminated and one.name not in sidecars]
    first = min((end for end in ends if end.exit_code), key=lambda end: _seconds(end.finished_at), default=None)
    finished = _seconds(first.finished_at) if first else max((_seconds(end.finished_at) for end in ends), default=0)
    # The timestamp is when the grace period will be over.
    deleted = pod.metadata.deletion_timestamp
    asked_to_go = _seconds(deleted) - pod.metadata.deletion_grace_period_seconds if deleted else None
    if pod.status.phase == "Succeeded":
        return "succeeded", finished, 0
    interrupted = asked_to_go is not None and not (pod.has_ended and first and finished <= asked_to_go)
    # A kubelet that evicts or rejects a pod gives a reason. A container that merely exits leaves none.
    taken_away = pod.condition("DisruptionTarget") or pod.status.reason not in ("", "DeadlineExceeded")
    if not (pod.has_ended or interrupted or gone):
        return "running", None, None
    if taken_away or interrupted or not pod.has_ended:
        return "preempted" if taken_away else "killed", asked_to_go or finished, None
    return "failed", finished, first.exit_code if first else None


def _report(pod: Pod) -> PodReport | None:
    """The agent's if there is one. Whoever made the pod chose what its sidecar is, so that is a user's word."""
    published = pod.condition(REPORT_CONDITION)
    messages = (
        one.state.terminated.message
        for one in pod.status.init_container_statuses
        if one.name == SIDECAR_CONTAINER and one.state.terminated
    )
    report = decode_report(published.message if published else next(messages, ""))
    if report is None or not pod.spec.node_name:
        return None
    return replace(
        report,
        findings=tuple(_own_finding(finding, pod, bool(published)) for finding in report.findings),
        endings=tuple(_own_ending(ending, pod) for ending in report.endings),
    )


def _own_finding(finding: Finding, pod: Pod, trusted: bool) -> Finding:
    """A report speaks only for its pod's node. What a line says of another host has no node."""
    own_names = {_short(name) for name in (pod.spec.node_name, pod.metadata.name, pod.spec.hostname)}
    # On the host's network, a line gives the machine's name, which need not be the node's.
    named = finding.node_source == "group" or (finding.node_source == "line" and not pod.spec.host_network)
    elsewhere = named and _short(finding.node or "") not in own_names
    return replace(
        finding,
        node=None if elsewhere else pod.spec.node_name,
        node_source="kernel" if finding.node_source == "kernel" else "scheduler",
        file=_in_pod(finding.file, pod),
        operator=finding.operator and trusted,
    )


def _own_ending(ending: Ending, pod: Pod) -> Ending:
    error = ending.error and replace(ending.error, node=None)
    return replace(ending, file=_in_pod(ending.file, pod), error=error, hosts=Hosts())


def _in_pod(file: str, pod: Pod) -> str:
    """Two pods' logs may have the same path. As `kubectl cp` writes it."""
    return file if not file or pod.metadata.name in file else f"{pod.metadata.name}:{file}"


def _short(host: str) -> str:
    return host.partition(".")[0].lower()
