"""PostgreSQL as a `Database`. It keeps no session state, so it works through PgBouncer in transaction mode."""

import os
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from logwatch.errors import UsageError
from logwatch.ledger.database import LedgerError, Refused

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict, make_conninfo
except ImportError:
    raise UsageError("a PostgreSQL ledger needs: pip install '.[postgres]' in a checkout") from None

SILENCE_SECONDS = 10
"""A connection that has not answered for this long is dropped."""
_DEFAULTS = {"connect_timeout": "3", "application_name": "logwatch", "keepalives_idle": "30"}
# A daemon that is cut off in a transaction must not keep its locks.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL lock_timeout = '8s'"""


def _settings(url: str) -> dict[str, Any]:
    # libpq's own message quotes the URL, and it takes what follows a stray @ or / in a password for the address.
    with suppress(psycopg.Error, ValueError):
        settings = conninfo_to_dict(url)
        host, port, name = (str(settings.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" not in host + name and re.fullmatch("[0-9,]*", port):
            return settings
    raise UsageError("ledger: not a valid PostgreSQL URL. In a password, write @ as %40, / as %2F and % as %25")


def without_password(url: str) -> str:
    return make_conninfo(**{key: value for key, value in sorted(_settings(url).items()) if "password" not in key})


class Postgres:
    """For one thread. It connects at first use, and again after a connection is lost."""

    def __init__(self, url: str) -> None:
        self._settings = _DEFAULTS | _settings(url) | {"client_encoding": "utf8"}
        address = ":".join(self._settings[key] for key in ("host", "port") if key in self._settings)
        self.name = f"postgresql://{address}/{self._settings.get('dbname', '')}"
        self._connection: psycopg.Connection[Any] | None = None
        self._in_transaction = False
        self._asked: float | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def execute(self, statement: str, *values: object) -> list[Any]:
        was_open = self._connection is not None
        try:
            with self._talking() as connection:
                cursor = connection.execute(_translated(statement), _cleaned(values))
                return cursor.fetchall() if cursor.rownumber is not None else []
        except _Lost:
            # The server may have restarted while the connection lay idle.
            if was_open and not self._in_transaction:
                return self.execute(statement, *values)
            raise

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        if len(rows := list(rows)) == 1:
            self.execute(statement, *rows[0])
        elif rows:
            with self._talking() as connection:
                connection.cursor().executemany(_translated(statement), map(_cleaned, rows))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self.execute(_BEGIN)
        self._in_transaction = True
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(LedgerError):
                self.execute("ROLLBACK")
            raise
        finally:
            self._in_transaction = False

    def lock(self, *names: str) -> None:
        self.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended('logwatch ' || name, 0)) FROM unnest(?::text[]) name",
            sorted(names),
        )

    def now(self) -> float:
        return float(self.execute("SELECT date_part('epoch', clock_timestamp())")[0][0])

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT to_regclass(?) IS NOT NULL", name)[0][0])

    def close(self) -> None:
        """May be called from any thread, and then ends the statement under way."""
        self._closed.set()
        if self._asked is not None:
            self._hang_up()
        elif self._connection is not None:
            self._connection.close()

    @contextmanager
    def _talking(self) -> Iterator[psycopg.Connection[Any]]:
        if self._closed.is_set() or (self._connection is None and self._in_transaction):
            raise LedgerError(f"ledger {self.name}: the connection is closed")
        self._asked = asked = time.monotonic()
        try:
            if self._connection is None:
                settings = make_conninfo(**self._settings)
                self._connection = psycopg.connect(settings, autocommit=True, prepare_threshold=None)
            yield self._connection
        except psycopg.Error as error:
            message = f"ledger {self.name}: " + " ".join(str(error).partition("\n")[0].split())
            if self._connection is None or not self._connection.closed:
                refused = isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded)
                raise (Refused if refused else LedgerError)(message) from None
            self._connection.close()
            self._connection = None
            if time.monotonic() - asked > SILENCE_SECONDS:
                raise LedgerError(f"ledger {self.name}: no answer in {SILENCE_SECONDS} s") from None
            raise _Lost(message) from None
        finally:
            self._asked = None

    def _watch(self) -> None:
        """TCP's own timeouts do not notice a frozen server, or a pooler that waits for one."""
        while not self._closed.wait(1):
            if (asked := self._asked) is not None and time.monotonic() - asked > SILENCE_SECONDS:
                self._hang_up()

    def _hang_up(self) -> None:
        if (connection := self._connection) is not None:
            with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as peer:
                peer.shutdown(socket.SHUT_RDWR)


class _Lost(LedgerError):
    pass


def _translated(statement: str) -> str:
    if statement.startswith("CREATE TABLE"):
        # Text sorts by code point, as in SQLite: the search by suffix and the paging depend on it.
        statement = statement.replace(" TEXT", ' TEXT COLLATE "C"')
    return statement.replace("%", "%%").replace("?", "%s")


def _cleaned(values: Sequence[object]) -> list[object]:
    """PostgreSQL's text cannot hold a NUL. Bodies are JSON, which escapes it, so they come back unchanged."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
