"""Delivers each target's actions at least once. Each target has a task of its own, so a slow one delays no other."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from logwatch.ledger.database import LedgerError
from logwatch.ledger.outbox import Delivery, Outbox, State
from logwatch.ledger.store import Store

log = logging.getLogger(__name__)

FIRST_BACKOFF = 1
MAX_BACKOFF = 300
MAX_TRIES = 300
"""About a day."""
POLL_SECONDS = 5
"""How soon it notices an action that a command or another daemon added."""
CLAIM_SECONDS = 15
"""In a fleet, one daemon has an action for this long. Then another may take over."""

Consult = Callable[[Callable[[Store], Any]], Awaitable[Any]]


class Undelivered(Exception):
    def __init__(self, reason: str, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final


class Target(Protocol):
    name: str

    async def deliver(self, delivery: Delivery) -> None:
        """Raises `Undelivered`. Delivering the same thing twice must be harmless."""


class Dispatcher:
    def __init__(self, consult: Consult, targets: Sequence[Target], shared: bool = False) -> None:
        """Other daemons deliver from a `shared` outbox too."""
        self._consult, self._claim = consult, CLAIM_SECONDS if shared else 0
        self._wakes = {target: asyncio.Event() for target in targets}
        self.results: Counter[str] = Counter()
        self.depth = 0
        """How many actions were pending when it last looked."""

    def wake(self) -> None:
        for wake in self._wakes.values():
            wake.set()

    async def run(self) -> None:
        await asyncio.gather(*map(self._serve, self._wakes))

    async def _serve(self, target: Target) -> None:
        wake = self._wakes[target]

        def look(store: Store) -> tuple[Delivery | None, float, int]:
            outbox = Outbox(store.database)
            if not (depth := outbox.depth()) or (delivery := outbox.next_for(target.name)) is None:
                return None, POLL_SECONDS, depth
            now = store.database.now()
            mine = delivery.due <= now and outbox.claim(delivery, now + self._claim)
            return delivery if mine else None, min(delivery.due - now, POLL_SECONDS), depth

        while True:
            wake.clear()
            asked, wait = time.monotonic(), POLL_SECONDS
            with suppress(LedgerError):
                delivery, due_in, self.depth = await self._consult(look)
                if delivery is not None:
                    await self._try(target, delivery, asked + self._claim - time.monotonic() if self._claim else None)
                    continue
                wait = due_in
            with suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), wait)

    async def _try(self, target: Target, delivery: Delivery, seconds: float | None) -> None:
        state: State = "delivered"
        backoff, problem = 0.0, None
        try:
            await asyncio.wait_for(target.deliver(delivery), seconds)
        except TimeoutError:
            return  # The claim has run out, so it may be another daemon's by now.
        except Undelivered as error:
            problem = str(error)
            if error.final or delivery.tries + 1 >= MAX_TRIES:
                state = "failed"
                log.error("%s: %s; given up", target.name, error)
            else:
                state, backoff = (
                    "pending",
                    min(FIRST_BACKOFF * 2**delivery.tries, MAX_BACKOFF) * random.uniform(0.75, 1),
                )
                log.warning("%s: %s; next try in %.0f s", target.name, error, backoff)
        self.results["failure" if problem else "success"] += 1
        while True:
            with suppress(LedgerError):
                await self._consult(
                    lambda store: Outbox(store.database).tried(delivery, state, store.database.now() + backoff, problem)
                )
                return
            await asyncio.sleep(1)
