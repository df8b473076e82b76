"""The read-only status page. It runs no script, and the templates escape every value."""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from aiohttp import web

from logwatch.engine.engine import Engine
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.store import Store
from logwatch.server.access import operator_of
from logwatch.server.api import TrialQuery
from logwatch.server.app import query_of
from logwatch.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment

MAX_NODES = 500
MAX_EVENTS = 50
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("logwatch.server"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["moment"] = lambda at: f"{datetime.fromtimestamp(at, UTC):%b %d %H:%M:%S}"
    return templates


def _render(template: str, **values: object) -> web.Response:
    text = _templates().get_template(template).render(values)
    return web.Response(text=text, content_type="text/html", headers=_HEADERS)


def _overview(store: Store) -> dict[str, object]:
    nodes = Nodes(store)
    decisions = [decision for _, decision in store.latest_decisions((1e18, ""), MAX_EVENTS)]
    timeline = [(decision.at, decision, None) for decision in decisions]
    events = [(event.at, None, event) for event in nodes.events(0, MAX_EVENTS)]
    return {
        "nodes": nodes.ranked(0, MAX_NODES),
        "node_count": nodes.count(),
        "breaker": nodes.breaker(),
        "timeline": sorted([*timeline, *events], key=lambda entry: -entry[0])[:MAX_EVENTS],
    }


class StatusPage:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._home), web.get("/trial", self._trial)]

    async def _home(self, request: web.Request) -> web.Response:
        operator_of(request)
        return _render("home.html", **await self._engine.consult(_overview))

    async def _trial(self, request: web.Request) -> web.Response:
        operator_of(request)
        trial = await self._engine.find_trial(query_of(request, TrialQuery).trial)
        return _render("trial.html", trial=await self._engine.explain(trial))
