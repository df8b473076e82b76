"""Pods and nodes in the terms of the placement check."""

from collections import Counter
from functools import lru_cache

from lightkube.utils.quantity import parse_quantity

from logwatch.model.needs import AllOf, AnyOf, Constraint, Label, Needs, Node, Taint, Toleration
from logwatch.schedulers.kubernetes import objects
from logwatch.schedulers.kubernetes.names import EXCLUDED_ANNOTATION
from logwatch.schedulers.kubernetes.objects import Pod, Requirement

_GPUS = ("nvidia.com/gpu", "amd.com/gpu")
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cilium.io/")
"""The node's state sets these, and takes them away again."""


def needs_of(pod: Pod) -> Needs:
    """What the user asked for, without the exclusions that the webhook added."""
    spec = pod.spec
    amounts: Counter[str] = Counter()
    for container in (*spec.containers, *(one for one in spec.init_containers if one.restart_policy == "Always")):
        amounts.update(_amounts(container.resources.requests))
    slots = sum(amounts.pop(name, 0) for name in _GPUS)
    parts: list[Constraint] = [Label(key, "In", (value,)) for key, value in sorted(spec.node_selector.items())]
    return Needs(
        slots=int(slots),
        constraint=AllOf((*parts, *_affinity(pod))),
        priority=-spec.priority or None,
        queue=pod.metadata.labels.get(_QUEUE_LABEL, pod.metadata.namespace),
        amounts=tuple(sorted(amounts.items())),
        tolerations=tuple(
            Toleration(one.key or None, None if one.operator != "Equal" else one.value, one.effect or None)
            for one in spec.tolerations
            if not one.key.startswith(_PASSING_TAINTS)
        ),
    )


def _affinity(pod: Pod) -> list[Constraint]:
    affinity = pod.spec.affinity and pod.spec.affinity.node_affinity
    required = affinity and affinity.required_during_scheduling_ignored_during_execution
    added = {
        Requirement(key="metadata.name", operator="NotIn", values=(node,))
        for node in pod.metadata.annotations.get(EXCLUDED_ANNOTATION, "").split(",")
    }
    terms = [
        [one for one in (*term.match_expressions, *term.match_fields) if one not in added]
        for term in (required and required.node_selector_terms) or ()
        if term.match_expressions or term.match_fields
    ]
    if not (terms and all(terms)):
        return []
    return [AnyOf(tuple(AllOf(tuple(Label(one.key, one.operator, one.values) for one in term)) for term in terms))]


def node_of(node: objects.Node) -> Node:
    # A GPU that its device plugin holds to be unhealthy is missing from what is allocatable, but may come back.
    amounts = _amounts(node.status.capacity)
    slots = sum(amounts.pop(name, 0) for name in _GPUS)
    barring = [taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"]
    lasting = [taint for taint in barring if not taint.key.startswith(_PASSING_TAINTS)]
    return Node(
        node.metadata.name,
        slots=int(slots),
        labels=node.metadata.labels,
        schedulable=not node.spec.unschedulable and lasting == barring,
        amounts=amounts,
        taints=tuple(Taint(taint.key, taint.value, taint.effect) for taint in lasting),
    )


def _amounts(quantities: dict[str, str]) -> dict[str, float]:
    return {name: _number(text) for name, text in quantities.items()}


@lru_cache(1024)
def _number(quantity: str) -> float:
    try:
        return float(min(parse_quantity(quantity) or 0, 2**63))
    except ValueError:
        return 0
