"""Lists the experiments in a SQL ledger."""

from collections.abc import Iterable

from msgspec import json

from logwatch.ledger.store import Store, encoded, experiment_key
from logwatch.model.experiment import Experiment, Waiting


def experiment_keys(store: Store, after: str, limit: int, owner: str | None = None) -> list[str]:
    """One page, in order."""
    rows = store.database.execute(
        """SELECT experiment FROM attempts JOIN trials USING (trial) WHERE experiment > ? AND owner = COALESCE(?, owner)
           UNION SELECT experiment FROM waiting WHERE experiment > ? AND owner = COALESCE(?, owner)
           ORDER BY experiment LIMIT ?""",
        *(after, owner, after, owner, limit),
    )
    return [key for (key,) in rows]


def experiment_at(key: str, store: Store) -> Experiment:
    return store.roll_up(*json.decode(key, type=tuple[str, str])).report()


def put_waiting(queue: Iterable[Waiting], store: Store) -> None:
    """Replaces the whole queue."""
    rows = [(experiment_key(one.experiment, one.owner), one.owner, encoded(one)) for one in queue]
    with store.database.transaction():
        store.database.lock("waiting")
        store.database.execute("DELETE FROM waiting")
        store.database.execute_many("INSERT INTO waiting VALUES (?, ?, ?)", rows)
