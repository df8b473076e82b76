"""The way to the shared ledger from an event loop. Every call runs in one thread, so none can hold up reading."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from msgspec import DecodeError

from logwatch.errors import LogwatchError
from logwatch.ledger.database import LedgerError
from logwatch.ledger.postgres import Postgres
from logwatch.ledger.shared import SharedLedger

T = TypeVar("T")


class Link:
    def __init__(self, url: str) -> None:
        self._database, self._thread = Postgres(url), ThreadPoolExecutor(1)
        self._ledger: SharedLedger | None = None
        self.name = self._database.name

    async def call(self, work: Callable[[SharedLedger], T]) -> T:
        """Raises `LedgerError`. Work that has begun runs on if its caller is cancelled."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    @asynccontextmanager
    async def within(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise LedgerError(f"ledger {self.name}: no answer in {seconds:g} s") from None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._database.close()

    def _run(self, work: Callable[[SharedLedger], T]) -> T:
        try:
            self._ledger = self._ledger or SharedLedger(self._database)
        except LogwatchError as error:
            raise LedgerError(str(error)) from None
        try:
            return work(self._ledger)
        except DecodeError as error:
            raise LedgerError(f"ledger {self.name} holds a record that this logwatch cannot read: {error}") from None
        except LedgerError:
            # What answers next may be a new database, with no tables yet.
            self._ledger = None
            raise
