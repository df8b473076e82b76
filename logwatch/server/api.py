"""The JSON API for trials. The commands use it too, over the Unix socket."""

import asyncio
from functools import partial
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from logwatch.engine.engine import Engine
from logwatch.ledger.history import Listing
from logwatch.server.access import caller_of, operator_of
from logwatch.server.app import body_of, query_of, reply


class PageQuery(Struct):
    after: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class TrialQuery(Struct, forbid_unknown_fields=True):
    trial: str


class VerdictQuery(TrialQuery):
    exit_code: Annotated[int, Meta(ge=-(2**31), lt=2**32)] | None = None


class TrialApi:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/v1/trials", self._trials),
            web.get("/api/v1/explanation", self._explanation),
            web.post("/api/v1/verdicts", self._verdict),
            web.post("/api/v1/releases", self._release),
        ]

    async def _trials(self, request: web.Request) -> web.Response:
        caller, page = caller_of(request), query_of(request, PageQuery)
        consult, listing, verdicts = self._engine.consult, Listing(), []
        trials = await consult(lambda store: store.trials_with_findings(page.after, page.limit, caller.owner))
        for trial in trials:
            verdicts.append(await consult(partial(listing.verdict, trial)))
            await asyncio.sleep(0)
        return reply({"items": verdicts, "next": trials[-1].key if len(trials) == page.limit else None})

    async def _explanation(self, request: web.Request) -> web.Response:
        caller, query = caller_of(request), query_of(request, TrialQuery)
        return reply(await self._engine.explain(await self._engine.find_trial(query.trial, caller.owner)))

    async def _verdict(self, request: web.Request) -> web.Response:
        caller, query = caller_of(request), await body_of(request, VerdictQuery)
        trial = await self._engine.find_trial(query.trial, caller.owner)
        return reply(await self._engine.verdict(trial, query.exit_code))

    async def _release(self, request: web.Request) -> web.Response:
        caller, query = operator_of(request), await body_of(request, TrialQuery)
        return reply(await self._engine.release(await self._engine.find_trial(query.trial), caller.name))
