import base64
import json
import os
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from logwatch.config.schema import Config
from logwatch.desks.client import Client
from logwatch.errors import LogwatchError, UsageError
from logwatch.server.access import operator_token
from tests.daemon import Daemon, append, fetch
from tests.support import ECC


def test_only_metrics_and_health_are_open(tmp_path):
    append(tmp_path / "t.log", ECC)
    with Daemon(tmp_path, tmp_path / "{trial}.log") as daemon:
        assert [daemon.get(path)[0] for path in ("/metrics", "/healthz", "/readyz")] == [200] * 3
        for token in (None, "wrong"):
            assert daemon.get("/api/v1/trials", token)[0] == 401
            assert daemon.get("/api/v1/explanation?trial=t", token)[0] == 401
            for path in ("verdicts", "releases"):
                assert fetch(f"{daemon.url}/api/v1/{path}", b'{"trial": "t"}', token)[0] == 401
        assert daemon.get("/api/v1/explanation?trial=t", daemon.token)[0] == 200
        assert all(path.stat().st_mode & 0o077 == 0 for path in daemon.state.iterdir() if path.is_file())


def test_trials_come_in_pages_and_bad_requests_name_their_fault(tmp_path):
    for trial in "abc":
        append(tmp_path / f"{trial}.log", ECC)
    with Daemon(tmp_path, tmp_path / "{trial}.log") as daemon:
        for trial in "abc":
            daemon.verdict(trial)
        first = json.loads(daemon.get("/api/v1/trials?limit=2", daemon.token)[1])
        second = json.loads(daemon.get(f"/api/v1/trials?limit=2&after={first['next']}", daemon.token)[1])
        assert [item["trial"] for item in first["items"] + second["items"]] == ["a", "b", "c"]
        assert second["next"] is None
        status, body = fetch(f"{daemon.url}/api/v1/verdicts", b'{"trial": 7}', daemon.token)
        assert status == 400 and "trial" in body


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_user_sees_only_their_own_trials_over_the_socket():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for trial, uid in (("mine", 1234), ("theirs", 1235)):
            append(folder / f"{trial}.log", ECC)
            os.chown(folder / f"{trial}.log", uid, uid)
        with Daemon(folder, folder / "{trial}.log") as daemon:
            daemon.verdict("theirs")
            client = Client(str(daemon.state))
            client.explain("mine")
            os.seteuid(1234)
            try:
                assert client.verdict("mine", None).exclude_nodes
                assert [verdict.trial for verdict in client.status()] == ["mine"]
                with pytest.raises(LogwatchError, match="unknown trial"):
                    client.explain("theirs")
                with pytest.raises(LogwatchError, match="only the operator"):
                    client.release("mine")
            finally:
                os.seteuid(0)


def test_a_browsers_password_opens_the_page_and_changes_nothing(tmp_path):
    append(tmp_path / "t.log", ECC)
    with Daemon(tmp_path, tmp_path / "{trial}.log") as daemon:
        assert [daemon.get(path)[0] for path in ("/", "/trial?trial=t")] == [401, 401]
        password = {"Authorization": "Basic " + base64.b64encode(f":{daemon.token}".encode()).decode()}
        for method, path, status in (("GET", "/trial?trial=t", 200), ("POST", "/api/v1/releases", 401)):
            with closing(HTTPConnection(daemon.url.removeprefix("http://"))) as connection:
                connection.request(method, path, b'{"trial": "t"}', password)
                assert connection.getresponse().status == status


def test_a_token_that_no_header_could_carry_is_refused(tmp_path):
    (tmp_path / "token").write_text("first\nsecond\n")
    with pytest.raises(UsageError, match="one line"):
        operator_token(Config(token_file=str(tmp_path / "token")))
