"""Checks of a fleet's shared ledger."""

import time
from collections.abc import Iterator
from contextlib import closing

from logwatch.config.schema import Config
from logwatch.doctor.check import Check, failed, ok, warning
from logwatch.ledger.nodes import Nodes
from logwatch.text import listed

SKEW_SECONDS = 60
SILENT_SECONDS = 120


def shared_ledger(config: Config) -> Iterator[Check]:
    if config.ledger is None:
        return
    from logwatch.ledger.postgres import Postgres
    from logwatch.ledger.shared import SharedLedger

    with closing(Postgres(config.ledger)) as database:
        ((read_only, may_create),) = database.execute(
            """SELECT current_setting('transaction_read_only') = 'on',
                      COALESCE(has_schema_privilege(current_schema(), 'CREATE'), false)"""
        )
        if abs(skew := time.time() - (now := database.now())) > SKEW_SECONDS:
            yield warning("ledger", f"this host's clock differs from the database's by {skew:+.0f} s")
        if read_only:
            yield failed("ledger", f"{database.name} is read-only: name the primary")
        elif not database.has_table("fleet"):
            if may_create:
                yield ok("ledger", f"{database.name} answers; the first daemon will make its tables")
            else:
                yield failed(
                    "ledger", f"this role may not make tables in {database.name}: make it the database's owner"
                )
        else:
            ledger = SharedLedger(database)
            heard = dict(database.execute("SELECT node, MAX(heard) FROM readers GROUP BY node ORDER BY node"))
            silent = [node for node, at in heard.items() if at < now - SILENT_SECONDS]
            yield ok("ledger", f"{database.name} answers, with daemons on {len(heard) - len(silent)} nodes")
            if silent:
                yield warning("ledger", f"no daemon has reported in from {listed(silent)} for {SILENT_SECONDS} s")
            if breaker := Nodes(ledger).breaker():
                yield warning("quarantine", breaker.summary)
