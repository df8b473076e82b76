"""The JSON API for nodes and the timeline of decisions. It is the operator's alone."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from logwatch.engine.engine import Engine
from logwatch.ledger.nodes import Nodes
from logwatch.quarantine.releases import release_node, reset_breaker
from logwatch.server.access import operator_of
from logwatch.server.api import PageQuery
from logwatch.server.app import body_of, query_of, reply


class RankQuery(PageQuery):
    after: Annotated[str, Meta(pattern=r"^[0-9]{0,9}\Z")] = ""

    @property
    def offset(self) -> int:
        return int(self.after or 0)


class DecisionQuery(PageQuery):
    after: Annotated[str, Meta(pattern=r"^([0-9]{1,12}\.[0-9]{1,20}-\w+)?\Z")] = ""


class NodeQuery(Struct, forbid_unknown_fields=True):
    node: str


class NodeApi:
    def __init__(self, engine: Engine) -> None:
        self._consult = engine.consult

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/v1/nodes", self._nodes),
            web.get("/api/v1/nodes/standing", self._standing),
            web.get("/api/v1/nodes/events", self._events),
            web.post("/api/v1/nodes/releases", self._release),
            web.post("/api/v1/nodes/breaker-resets", self._reset),
            web.get("/api/v1/decisions", self._decisions),
        ]

    async def _nodes(self, request: web.Request) -> web.Response:
        _, page = operator_of(request), query_of(request, RankQuery)
        return reply(await self._consult(lambda store: Nodes(store).ranking(page.offset, page.limit)))

    async def _standing(self, request: web.Request) -> web.Response:
        _, query = operator_of(request), query_of(request, NodeQuery)
        return reply(await self._consult(lambda store: Nodes(store).standing(query.node)))

    async def _events(self, request: web.Request) -> web.Response:
        _, page = operator_of(request), query_of(request, RankQuery)
        items = await self._consult(lambda store: Nodes(store).events(page.offset, page.limit))
        return reply({"items": items, "next": str(page.offset + page.limit) if len(items) == page.limit else None})

    async def _release(self, request: web.Request) -> web.Response:
        caller, query = operator_of(request), await body_of(request, NodeQuery)
        return reply(await self._consult(lambda store: release_node(store, query.node, f"by {caller.name}")))

    async def _reset(self, request: web.Request) -> web.Response:
        caller = operator_of(request)
        return reply({"was_tripped": await self._consult(lambda store: reset_breaker(store, caller.name))})

    async def _decisions(self, request: web.Request) -> web.Response:
        _, page = operator_of(request), query_of(request, DecisionQuery)
        at, _dash, id = page.after.partition("-")
        found = await self._consult(lambda store: store.latest_decisions((float(at or 1e18), id), page.limit))
        last = f"{found[-1][1].at!r}-{found[-1][0]}" if len(found) == page.limit else None
        return reply({"items": [decision for _, decision in found], "next": last})
