import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

from logwatch.config.schema import QuarantineConfig
from logwatch.ledger import postgres
from logwatch.ledger.database import LedgerError
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.outbox import Outbox
from logwatch.ledger.postgres import Postgres
from logwatch.ledger.shared import SharedLedger
from logwatch.model.trial import Trial
from logwatch.quarantine.review import Survey, review
from tests.integration.postgres.servers import PASSWORD
from tests.ledger.store_suite import TestStore  # noqa: F401
from tests.quarantine.suite import TestQuarantine, kernel_fault  # noqa: F401
from tests.support import json_lines, logwatch


@pytest.fixture(params=["direct", "pgbouncer"])
def store(request, server, database):
    way = server.bouncer() if request.param == "pgbouncer" else nullcontext()
    with way as port, closing(Postgres(server.url(database, port))) as connection:
        yield SharedLedger(connection)


def together(work, count=8):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_daemons_that_start_together_make_one_schema_and_one_fleet(connect):
    assert len(set(together(lambda n: connect().report_in(f"n{n}/0", f"n{n}")))) == 1
    assert Nodes(connect()).count() == 8


def test_racing_reviews_pass_no_cap(connect):
    stores = [connect() for _ in range(8)]

    def race(n):
        for k in range(5):
            kernel_fault(stores[n], f"n{n}-{k}")
            review(stores[n], QuarantineConfig(max_nodes=3, max_share=1), {}, Survey(0, {}))

    together(race)
    assert [node.state for node in Nodes(stores[0]).ranked()].count("quarantined") == 3


def test_one_daemon_gets_an_action_and_one_the_lead(connect):
    stores = [connect() for _ in range(8)]
    Outbox(stores[0].database).add("id", "hook", Trial("t"), "{}", 1.5)
    delivery = Outbox(stores[0].database).next_for("hook")
    assert sum(together(lambda n: Outbox(stores[n].database).claim(delivery, 100))) == 1
    assert sum(together(lambda n: stores[n].leads("job", f"n{n}"))) == 1
    assert stores[0].leads("job", "abler", rank=1)
    assert not any(together(lambda n: stores[n].leads("job", f"n{n}")))


def test_a_client_that_falls_silent_in_a_transaction_loses_its_locks(connect):
    silent, other = connect().database, connect().database
    with pytest.raises(LedgerError), silent.transaction():
        silent.lock("x")
        with other.transaction():
            other.lock("x")


def test_a_frozen_server_is_given_up_on(connect, monkeypatch):
    database = connect().database
    monkeypatch.setattr(postgres, "SILENCE_SECONDS", 1)
    ((backend,),) = database.execute("SELECT pg_backend_pid()")
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(LedgerError, match="no answer"):
            database.now()
    finally:
        os.kill(backend, signal.SIGCONT)
    monkeypatch.undo()
    assert database.now() == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(
    ("password", "status"), [("wrong-x9", 1), ("x9%zz", 2), ("a@x9", 2), ("x9/a", 2), ("12/x9", 2), ("x9?a", 1)]
)
def test_no_error_shows_the_password(url, password, status):
    result = logwatch("nodes", "--ledger", url.replace(PASSWORD, password))
    assert result.returncode == status and len(result.stderr.splitlines()) == 1
    assert "x9" not in result.stderr + result.stdout


def test_doctor_tells_whether_the_ledger_can_be_used(server, database, url, connect):
    def check(url):
        checks = json_lines(logwatch("doctor", "--json", "--ledger", url))
        return next((one["status"], one["detail"]) for one in checks if one["check"] == "ledger")

    assert check(url)[1].endswith("the first daemon will make its tables")
    connect().report_in("n1/0", "n1")
    assert check(url)[0] == "ok" and check(url.replace(PASSWORD, "wrong"))[0] == "failed"
    server.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    assert "read-only" in check(url)[1]
