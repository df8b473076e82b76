"""Delivers each target's actions at least once. Each target has a task of its own, so a slow one delays no other."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from logwatch.ledger.database import LedgerError
from logwatch.ledger.outbox import Delivery, Outbox

log = logging.getLogger(__name__)

FIRST_BACKOFF = 1
MAX_BACKOFF = 300
MAX_TRIES = 300
"""About a day."""


class Undelivered(Exception):
    def __init__(self, reason: str, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final


class Target(Protocol):
    name: str

    async def deliver(self, delivery: Delivery) -> None:
        """Raises `Undelivered`. Delivering the same thing twice must be harmless."""


class Dispatcher:
    def __init__(self, outbox: Outbox, targets: Sequence[Target]) -> None:
        self._outbox = outbox
        self._wakes = {target: asyncio.Event() for target in targets}
        self.results: Counter[str] = Counter()

    def wake(self) -> None:
        for wake in self._wakes.values():
            wake.set()

    async def run(self) -> None:
        await asyncio.gather(*map(self._serve, self._wakes))

    async def _serve(self, target: Target) -> None:
        wake = self._wakes[target]
        while True:
            wake.clear()
            try:
                delivery = self._outbox.next_for(target.name)
                wait = MAX_BACKOFF if delivery is None else delivery.due - time.time()
                if delivery is not None and wait <= 0:
                    await self._try(target, delivery)
                    continue
            except LedgerError:
                wait = 5
            with suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), wait)

    async def _try(self, target: Target, delivery: Delivery) -> None:
        try:
            await target.deliver(delivery)
        except Undelivered as error:
            self.results["failure"] += 1
            if error.final or delivery.tries + 1 >= MAX_TRIES:
                log.error("%s: %s; given up", target.name, error)
                self._outbox.tried(delivery, "failed", time.time(), str(error))
            else:
                backoff = min(FIRST_BACKOFF * 2**delivery.tries, MAX_BACKOFF) * random.uniform(0.75, 1)
                log.warning("%s: %s; next try in %.0f s", target.name, error, backoff)
                self._outbox.tried(delivery, "pending", time.time() + backoff, str(error))
        else:
            self.results["success"] += 1
            self._outbox.tried(delivery, "delivered", time.time(), None)
