"""Which nodes have a label, a pool or enough of something.

A set of nodes is an int with one bit for each, so a test costs one operation however many nodes there are.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import compress
from math import inf
from operator import and_, or_

from logwatch.model.needs import NODE_NAME, AllOf, Constraint, Label, Node, Taint, Toleration

NodeSet = int
DEFAULT_POOL = "default"
SLOTS = "slots"
_BITS = bytes.maketrans(b"01", b"\0\1")


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


class NodeIndex:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self._names = [node.name for node in nodes]
        self.all: NodeSet = (1 << len(nodes)) - 1
        self.schedulable: NodeSet = 0
        self.pools: dict[str, NodeSet] = defaultdict(int)
        self._labels: dict[str, dict[str, NodeSet]] = defaultdict(lambda: defaultdict(int))
        self._amounts: dict[str, dict[float, NodeSet]] = defaultdict(lambda: defaultdict(int))
        self._taints: dict[Taint, NodeSet] = defaultdict(int)
        for place, node in enumerate(nodes):
            bit = 1 << place
            self.schedulable |= bit if node.schedulable else 0
            for pool in node.pools or (DEFAULT_POOL,):
                self.pools[pool] |= bit
            for key, value in (*node.labels.items(), (NODE_NAME, node.name)):
                self._labels[key][value] |= bit
            for name, amount in node.amounts.items():
                self._amounts[name][amount] |= bit
            self._amounts[SLOTS][inf if node.slots is None else node.slots] |= bit
            for taint in node.taints:
                self._taints[taint] |= bit
        self.having = cache(self._having)

    def named(self, names: Iterable[str]) -> NodeSet:
        return self._valued(NODE_NAME, names)

    def names(self, nodes: NodeSet) -> list[str]:
        return list(compress(self._names, f"{nodes:b}"[::-1].encode().translate(_BITS)))

    def slots_in(self, nodes: NodeSet, at_most: int) -> float:
        """The slots of the largest `at_most` of these nodes."""
        total = 0.0
        for size, alike in sorted(self._amounts[SLOTS].items(), reverse=True):
            if count := min(at_most, (alike & nodes).bit_count()):
                total, at_most = total + size * count, at_most - count
        return total

    def shares_in(self, nodes: NodeSet, slots: int) -> float:
        """How often these nodes can give this many slots on one node."""
        sizes = ((size, (alike & nodes).bit_count()) for size, alike in self._amounts[SLOTS].items())
        return sum(size if size == inf else size // slots * count for size, count in sizes if count)

    def tolerated(self, tolerations: Sequence[Toleration]) -> NodeSet:
        barred = (nodes for taint, nodes in self._taints.items() if not any(_covers(t, taint) for t in tolerations))
        return self.all & ~union(barred)

    def meeting(self, constraint: Constraint) -> NodeSet:
        nodes = self._meeting(constraint)
        return self.all if nodes is None else nodes

    def _having(self, name: str, amount: float) -> NodeSet:
        """An amount that no node tells of rules none out."""
        if name not in self._amounts or amount <= 0:
            return self.all
        return union(nodes for has, nodes in self._amounts[name].items() if has >= amount)

    def _meeting(self, constraint: Constraint) -> NodeSet | None:
        """None for a constraint that says nothing."""
        if isinstance(constraint, Label):
            return self._labelled(constraint)
        parts = [nodes for part in constraint.parts if (nodes := self._meeting(part)) is not None]
        return reduce(and_ if isinstance(constraint, AllOf) else or_, parts) if parts else None

    def _labelled(self, label: Label) -> NodeSet:
        values: Iterable[str] = label.values
        if label.operator in ("Exists", "DoesNotExist"):
            values = self._labels[label.key]
        elif label.operator in ("Gt", "Lt"):
            values = [value for value in self._labels[label.key] if _compares(value, label)]
        nodes = self._valued(label.key, values)
        return self.all & ~nodes if label.operator in ("NotIn", "DoesNotExist") else nodes

    def _valued(self, key: str, values: Iterable[str]) -> NodeSet:
        by_value = self._labels[key]
        return union(by_value.get(value, 0) for value in values)


def _compares(value: str, label: Label) -> bool:
    try:
        (bound,) = label.values
        return int(value) > int(bound) if label.operator == "Gt" else int(value) < int(bound)
    except ValueError:
        return False


def _covers(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.key in (None, taint.key)
        and toleration.value in (None, taint.value)
        and toleration.effect in (None, taint.effect)
    )
