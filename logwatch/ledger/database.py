"""SQL databases, and the migrations that bring one up to date."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from logwatch.errors import LogwatchError

Migration = Sequence[str]


class LedgerError(LogwatchError):
    """The ledger cannot be read or written just now. Nothing that it held is lost."""


class Refused(LedgerError):
    """The database will never take these values."""


class Database(Protocol):
    """Statements are written in the SQL that SQLite and PostgreSQL share, with `?` for each value."""

    def execute(self, statement: str, *values: object) -> list[Any]: ...

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    def transaction(self) -> AbstractContextManager[None]:
        """Nests: only the outermost commits."""

    def lock(self, *names: str) -> None:
        """Until the transaction ends, no other gets past a lock of one of these names. Take all in one call."""

    def now(self) -> float:
        """The one clock of all who share the database."""

    def has_table(self, name: str) -> bool: ...

    def close(self) -> None: ...


def migrate(database: Database, part: str, migrations: Sequence[Migration]) -> None:
    """Runs the migrations of `part` that have not run. A released migration never changes: add another."""

    def version() -> int:
        rows = database.execute("SELECT version FROM schema_versions WHERE part = ?", part)
        return int(rows[0][0]) if rows else 0

    if database.has_table("schema_versions") and version() == len(migrations):
        return
    with database.transaction():
        database.lock("schema")
        database.execute("CREATE TABLE IF NOT EXISTS schema_versions (part TEXT PRIMARY KEY, version BIGINT NOT NULL)")
        if (found := version()) > len(migrations):
            raise LogwatchError(
                f"the ledger has format {found}, and this logwatch knows only up to {len(migrations)}: upgrade logwatch"
            )
        for migration in migrations[found:]:
            for statement in migration:
                database.execute(statement)
        database.execute(
            "INSERT INTO schema_versions VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET version = excluded.version",
            part,
            len(migrations),
        )


class Sqlite:
    """A commit survives the death of the process. A power cut may undo the last ones, each as a whole."""

    def __init__(self, path: str) -> None:
        self._path = path
        # Logs hold secrets. SQLite gives its side files the mode of this one.
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        try:
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=10, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._explained(error) from error
        for setting in (
            "journal_mode = WAL",
            "synchronous = NORMAL",
            "journal_size_limit = 8388608",
            "cache_size = -512",
        ):
            self.execute(f"PRAGMA {setting}")

    def execute(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._connection.rollback()

    def lock(self, *names: str) -> None:
        """A transaction here already shuts out every other."""

    def now(self) -> float:
        return time.time()

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def close(self) -> None:
        self._connection.close()

    def _explained(self, error: sqlite3.Error) -> LedgerError:
        return LedgerError(f"ledger {self._path}: {error}")
