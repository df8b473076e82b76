"""The trials that have changed on a reader's own disk since it last published them."""

from collections.abc import Iterable

from msgspec import json

from logwatch.ledger.database import migrate
from logwatch.ledger.local import LocalLedger
from logwatch.model.trial import Trial

MIGRATIONS = (
    (
        "CREATE TABLE unpublished (trial TEXT PRIMARY KEY, version BIGINT NOT NULL, since REAL NOT NULL)",
        "CREATE INDEX unpublished_by_time ON unpublished (since)",
    ),
)
_NOW = "(julianday('now') - 2440587.5) * 86400"
_AGAIN = "ON CONFLICT (trial) DO UPDATE SET version = version + 1"
_MARKS = "SELECT body, version FROM unpublished JOIN trials USING (trial)"

Marks = dict[Trial, int]
"""Each with a number that rises when the trial changes again."""


class Unpublished:
    def __init__(self, ledger: LocalLedger) -> None:
        """From now on, the transaction that writes an attempt or a report also marks its trial."""
        self._database = ledger.database
        migrate(self._database, "unpublished", MIGRATIONS)
        for table in ("attempts", "reports"):
            for event in ("INSERT", "UPDATE"):
                self._database.execute(
                    f"""CREATE TEMP TRIGGER mark_{table}_{event} AFTER {event} ON {table}
                        BEGIN INSERT INTO unpublished VALUES (NEW.trial, 0, {_NOW}) {_AGAIN}; END"""
                )

    def mark_all(self) -> None:
        self._database.execute(f"INSERT INTO unpublished SELECT trial, 0, {_NOW} FROM trials WHERE true {_AGAIN}")

    def next(self, limit: int) -> Marks:
        """The newest news first: after an outage, those trials are the ones that can still be helped."""
        return self._marks(f"{_MARKS} ORDER BY since DESC LIMIT ?", limit)

    def among(self, trials: Iterable[Trial]) -> Marks:
        keys = json.encode([trial.key for trial in trials]).decode()
        return self._marks(f"{_MARKS} WHERE trial IN (SELECT value FROM json_each(?))", keys)

    def clear(self, marks: Marks) -> None:
        statement = "DELETE FROM unpublished WHERE trial = ? AND version = ?"
        self._database.execute_many(statement, [(trial.key, version) for trial, version in marks.items()])

    def backlog(self) -> tuple[int, float]:
        """How many trials wait, and the seconds that the oldest has."""
        statement = f"SELECT COUNT(*), COALESCE({_NOW} - MIN(since), 0) FROM unpublished JOIN trials USING (trial)"
        count, seconds = self._database.execute(statement)[0]
        return count, max(seconds, 0)

    def _marks(self, statement: str, *values: object) -> Marks:
        rows = self._database.execute(statement, *values)
        return {json.decode(body, type=Trial): version for body, version in rows}
