"""Follows a set of objects through outages, throttling and expired watches."""

import asyncio
import logging
import random
from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import json

from logwatch.schedulers.kubernetes.api import Api, ApiError
from logwatch.schedulers.kubernetes.objects import Object

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)

RETRY_SECONDS = 1
"""Short, to be back before the Job controller is."""
_ABSENT_SECONDS = 30


class Watch(Generic[T]):
    """Calls `changed(object, gone)` for each object at the start, and for each change. `query` holds selectors."""

    def __init__(self, api: Api, path: str, kind: type[T], changed: Callable[[T, bool], None], **query: str) -> None:
        self._api, self._path, self._kind, self._changed, self._query = api, path, kind, changed, query
        self.objects: dict[str, T] = {}
        """By UID."""
        self.current = asyncio.Event()
        """Set while `objects` follows the server."""
        self.failures = 0
        self._version = ""

    async def run(self) -> None:
        complained = False
        while True:
            try:
                if not self._version:
                    await self._list()
                complained = False
                await self._follow()
            except ApiError as error:
                # A resumed watch does not say when it has caught up. A list does.
                self._version = ""
                if error.status == 404:
                    # A custom resource that is not installed has no objects.
                    self.current.set()
                    await asyncio.sleep(_ABSENT_SECONDS)
                    continue
                self.current.clear()
                self.failures += 1
                if error.status != 410 and not complained:
                    log.warning("cannot watch %s, and will keep trying: %s", self._path, error)
                    complained = True
                await asyncio.sleep(error.retry_after or RETRY_SECONDS * random.uniform(0.5, 1))

    async def _list(self) -> None:
        page = await self._api.list(self._path, self._kind, **self._query)
        listed = {item.metadata.uid for item in page.items}
        for uid in self.objects.keys() - listed:
            self._note(self.objects[uid], gone=True)
        for item in page.items:
            if self.objects.get(item.metadata.uid) != item:
                self._note(item, gone=False)
        self._version = page.metadata.resource_version
        self.current.set()

    async def _follow(self) -> None:
        async with self._api.watch(self._path, self._version, **self._query) as events:
            async for event in events:
                if event.type == "BOOKMARK":
                    self._version = json.decode(event.object, type=Object).metadata.resource_version
                    continue
                item = json.decode(event.object, type=self._kind)
                self._version = item.metadata.resource_version
                self._note(item, gone=event.type == "DELETED")

    def _note(self, item: T, gone: bool) -> None:
        if gone:
            self.objects.pop(item.metadata.uid, None)
        else:
            self.objects[item.metadata.uid] = item
        self._changed(item, gone)
