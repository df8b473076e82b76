"""Asks a running daemon, over the Unix socket in its state folder."""

import http.client
import socket
from collections.abc import Iterator
from contextlib import closing
from typing import Generic, TypeVar
from urllib.parse import urlencode

from msgspec import Struct, json

from logwatch.errors import LogwatchError, UsageError
from logwatch.ledger.explanation import Explanation
from logwatch.ledger.history import UnknownTrial
from logwatch.ledger.local import socket_address
from logwatch.model.experiment import Experiment
from logwatch.model.verdict import Verdict

T = TypeVar("T")
TIMEOUT_SECONDS = 150


class NoDaemon(LogwatchError):
    pass


class Page(Struct, Generic[T]):
    items: list[T]
    next: str | None


class Client:
    def __init__(self, state: str) -> None:
        self._state = state

    def call(self, kind: type[T], path: str, body: object = None) -> T:
        """Posts `body`, or gets `path` if there is none."""
        with socket.socket(socket.AF_UNIX) as peer, closing(http.client.HTTPConnection("logwatch")) as connection:
            peer.settimeout(TIMEOUT_SECONDS)
            try:
                with socket_address(self._state) as address:
                    peer.connect(address)
                connection.sock = peer
                connection.request(*(("GET", path) if body is None else ("POST", path, json.encode(body))))
                response = connection.getresponse()
                data = response.read()
            except (FileNotFoundError, ConnectionError, http.client.HTTPException):
                raise NoDaemon(f"no daemon is running on the state folder {self._state}") from None
            except TimeoutError:
                raise LogwatchError(f"the daemon did not answer in {TIMEOUT_SECONDS} s") from None
        if response.status >= 500:
            raise LogwatchError("the daemon failed to answer; its log says why")
        if response.status != 200:
            raise {400: UsageError, 404: UnknownTrial}.get(response.status, LogwatchError)(json.decode(data)["error"])
        return json.decode(data, type=kind)

    def status(self) -> Iterator[Verdict]:
        return self._pages(Page[Verdict], "/api/v1/trials")

    def experiments(self) -> list[Experiment]:
        return list(self._pages(Page[Experiment], "/api/v1/experiments"))

    def _pages(self, kind: type[Page[T]], path: str) -> Iterator[T]:
        after: str | None = ""
        while after is not None:
            page = self.call(kind, f"{path}?" + urlencode({"after": after, "limit": 1000}))
            yield from page.items
            after = page.next

    def explain(self, name: str) -> Explanation:
        return self.call(Explanation, "/api/v1/explanation?" + urlencode({"trial": name}))

    def verdict(self, name: str, exit_code: int | None) -> Verdict:
        return self.call(Verdict, "/api/v1/verdicts", {"trial": name, "exit_code": exit_code})

    def release(self, name: str) -> Verdict:
        return self.call(Verdict, "/api/v1/releases", {"trial": name})
