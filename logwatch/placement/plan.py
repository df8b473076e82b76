"""Where each trial could go, and what a drain would displace. Encoded as JSON, a `Plan` is what `--json` prints."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from logwatch.model.inventory import Claim, Inventory
from logwatch.model.needs import Needs
from logwatch.placement.constraints import excluded_nodes
from logwatch.placement.fit import Cluster
from logwatch.placement.nodeset import NodeSet, union
from logwatch.text import listed

DEFAULT_QUEUE = "default"


class Group(Struct, frozen=True, kw_only=True):
    """Trials with equal needs. A gang's members are never grouped with other trials."""

    trials: list[str]
    slots: int
    """Of each trial."""
    pool: str | None
    queue: str
    priority: int | None
    gang: str | None
    exclude_nodes: tuple[str, ...]
    fits: bool
    nodes: Sequence[str]
    reason: str | None


class Displaced(Struct, frozen=True, kw_only=True):
    trial: str
    from_nodes: tuple[str, ...]
    """The drained ones that it runs on or, if it goes only because its gang does, all its nodes."""
    slots: int
    queue: str
    gang: str | None
    fits: bool
    nodes: Sequence[str]
    reason: str | None


class Queue(Struct, frozen=True, kw_only=True):
    queue: str
    trials: list[str]
    resources: dict[str, float]
    unplaceable: int


class Plan(Struct, frozen=True, kw_only=True):
    without: list[str]
    groups: list[Group]
    displaced: list[Displaced]
    queues: list[Queue]
    """Of the displaced trials or, if no node is left out, of all."""


class _Fit(Struct, frozen=True):
    nodes: NodeSet
    reason: str | None


def make_plan(inventory: Inventory, without: Collection[str] = ()) -> Plan:
    """The most urgent come first. Among equals, trials keep the inventory's order."""
    cluster, drained = Cluster(inventory.nodes), set(without)
    claims = sorted(inventory.claims, key=lambda claim: (claim.needs.priority is None, claim.needs.priority))
    groups: dict[tuple[Needs, object], list[Claim]] = {}
    for claim in claims:
        needs = replace(claim.needs, hints=()) if claim.needs.hints else claim.needs
        groups.setdefault((needs, _gang(claim)), []).append(claim)
    fits = dict(_fits(cluster, groups, cluster.named(drained)))
    names = cache(cluster.names)
    struck = {_gang(claim) for claim in claims if not drained.isdisjoint(claim.nodes)} - {None}
    plan = Plan(without=sorted(drained), groups=[], displaced=[], queues=[])
    counted: list[tuple[Claim, bool]] = []
    for (needs, gang), alike in groups.items():
        fit, queue, gang_id = fits[needs, gang], needs.queue or DEFAULT_QUEUE, _gang_id(alike[0])
        plan.groups.append(
            Group(
                trials=[claim.trial.id for claim in alike],
                slots=needs.slots,
                pool=",".join(cluster.pools_for(needs)) or needs.pool,
                queue=queue,
                priority=needs.priority,
                gang=gang_id,
                exclude_nodes=excluded_nodes(needs.constraint),
                fits=bool(fit.nodes),
                nodes=names(fit.nodes),
                reason=fit.reason,
            )
        )
        for claim in alike:
            left = tuple(node for node in claim.nodes if node in drained) or (claim.nodes if gang in struck else ())
            nodes = 0 if left and claim.stop else fit.nodes
            if left:
                plan.displaced.append(
                    Displaced(
                        trial=claim.trial.id,
                        from_nodes=left,
                        slots=needs.slots,
                        queue=queue,
                        gang=gang_id,
                        fits=bool(nodes),
                        nodes=names(nodes),
                        reason=claim.stop or fit.reason,
                    )
                )
            if left or not drained:
                counted.append((claim, bool(nodes)))
    return replace(plan, queues=_queues(counted))


def _gang_id(claim: Claim) -> str | None:
    return claim.gang.id if claim.gang and not claim.gang.error else None


def _gang(claim: Claim) -> tuple[str, str] | None:
    return (claim.trial.owner, name) if (name := _gang_id(claim)) else None


def _fits(
    cluster: Cluster, groups: dict[tuple[Needs, object], list[Claim]], drained: NodeSet
) -> Iterator[tuple[tuple[Needs, object], _Fit]]:
    """Checks each group once, and the groups of one gang together."""
    gangs: dict[object, list[Needs]] = {}
    for (needs, gang), alike in groups.items():
        if gang is None:
            yield (needs, None), _check(cluster, [needs], drained)[0]
        else:
            gangs.setdefault(gang, []).extend([needs] * len(alike))
    for gang, members in gangs.items():
        yield from zip(((needs, gang) for needs in members), _check(cluster, members, drained), strict=True)


def _check(cluster: Cluster, gang: list[Needs], drained: NodeSet) -> list[_Fit]:
    usable, reason = cluster.usable_together(gang, cluster.schedulable & ~drained), None
    if not any(usable):
        reason = cluster.no_room(gang)
        if later := union(cluster.usable_together(gang, cluster.all & ~drained)):
            reason = (
                f"must wait for nodes that are out of service: {listed(cluster.names(later & ~cluster.schedulable))}"
            )
    return [_Fit(nodes, reason) for nodes in usable]


def _queues(claims: Iterable[tuple[Claim, bool]]) -> list[Queue]:
    by_queue: dict[str, list[tuple[Claim, bool]]] = {}
    for claim, fits in claims:
        by_queue.setdefault(claim.needs.queue or DEFAULT_QUEUE, []).append((claim, fits))
    return [
        Queue(
            queue=queue,
            trials=[claim.trial.id for claim, _ in members],
            resources=_total(claim.needs for claim, _ in members),
            unplaceable=sum(not fits for _, fits in members),
        )
        for queue, members in sorted(by_queue.items())
    ]


def _total(all_needs: Iterable[Needs]) -> dict[str, float]:
    total: dict[str, float] = defaultdict(int)
    for needs in all_needs:
        total["slots"] += needs.slots
        for name, amount in needs.amounts:
            total[name] += amount * max(1, needs.node_count)
    return dict(total)
