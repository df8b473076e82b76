"""Actions still to deliver. Each is added in the transaction that decides it, and stays until its target takes it."""

from typing import Literal

from msgspec import Struct

from logwatch.ledger.database import Database
from logwatch.model.trial import Trial

State = Literal["pending", "delivered", "failed"]
_COLUMNS = "id, target, state, tries, due, error, body"


class Delivery(Struct, frozen=True):
    id: str
    target: str
    state: State
    tries: int
    due: float
    """When to try next, or when it was last tried if it is no longer pending."""
    error: str | None
    body: str


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, id: str, target: str, trial: Trial, body: str, now: float) -> None:
        self._database.execute(
            "INSERT INTO outbox VALUES (?, ?, ?, 'pending', 0, ?, NULL, ?) ON CONFLICT DO NOTHING",
            id,
            target,
            trial.key,
            now,
            body,
        )

    def next_for(self, target: str) -> Delivery | None:
        rows = self._database.execute(
            f"SELECT {_COLUMNS} FROM outbox WHERE state = 'pending' AND target = ? ORDER BY due LIMIT 1", target
        )
        return Delivery(*rows[0]) if rows else None

    def claim(self, delivery: Delivery, until: float) -> bool:
        """Of all who try with the same `delivery`, one gets it. It falls due again at `until`."""
        statement = """UPDATE outbox SET due = ? WHERE id = ? AND target = ? AND due = ? AND state = 'pending'
                       RETURNING id"""
        return bool(self._database.execute(statement, until, delivery.id, delivery.target, delivery.due))

    def tried(self, delivery: Delivery, state: State, due: float, error: str | None) -> None:
        self._database.execute(
            """UPDATE outbox SET state = ?, tries = tries + 1, due = ?, error = ?
               WHERE id = ? AND target = ? AND state = 'pending'""",
            state,
            due,
            error,
            delivery.id,
            delivery.target,
        )

    def give_up(self, before: float) -> None:
        """Fails what nobody has tried since `before`: its target is no longer configured."""
        self._database.execute(
            "UPDATE outbox SET state = 'failed', error = 'no such target' WHERE state = 'pending' AND due < ?", before
        )

    def depth(self) -> int:
        return int(self._database.execute("SELECT COUNT(*) FROM outbox WHERE state = 'pending'")[0][0])

    def of(self, trial: Trial) -> list[Delivery]:
        rows = self._database.execute(f"SELECT {_COLUMNS} FROM outbox WHERE trial = ? ORDER BY due", trial.key)
        return [Delivery(*row) for row in rows]
