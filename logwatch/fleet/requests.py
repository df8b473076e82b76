"""How one daemon or command asks others to read to the end. Requests lie in the shared ledger, where daemons poll."""

import os
from collections.abc import Sequence

from msgspec import Struct, json
from msgspec.structs import replace

from logwatch.ledger.shared import SharedLedger
from logwatch.ledger.store import encoded
from logwatch.model.decision import Decision
from logwatch.model.trial import Trial

LIVE_SECONDS = 600
ROLL_CALL_READERS = 64
"""A fleet of up to this many daemons is asked as a whole, in case one has a log that it has not yet told of."""


class Request(Struct, frozen=True, omit_defaults=True):
    name: str
    trial: Trial | None = None
    """None asks for every trial that `name` may stand for."""
    failed: bool = False
    """Its latest attempt is known to have failed."""
    gang: Sequence[Trial] = ()
    decisions: Sequence[Decision] = ()
    """Those that a command recorded, for one daemon to count and tell of."""


class Asked(Struct, frozen=True):
    id: str
    holders: frozenset[str]
    """The readers that are known to hold logs of the trial."""
    others: frozenset[str]


class Requests:
    def __init__(self, ledger: SharedLedger) -> None:
        self._ledger, self._database = ledger, ledger.database

    def ask(self, request: Request, asker: str | None, roll_call: bool = True) -> Asked:
        now, holders, others = self._database.now(), set[str](), set[str]()
        live = now - LIVE_SECONDS
        attempt = self._ledger.attempts(request.trial)[-1:] if request.trial else []
        gang: Sequence[Trial] = ()
        scheduled = bool(attempt and attempt[0].scheduler)
        if attempt:
            gang = self._ledger.gang(attempt[0]) if attempt[0].gang_id else ()
            trials = [trial.key for trial in (attempt[0].trial, *gang)]
            # A daemon that died with an earlier attempt is not waited for.
            holders = self._readers(
                """SELECT reader FROM holders LEFT JOIN readers USING (reader) WHERE trial = ANY(?)
                   AND (attempt >= ? OR heard > ?)
                   UNION SELECT reader FROM readers WHERE node = ANY(?) AND heard > ?""",
                *(trials, attempt[0].number, live, list(attempt[0].nodes) if scheduled else [], live),
            )
        if roll_call and not scheduled:
            others = self._readers("SELECT reader FROM readers WHERE heard > ? LIMIT ?", live, ROLL_CALL_READERS + 1)
        others = others - holders if len(others) <= ROLL_CALL_READERS else set()
        asked = Asked(os.urandom(8).hex(), frozenset(holders - {asker}), frozenset(others - {asker}))
        self._post(asked.id, sorted(asked.holders | asked.others), replace(request, gang=gang), now)
        return asked

    def tell_one(self, request: Request) -> None:
        readers = self._readers("SELECT reader FROM readers ORDER BY heard DESC LIMIT 1")
        self._post(os.urandom(8).hex(), list(readers), request, self._database.now())

    def waiting_for(self, reader: str) -> list[tuple[str, Request]]:
        rows = self._database.execute("SELECT id, body FROM requests WHERE reader = ? AND answer IS NULL", reader)
        return [(id, json.decode(body, type=Request)) for id, body in rows]

    def answer(self, reader: str, ids: Sequence[str], errors: Sequence[str]) -> None:
        statement = "UPDATE requests SET answer = ? WHERE reader = ? AND id = ANY(?)"
        self._database.execute(statement, encoded(errors), reader, list(ids))

    def take_answers(self, id: str) -> dict[str, list[str]]:
        """By reader, what it could not read. A request that is still open stays, for when its daemon is back."""
        statement = "DELETE FROM requests WHERE id = ? AND answer IS NOT NULL RETURNING reader, answer"
        return {reader: json.decode(answer) for reader, answer in self._database.execute(statement, id)}

    def age_out(self, now: float) -> None:
        statement = "DELETE FROM requests WHERE at < ? AND (answer IS NOT NULL OR at < ?)"
        self._database.execute(statement, now - LIVE_SECONDS, now - 86400)

    def _readers(self, statement: str, *values: object) -> set[str]:
        return {row[0] for row in self._database.execute(statement, *values)}

    def _post(self, id: str, readers: list[str], request: Request, now: float) -> None:
        if readers:
            statement = "INSERT INTO requests SELECT unnest(?::text[]), ?, ?, ? ON CONFLICT DO NOTHING"
            self._database.execute(statement, readers, id, now, encoded(request))
