"""The state folder: what stays on the reader's own disk."""

import fcntl
import os
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from logwatch.ledger.database import Sqlite, migrate
from logwatch.ledger.store import Store, encoded

T = TypeVar("T")

MIGRATIONS = (
    (
        "CREATE TABLE cursors (id TEXT PRIMARY KEY, path BLOB NOT NULL, inode TEXT NOT NULL, gone REAL, body BLOB)",
        "CREATE INDEX cursors_by_path ON cursors (path)",
        "CREATE INDEX cursors_by_inode ON cursors (inode)",
        "CREATE TABLE memory (name TEXT PRIMARY KEY, body TEXT NOT NULL)",
    ),
)


def ledger_path(state: str) -> str:
    return os.path.join(state, "ledger.db")


def make_state_folder(state: str) -> None:
    """Other users may pass through it to the daemon's socket, and read nothing in it."""
    os.makedirs(state, 0o711, exist_ok=True)


@contextmanager
def socket_address(state: str) -> Iterator[str]:
    """The daemon's socket, by a name that stays within the 108 bytes of an address however deep the folder lies."""
    folder = os.open(state, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/logwatch.sock"
    finally:
        os.close(folder)


def try_lock(state: str, name: str) -> int | None:
    """A descriptor that holds the lock until it is closed or the process dies, or None if another holds it."""
    fd = os.open(os.path.join(state, f"{name}.lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    return fd


class LocalLedger(Store):
    """A store that also holds cursors, so that a finding and the cursor past it commit together."""

    def __init__(self, state: str) -> None:
        make_state_folder(state)
        super().__init__(Sqlite(ledger_path(state)))
        migrate(self.database, "local", MIGRATIONS)

    def remember(self, name: str, value: object) -> None:
        self.database.execute("INSERT OR REPLACE INTO memory VALUES (?, ?)", name, encoded(value))

    def forget(self, name: str) -> None:
        self.database.execute("DELETE FROM memory WHERE name = ?", name)

    def recall(self, name: str, kind: type[T]) -> T | None:
        return next(iter(self.select(kind, "SELECT body FROM memory WHERE name = ?", name)), None)

    def recall_all(self, prefix: str, kind: type[T]) -> list[T]:
        return self.select(kind, "SELECT body FROM memory WHERE name >= ? AND name < ?", prefix, prefix + "\U0010ffff")

    def shared_ledger(self) -> str | None:
        """Where the last daemon published, without the password."""
        return self.recall("ledger", str) or None

    def put_cursors(self, rows: Iterable[tuple[str, str, int, float | None, bytes]]) -> None:
        """Each row is an id, a path, an inode number, when the file stopped being followed, and the cursor."""
        self.database.execute_many(
            "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)",
            [(id, os.fsencode(path), str(inode), gone, body) for id, path, inode, gone, body in rows],
        )

    def cursors(self, path: str, inode: int) -> list[tuple[str, bytes]]:
        """The newest first."""
        rows = self.database.execute(
            "SELECT path, body FROM cursors WHERE (path = ? AND gone IS NULL) OR inode = ? ORDER BY rowid DESC",
            os.fsencode(path),
            str(inode),
        )
        return [(os.fsdecode(at), body) for at, body in rows]

    def followed_paths(self, folder: str) -> list[tuple[str, int]]:
        """The paths and inode numbers of the files below `folder` that were being followed."""
        start = os.fsencode(folder.rstrip("/"))
        statement = "SELECT path, inode FROM cursors WHERE path > ? AND path < ? AND gone IS NULL"
        return [(os.fsdecode(at), int(n)) for at, n in self.database.execute(statement, start + b"/", start + b"0")]

    def age_out_cursors(self, followed: Container[str], now: float, before: float) -> None:
        """A cursor outlives its trial for as long as its file exists, so an old log never comes back as news."""
        with self.database.transaction():
            rows = self.database.execute("SELECT id, gone FROM cursors")
            self.database.execute_many(
                "UPDATE cursors SET gone = ? WHERE id = ?",
                [(None if id in followed else now, id) for id, gone in rows if (id in followed) != (gone is None)],
            )
            self.database.execute("DELETE FROM cursors WHERE gone < ?", before)
