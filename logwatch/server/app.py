"""The HTTP server: metrics and health in the open, and whatever routes its owner adds."""

import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from ssl import SSLContext
from typing import TypeVar

import msgspec
from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from logwatch.config.addresses import split_listen
from logwatch.errors import LogwatchError, UsageError
from logwatch.ledger.history import UnknownTrial
from logwatch.ledger.local import socket_address

log = logging.getLogger(__name__)

T = TypeVar("T")
Check = Callable[[], str | None]
"""Returns what is wrong, if anything."""

MAX_REQUEST_BYTES = 64 * 1024


def reply(value: object, status: int = 200) -> web.Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return web.Response(
        body=msgspec.json.encode(value), status=status, content_type="application/json", headers=headers
    )


async def body_of(request: web.Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"bad request: {error}") from None


def query_of(request: web.Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"bad query: {error}") from None


@web.middleware
async def _errors_as_json(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except LogwatchError as error:
        status = 404 if isinstance(error, UnknownTrial) else 400 if isinstance(error, UsageError) else 409
        return reply({"error": str(error)}, status)
    except web.HTTPClientError as error:
        response = reply({"error": error.text}, error.status)
        response.headers.update(
            {key: error.headers[key] for key in ("Allow", "WWW-Authenticate") if key in error.headers}
        )
        return response


def make_app(registry: CollectorRegistry, unhealthy: Check, unready: Check) -> web.Application:
    async def metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(registry), headers={"Content-Type": content_type})

    def probe(check: Check) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handler(request: web.Request) -> web.Response:
            problem = check()
            return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

        return handler

    app = web.Application(middlewares=[_errors_as_json], client_max_size=MAX_REQUEST_BYTES)
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/healthz", probe(unhealthy))
    app.router.add_get("/readyz", probe(unready))
    return app


@asynccontextmanager
async def serving(
    app: web.Application, listen: str, state: str | None = None, tls: SSLContext | None = None
) -> AsyncIterator[None]:
    """Serves on `listen`, and on the socket in the `state` folder."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        host, port = split_listen(listen)
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except OSError as error:
            raise LogwatchError(f"cannot listen on {listen}: {error.strerror}; choose another with --listen") from None
        log.info(
            "listening on %s://%s:%d",
            "https" if tls else "http",
            f"[{host}]" if ":" in host else host,
            runner.addresses[0][1],
        )
        if state is None:
            yield
            return
        with socket_address(state) as address:
            try:
                await web.UnixSite(runner, address, backlog=4096).start()
                os.chmod(address, 0o666)
                yield
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(address)
    finally:
        await runner.cleanup()
