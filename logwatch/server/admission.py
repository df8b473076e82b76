"""The HTTPS server that a Kubernetes API server calls as its admission webhook."""

import logging
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from aiohttp import web

from logwatch.errors import UsageError
from logwatch.server.app import body_of, reply, serving

log = logging.getLogger(__name__)

T = TypeVar("T")
_MAX_REVIEW_BYTES = 8 << 20


class Certificate:
    """`tls.crt` and `tls.key` in a folder, as a Secret mounts them. Each new connection gets the newest good pair."""

    def __init__(self, folder: str) -> None:
        self._files = os.path.join(folder, "tls.crt"), os.path.join(folder, "tls.key")
        try:
            self._stamp, self.context = self._stamps(), self._load()
        except OSError as error:
            raise UsageError(f"cannot use tls.crt and tls.key in {folder}: {error.strerror}") from None
        self._newest = self.context
        self.context.sni_callback = self._choose

    def _stamps(self) -> list[tuple[int, int, int]]:
        return [(info.st_ino, info.st_mtime_ns, info.st_size) for info in map(os.stat, self._files)]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self._files, password="")
        return context

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: object) -> None:
        try:
            if (stamp := self._stamps()) != self._stamp:
                self._stamp = stamp
                self._newest = self._load()
                log.info("reloaded %s", self._files[0])
        except OSError as error:
            log.warning("cannot reload %s, so the old certificate stays: %s", self._files[0], error.strerror)
        connection.context = self._newest


@asynccontextmanager
async def serving_reviews(
    kind: type[T], review: Callable[[T], Awaitable[object]], listen: str, certificate: Certificate
) -> AsyncIterator[None]:
    async def admit(request: web.Request) -> web.Response:
        try:
            return reply(await review(await body_of(request, kind)))
        except UsageError as error:
            return reply({"error": str(error)}, 400)

    app = web.Application(client_max_size=_MAX_REVIEW_BYTES)
    app.router.add_post("/admit", admit)
    async with serving(app, listen, tls=certificate.context):
        yield
