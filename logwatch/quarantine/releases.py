"""Lifting a quarantine and resetting the breaker. No guard stands in the way of either."""

from collections.abc import Iterator
from contextlib import contextmanager

from logwatch.errors import LogwatchError
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.store import Store
from logwatch.model.health import NodeEvent, Stage, Standing


@contextmanager
def changing(store: Store) -> Iterator[tuple[Nodes, float]]:
    """One change to quarantine at a time, over all daemons and commands. Yields the ledger's time too."""
    with store.database.transaction():
        store.database.lock("quarantine")
        yield Nodes(store), store.database.now()


def release_node(store: Store, node: str, why: str) -> Standing:
    """Also sets aside the evidence so far, so that it cannot take the node out again."""
    with changing(store) as (nodes, now):
        if not nodes.is_known(node):
            raise LogwatchError(f"unknown node: {node}")
        stage: Stage = "lifting" if nodes.standing(node).stage in ("pending", "out", "lifting") else "in_service"
        return lift(nodes, node, stage, why, now)


def lift(nodes: Nodes, node: str, stage: Stage, why: str, now: float) -> Standing:
    standing = Standing(node=node, stage=stage, reason=why, since=now, changed=now, cleared=now)
    nodes.put_standing(standing)
    nodes.put_event(NodeEvent(action="release_node", node=node, reason=why, at=now))
    return standing


def reset_breaker(store: Store, by: str) -> bool:
    """Returns whether it had tripped."""
    with changing(store) as (nodes, now):
        if tripped := nodes.breaker() is not None:
            nodes.put_event(NodeEvent(action="reset_breaker", reason=f"by {by}", at=now))
        return tripped
