"""The cluster's nodes, and the trials that run or wait on them, for `logwatch plan`."""

import asyncio

from msgspec.structs import replace

from logwatch.decisions.gangs import gang_of
from logwatch.model.inventory import Claim, Inventory
from logwatch.model.verdict import Verdict
from logwatch.placement import exclude
from logwatch.schedulers.kubernetes.api import connect
from logwatch.schedulers.kubernetes.needs import needs_of, node_of
from logwatch.schedulers.kubernetes.objects import Node, Pod
from logwatch.schedulers.kubernetes.recorded import read_records
from logwatch.schedulers.kubernetes.workloads import Workload, workload_of


def inventory() -> Inventory:
    """A drain displaces every trial, so this takes in those that have not opted in."""
    return asyncio.run(_inventory())


async def _inventory() -> Inventory:
    async with connect() as api:
        nodes = await api.list("/api/v1/nodes", Node)
        pods = await api.list("/api/v1/pods", Pod, fieldSelector="status.phase!=Succeeded,status.phase!=Failed")
        records = await read_records(api)
    by_workload: dict[Workload, list[Pod]] = {}
    for pod in pods.items:
        if workload := workload_of(pod.metadata):
            by_workload.setdefault(workload, []).append(pod)
    verdicts = {one.workload: one.history(records).verdict() for one in records if one.workload in by_workload}
    claims = (_claim(workload, pods, verdicts.get(workload)) for workload, pods in by_workload.items())
    return Inventory(tuple(map(node_of, nodes.items)), tuple(claims))


def _claim(workload: Workload, pods: list[Pod], verdict: Verdict | None) -> Claim:
    each = [needs_of(pod) for pod in pods]
    largest = max(each, key=lambda needs: needs.slots)
    nodes = tuple(sorted({pod.spec.node_name for pod in pods} - {""}))
    needs = replace(
        largest,
        slots=sum(needs.slots for needs in each),
        # Pods may share a node, so several take as many nodes as their slots need.
        node_count=1 if len(pods) == 1 or not largest.slots else 0,
        constraint=exclude(largest.constraint, verdict.exclude_nodes if verdict else ()),
    )
    stop = verdict.reason if verdict and not verdict.retry else None
    return Claim(workload.trial, needs, nodes, gang_of(pods[0].metadata.annotations), stop)
