"""Where `logwatch nodes` asks: the daemon if one runs on the state folder, and otherwise the ledger itself."""

import os
from collections.abc import Iterator
from urllib.parse import urlencode

from logwatch.desks.client import Client
from logwatch.ledger.nodes import Nodes, Ranking
from logwatch.ledger.store import Store
from logwatch.model.health import Standing
from logwatch.quarantine.releases import release_node, reset_breaker

PAGE = 1000


class LedgerNodes:
    def __init__(self, store: Store) -> None:
        self._store, self._by = store, f"uid {os.getuid()}"

    def page(self, offset: int, limit: int) -> Ranking:
        return Nodes(self._store).ranking(offset, limit)

    def standing(self, node: str) -> Standing:
        return Nodes(self._store).standing(node)

    def release(self, node: str) -> Standing:
        return release_node(self._store, node, f"by {self._by}")

    def reset_breaker(self) -> bool:
        return reset_breaker(self._store, self._by)


class DaemonNodes:
    def __init__(self, state: str) -> None:
        self._call = Client(state).call

    def page(self, offset: int, limit: int) -> Ranking:
        return self._call(Ranking, "/api/v1/nodes?" + urlencode({"after": offset, "limit": limit}))

    def standing(self, node: str) -> Standing:
        return self._call(Standing, "/api/v1/nodes/standing?" + urlencode({"node": node}))

    def release(self, node: str) -> Standing:
        return self._call(Standing, "/api/v1/nodes/releases", {"node": node})

    def reset_breaker(self) -> bool:
        return self._call(dict[str, bool], "/api/v1/nodes/breaker-resets", {})["was_tripped"]


NodeDesk = LedgerNodes | DaemonNodes


def pages(desk: NodeDesk) -> Iterator[Ranking]:
    offset: str | None = "0"
    while offset is not None:
        yield (page := desk.page(int(offset), PAGE))
        offset = page.next
