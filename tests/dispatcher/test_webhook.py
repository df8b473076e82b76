import hashlib
import hmac
import json
import signal
import ssl
import subprocess
import threading

import pytest

from logwatch.dispatcher.slack import slack_message
from logwatch.ledger.store import encoded
from logwatch.model.health import NodeEvent
from tests.daemon import Daemon, append
from tests.receiver import receiver
from tests.support import ECC, eventually


def daemon_for(tmp_path, *urls, format="json"):
    (tmp_path / "secret").write_text("key\r\n")
    config = {
        "sources": [{"path": "{trial}.log", "config": "{trial}.yaml"}],
        "webhooks": [{"url": url, "secret_file": "secret", "format": format} for url in urls],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    return Daemon(tmp_path, "-c", tmp_path / "config.json", "--node", "n1")


def test_a_decision_is_signed_and_sent_again_until_it_is_taken(tmp_path):
    statuses = iter([503, 200])
    with receiver(statuses.__next__) as (url, requests), daemon_for(tmp_path, url) as daemon:
        append(tmp_path / "t.log", ECC * 3)
        (_, first), (headers, body) = requests.get(timeout=30), requests.get(timeout=30)
        signed = f"{headers['X-Logwatch-Timestamp']},".encode() + body
        assert headers["X-Logwatch-Signature"] == hmac.new(b"key", signed, hashlib.sha256).hexdigest()
        assert body == first and json.loads(body)["node"] == "n1"
        eventually(lambda: daemon.metric("outbox_depth") == 0)
        assert daemon.metric("delivery_failures_total") == 1
        told = daemon.command("explain", "t").stdout
        assert "delivered" in told and "s3cret" not in told + daemon.log


@pytest.mark.parametrize("trusted", [True, False])
def test_an_https_target_needs_a_certificate_that_the_machine_trusts(tmp_path, monkeypatch, trusted):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=receiver -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    with receiver(tls=tls) as (url, requests), daemon_for(tmp_path, url) as daemon:
        append(tmp_path / "t.log", ECC)
        eventually(lambda: daemon.metric("deliveries_total" if trusted else "delivery_failures_total"))
        assert requests.empty() != trusted


def test_a_hung_target_holds_up_nothing_and_gets_its_action_after_a_crash(tmp_path):
    wake = threading.Event()
    with (
        receiver(lambda: wake.wait(30) and 200) as (slow, slow_requests),
        receiver() as (quick, quick_requests),
        daemon_for(tmp_path, slow, quick) as daemon,
    ):
        for trial in "ab":
            append(tmp_path / f"{trial}.log", ECC)
            assert json.loads(quick_requests.get(timeout=30)[1])["trial"] == trial
        slow_requests.get(timeout=30)
        daemon.stop(signal.SIGKILL)
        wake.set()
        daemon.start()
        assert [json.loads(slow_requests.get(timeout=30)[1])["trial"] for _ in "ab"] == ["a", "b"]


def test_a_users_policy_sends_nothing(tmp_path):
    (tmp_path / "user.yaml").write_text("- {pattern: boom, action: exclude_node}\n")
    with receiver() as (url, requests), daemon_for(tmp_path, url) as daemon:
        append(tmp_path / "user.log", "boom\n")
        assert daemon.verdict("user")["exclude_nodes"] == ["n1"]
        append(tmp_path / "t.log", ECC)
        assert json.loads(requests.get(timeout=30)[1])["trial"] == "t"


def test_a_refused_request_is_not_repeated(tmp_path):
    with receiver(lambda: 400) as (url, _), daemon_for(tmp_path, url) as daemon:
        append(tmp_path / "t.log", ECC)
        eventually(lambda: daemon.metric("delivery_failures_total"))
        assert "failed (tries: 1): HTTP 400" in daemon.command("explain", "t").stdout


def test_slack_gets_log_text_only_as_plain_text(tmp_path):
    with receiver() as (url, requests), daemon_for(tmp_path, url, format="slack"):
        append(tmp_path / "t.log", "<!channel> *now* " + ECC)
        message = json.loads(requests.get(timeout=30)[1])
    (block,) = message["blocks"]
    assert block["text"]["type"] == "plain_text" and "<!channel> *now*" in block["text"]["text"]
    assert message["text"] == "logwatch: exclude node"


def test_slack_is_told_of_a_quarantine():
    event = NodeEvent(action="quarantine_node", node="n1", reason="Xid 79", at=0)
    assert slack_message(encoded(event))["blocks"][0]["text"]["text"] == "n1 is quarantined: Xid 79"
