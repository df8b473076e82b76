"""The one check of whether a trial can still be placed. It asks what nodes have, never what is free just now."""

from collections import Counter
from collections.abc import Collection, Sequence

from logwatch.model.needs import Needs, Node
from logwatch.placement.constraints import has_labels
from logwatch.placement.nodeset import DEFAULT_POOL, SLOTS, NodeIndex, NodeSet, union
from logwatch.text import counted, listed

SHARED, BATCH_RESERVED = "shared", "batch_reserved"
"""Peloton's host pools for batch work. They are on once a node is in one."""


class Cluster(NodeIndex):
    def pools_for(self, needs: Needs) -> list[str]:
        """Empty if any pool will do, or if the nodes tell of none."""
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
        nodes &= self.having(SLOTS, _slots_per_node(needs))
        by_pool = [nodes & self.pools.get(pool, 0) for pool in self.pools_for(needs)] or [nodes]
        return union(pooled for pooled in by_pool if self._enough(needs, pooled))

    def usable_together(self, gang: Sequence[Needs], among: NodeSet) -> list[NodeSet]:
        """The nodes that each member could use. There are none for any unless there is room for all at once."""
        if len(gang) == 1:
            return [self.usable(gang[0], among)]
        counts = Counter(gang)
        usable = {needs: self.usable(needs, among) for needs in counts}
        every = union(usable.values())
        fits = self.slots_in(every, every.bit_count()) >= sum(needs.slots for needs in gang) and all(
            usable[needs] and self._room_for(needs, count, usable[needs]) for needs, count in counts.items()
        )
        return [usable[needs] if fits else 0 for needs in gang]

    def why_unplaceable(self, needs: Needs | Sequence[Needs], excluded: Collection[str]) -> str | None:
        """Why the exclusions leave a trial, or a gang, nowhere to go. None also if it had nowhere without them."""
        gang = [needs] if isinstance(needs, Needs) else needs
        out = self.named(excluded)
        if any(self.usable_together(gang, self.all & ~out)):
            return None
        if not (before := union(self.usable_together(gang, self.all))):
            return None
        if required := self.names(out & self.named(name for member in gang for name in member.required_nodes)):
            return f"cannot be placed: it asks for {listed(required)} by name, and must keep off there"
        return f"cannot be placed: without {listed(self.names(before & out))}, {self.no_room(gang)}"

    def no_room(self, gang: Sequence[Needs]) -> str:
        if len(gang) == 1:
            return f"no nodes are left that can give it {self.wants(gang[0])}"
        slots = counted(sum(needs.slots for needs in gang), "slot")
        return f"no nodes are left that can hold all {len(gang):,} members of its gang at once ({slots})"

    def wants(self, needs: Needs) -> str:
        text = counted(max(1, needs.node_count), "node")
        if needs.slots:
            text = counted(needs.slots, "slot") + (f" on {text}" if needs.node_count else "")
        pools = self.pools_for(needs)
        text += f" in {' or '.join(pools)}" if pools else ""
        return text + (", with the labels that it asks for" if has_labels(needs.constraint) else "")

    def _enough(self, needs: Needs, nodes: NodeSet) -> bool:
        count, required = nodes.bit_count(), set(needs.required_nodes)
        if count < needs.node_count or (required and (self.named(required) & nodes).bit_count() < len(required)):
            return False
        return self.slots_in(nodes, needs.node_count or count) >= needs.slots

    def _room_for(self, needs: Needs, trials: int, nodes: NodeSet) -> bool:
        if not (each := _slots_per_node(needs)):
            return True
        return self.shares_in(nodes, each) >= trials * (needs.node_count or needs.slots)


def _slots_per_node(needs: Needs) -> int:
    """The fewest that make a node of use."""
    return needs.slots // needs.node_count if needs.node_count else min(1, needs.slots)


def why_unplaceable(needs: Needs | Sequence[Needs], excluded: Collection[str], nodes: Sequence[Node]) -> str | None:
    """`needs` is what the trial, or each member of a gang, asked for. For many trials, ask one `Cluster`."""
    return Cluster(nodes).why_unplaceable(needs, excluded) if excluded else None
