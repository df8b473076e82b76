"""The one check of whether a trial can still be placed. It asks what nodes have, never what is free just now."""

from collections.abc import Collection, Sequence

from logwatch.model.needs import Needs, Node
from logwatch.placement.nodeset import DEFAULT_POOL, SLOTS, NodeIndex, NodeSet, union

SHARED, BATCH_RESERVED = "shared", "batch_reserved"
"""Peloton's host pools for batch work. They are on once a node is in one."""

_LISTED_NODES = 8


class Cluster(NodeIndex):
    def pools_for(self, needs: Needs) -> list[str]:
        """Empty if any pool will do."""
        if needs.pool:
            return [] if self.pools.keys() <= {DEFAULT_POOL} else needs.pool.split(",")
        if SHARED in self.pools or BATCH_RESERVED in self.pools:
            return [SHARED if needs.preemptible else BATCH_RESERVED]
        return []

    def usable(self, needs: Needs, among: NodeSet) -> NodeSet:
        """The nodes that the trial could use. There are none unless they are enough for all of it."""
        nodes = among & self.meeting(needs.constraint) & self.tolerated(needs.tolerations)
        for name, amount in needs.amounts:
            nodes &= self.having(name, amount)
        if needs.slots:
            nodes &= self.having(SLOTS, max(1, needs.slots // needs.node_count) if needs.node_count else 1)
        by_pool = [nodes & self.pools.get(pool, 0) for pool in self.pools_for(needs)] or [nodes]
        return union(pooled for pooled in by_pool if self._enough(needs, pooled))

    def why_unplaceable(self, needs: Needs, excluded: Collection[str]) -> str | None:
        """Why the exclusions leave the trial nowhere to go. None also if it had nowhere to go without them."""
        out = self.named(excluded)
        if self.usable(needs, self.all & ~out) or not (before := self.usable(needs, self.all)):
            return None
        if required := self.names(out & self.named(needs.required_nodes)):
            return f"cannot be placed: it asks for {listed(required)} by name, and must keep off there"
        lost = listed(self.names(before & out))
        return f"cannot be placed: without {lost}, no nodes are left that can give it {self.wants(needs)}"

    def wants(self, needs: Needs) -> str:
        nodes = counted(max(1, needs.node_count), "node")
        if needs.slots:
            nodes = counted(needs.slots, "slot") + (f" on {nodes}" if needs.node_count else "")
        pools = self.pools_for(needs)
        return f"{nodes} in {' or '.join(pools)}" if pools else nodes

    def _enough(self, needs: Needs, nodes: NodeSet) -> bool:
        count = nodes.bit_count()
        if count < needs.node_count or (self.named(needs.required_nodes) & nodes).bit_count() < len(
            set(needs.required_nodes)
        ):
            return False
        return self.slots_in(nodes, needs.node_count or count) >= needs.slots


def why_unplaceable(needs: Needs, excluded: Collection[str], nodes: Sequence[Node]) -> str | None:
    """`needs` is what the trial asked for, without `excluded`. For many trials, make one `Cluster` and ask that."""
    return Cluster(nodes).why_unplaceable(needs, excluded) if excluded else None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _LISTED_NODES
    return ", ".join(names[:_LISTED_NODES]) + (f" and {more} more" if more > 0 else "")
