"""Sends a reader's changed trials to the shared ledger. A mark goes only once the database has committed."""

import asyncio
import logging
from collections.abc import Callable, Iterable

from logwatch.fleet.link import Link
from logwatch.fleet.publication import Publication, publish
from logwatch.ledger.database import Refused
from logwatch.ledger.local import LocalLedger
from logwatch.ledger.unpublished import Marks, Unpublished
from logwatch.model.decision import Decision
from logwatch.model.trial import Trial

log = logging.getLogger(__name__)

BATCH = 50
"""Trials to a transaction, which holds their locks."""


class Publisher:
    def __init__(self, local: LocalLedger, link: Link, reader: str, decided: Callable[[list[Decision]], None]) -> None:
        self._local, self._link, self._reader, self._decided = local, link, reader, decided
        self.unpublished = Unpublished(local)
        self._wanted: set[Trial] = set()
        self._turn = asyncio.Lock()

    async def flush(self, trials: Iterable[Trial]) -> None:
        """Publishes these ahead of the backlog. Callers that come together share a transaction."""
        self._wanted |= (mine := set(trials))
        async with self._turn:
            while mine & self._wanted:
                batch = {*list(mine & self._wanted)[:BATCH], *list(self._wanted)[:BATCH]}
                self._wanted -= batch
                try:
                    await self._send(self.unpublished.among(batch))
                except BaseException:
                    self._wanted |= batch
                    raise

    async def send_some(self) -> bool:
        """Returns whether there was anything to send."""
        async with self._turn:
            await self._send(marks := self.unpublished.next(BATCH))
        return bool(marks)

    async def _send(self, marks: Marks) -> None:
        if not marks:
            return
        loop, publications = asyncio.get_running_loop(), [Publication.of(t, self._local, self._reader) for t in marks]
        try:
            # The decisions are told even if the caller has stopped waiting by then.
            await self._link.call(
                lambda ledger: loop.call_soon_threadsafe(self._decided, publish(ledger, self._reader, publications))
            )
        except Refused as error:
            if len(marks) > 1:
                for trial, version in marks.items():
                    await self._send({trial: version})
                return
            log.error("%s cannot be published: %s", publications[0].trial.id, error)
        with self._local.database.transaction():
            self.unpublished.clear(marks)
