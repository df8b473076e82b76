from contextlib import ExitStack, closing

import pytest

from logwatch.ledger.postgres import Postgres
from logwatch.ledger.shared import SharedLedger
from tests.daemon import Daemon, append
from tests.integration.postgres.servers import PASSWORD, Server
from tests.support import json_lines, logwatch


@pytest.fixture(scope="session")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def database(server):
    return server.new_database()


@pytest.fixture
def url(server, database):
    return server.url(database)


@pytest.fixture
def connect(url):
    with ExitStack() as stack:
        yield lambda: SharedLedger(stack.enter_context(closing(Postgres(url))))


@pytest.fixture
def store(connect):
    return connect()


class Fleet:
    """Each node has a folder of its own, as on a local disk. Commands run as on a host without a daemon."""

    def __init__(self, folder, url, stack):
        self.folder, self.url, self._stack, self.daemons = folder, url, stack, {}
        append(folder / "patient.yaml", "fleet: {wait: 40}")

    def add(self, node, config="", url=None, pattern=None, wait=40, **options):
        home = self.folder / node
        append(home / "config.yaml", f"ledger: {url or self.url}\nnode: {node}\nfleet: {{wait: {wait}}}\n{config}")
        pattern = pattern or f"{home}/logs/{{trial}}/{{attempt}}/{{node}}.log"
        self.daemons[node] = Daemon(home, "-c", home / "config.yaml", pattern, **options)
        return self._stack.enter_context(self.daemons[node])

    def write(self, node, trial, text, attempt=0):
        append(path := self.folder / node / "logs" / trial / str(attempt) / f"{node}.log", text)
        return path

    def run(self, *args):
        result = logwatch(*args, "--ledger", self.url, "-c", self.folder / "patient.yaml")
        assert PASSWORD not in result.stdout + result.stderr
        return result

    def ask(self, *args):
        result = self.run(*args, "--json")
        assert result.returncode in (0, 3), result.stderr
        return json_lines(result)

    def metric(self, name):
        return sum(daemon.metric(name) for daemon in self.daemons.values() if daemon.process.poll() is None)


@pytest.fixture
def fleet(tmp_path, url):
    with ExitStack() as stack:
        yield (fleet := Fleet(tmp_path, url, stack))
    assert not any(PASSWORD in daemon.log for daemon in fleet.daemons.values())
