"""From a trial's record to what should happen to its workload and its new pods. Pure."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from logwatch.model.decision import decisions_in
from logwatch.model.verdict import Verdict
from logwatch.placement import Cluster
from logwatch.schedulers.kubernetes.objects import WorkloadObject
from logwatch.schedulers.kubernetes.record import Record

_PER_INDEX = "not stopped: with backoffLimitPerIndex, one index's failure is not the others'"


class Ruling(Struct, frozen=True):
    record: Record
    """With the decisions that are new."""
    verdict: Verdict
    stops: bool
    """No further pod may start. This can still change, until `stop_patch` has been applied."""
    drained: bool
    """No pod of it or of its gang is running."""


def rule(
    record: Record, peers: Sequence[Record], found: WorkloadObject, cluster: Callable[[], Cluster | None], now: float
) -> Ruling:
    peers = [replace(peer, stop=None) for peer in peers if record.runs_with(peer)]
    if found.has_ended:
        record = replace(record, closed=True)
    if not record.closed:
        record = replace(record, stop=None, enforcement=None)
        excluded = record.history(peers).verdict().exclude_nodes
        if excluded and (nodes := cluster()):
            record = replace(record, stop=_why_unplaceable(record, peers, excluded, nodes))
    verdict = record.history(peers).verdict()
    is_due = verdict.outcome in ("failed", "killed") or record.stop or verdict.terminate or _straggler_failed(record)
    stops = not verdict.retry and bool(is_due)
    spared = found.spec.backoff_limit_per_index is not None and not record.stop
    if stops and spared:
        record, stops = replace(record, enforcement=_PER_INDEX), False
    running = any(run.node and run.outcome == "running" for one in (record, *peers) for run in one.runs)
    since = record.releases[-1].at if record.releases else 0
    held = {(one.action, one.node) for one in record.decisions if one.at > since}
    new = (
        one
        for one in decisions_in(verdict, record.workload.trial, now)
        if (one.action, one.node) not in held and not (spared and one.action == "cancel_retries")
    )
    return Ruling(replace(record, decisions=(*record.decisions, *new)), verdict, stops, not running)


def released(record: Record, by: str, now: float) -> Record:
    """The newest release covers all that the earlier ones did."""
    earlier = (replace(one, reports=()) for one in record.releases)
    return replace(record, releases=(*earlier, record.history().release(by, now)), closed=False)


def _straggler_failed(record: Record) -> bool:
    """Whether a pod of an earlier attempt has failed since the latest began."""
    began = min((run.created for run in record.latest_runs), default=0)
    return any(run.outcome == "failed" and (run.ended or 0) > began for run in record.runs)


def _why_unplaceable(record: Record, peers: Sequence[Record], excluded: Sequence[str], cluster: Cluster) -> str | None:
    if not any(run.outcome == "failed" or (run.outcome == "running" and not run.node) for run in record.latest_runs):
        return None
    left = [run for one in (record, *peers) for run in one.latest_runs if run.outcome != "succeeded"]
    if record.workload.kind != "Job" or any(run.addressed or (run.gang and not run.gang.error) for run in left):
        return cluster.why_unplaceable([run.needs for run in left], excluded)
    reasons = (cluster.why_unplaceable(needs, excluded) for needs in dict.fromkeys(run.needs for run in left))
    return next(filter(None, reasons), None)


def stop_patch(ruling: Ruling, found: WorkloadObject) -> tuple[dict[str, Any], str]:
    """The change to the workload's spec that ends it, and the same in words."""
    kind = ruling.record.workload.kind
    if kind == "JobSet":
        # A JobSet's failure policy is immutable, and it has no deadline.
        return {"suspend": True}, "suspended the JobSet"
    if kind == "PyTorchJob":
        return {"runPolicy": {"activeDeadlineSeconds": 1}}, "failed the PyTorchJob, by activeDeadlineSeconds"
    ignores = any(one.action == "Ignore" for one in found.spec.pod_failure_policy.rules)
    if found.status.failed or (ruling.verdict.outcome == "failed" and not ignores):
        return {"backoffLimit": 0}, "failed the Job, by backoffLimit 0"
    # The Job has counted no failure, so no limit on failures ends it.
    return {"activeDeadlineSeconds": 1}, "failed the Job, by activeDeadlineSeconds"
