import json
import signal
import socket
import subprocess

import pytest

from tests.daemon import Daemon, append
from tests.support import ECC, OOM, eventually, json_lines, logwatch

SHARD = "log_policies:\n- {name: Bad shard, pattern: 'corrupt shard', action: cancel_retries}\n"


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path, tmp_path / "runs/{experiment}/{trial}/{node}.log") as daemon:
        yield daemon


def test_planted_faults_become_decisions_and_metrics(daemon, tmp_path):
    append(tmp_path / "runs/e/t1/gpu-3.log", "step 1\n" + ECC * 2)
    append(tmp_path / "runs/e/t2/gpu-4.log", "step 1\n" + OOM)
    eventually(lambda: daemon.metric("node_exclusions_total") == daemon.metric("retry_cancellations_total") == 1)
    status = daemon.status()
    assert (status["e/t1"]["retry"], status["e/t1"]["exclude_nodes"]) == (True, ["gpu-3"])
    assert (status["e/t2"]["retry"], status["e/t2"]["final"]) == (False, False)
    assert daemon.metric("policy_matches_total", policy="ECC Error", action="exclude_node") == 2
    assert daemon.metric("read_bytes_total") == 14 + 2 * len(ECC) + len(OOM)


def test_a_provisional_cancellation_goes_when_training_goes_on_and_is_counted_once(daemon, tmp_path):
    log = tmp_path / "runs/e/t/n1.log"
    for step in (1, 2):
        append(log, OOM)
        assert not daemon.verdict("t")["retry"]
        append(log, "".join(f"step {step}{n:03} loss 0.1\n" for n in range(100)))
        assert daemon.verdict("t")["retry"]
    assert daemon.metric("retry_cancellations_total") == 1


@pytest.mark.parametrize("running", [True, False])
def test_verdict_holds_every_line_written_before_the_call(daemon, tmp_path, running):
    if not running:
        assert daemon.stop() == 0
    for number in range(3):
        append(tmp_path / f"runs/e/t/n{number}.log", "step 1\n" * 100_000 + ECC.rstrip())
        assert f"n{number}" in daemon.verdict("e/t")["exclude_nodes"]


def test_an_exit_code_makes_the_verdict_final(daemon, tmp_path):
    for trial in ("good", "bad"):
        append(tmp_path / f"runs/e/{trial}/n1.log", OOM)
    good, bad = daemon.verdict("good", "--exit-code", 0), daemon.verdict("bad", "--exit-code", 1)
    assert (good["outcome"], good["final"], good["retry"]) == ("succeeded", True, True)
    assert (bad["outcome"], bad["final"], bad["retry"]) == ("failed", True, False)


def test_a_release_outlasts_a_restart_and_yields_only_to_new_lines(daemon, tmp_path):
    log = tmp_path / "runs/e/t/n1.log"
    append(log, ECC)
    assert daemon.command("release", "t").returncode == 0
    daemon.stop(signal.SIGKILL)
    daemon.start()
    assert daemon.verdict("t")["exclude_nodes"] == []
    append(log, ECC)
    assert daemon.verdict("t")["exclude_nodes"] == ["n1"]
    assert daemon.metric("node_exclusions_total") == 1


def test_explain_names_the_line_the_policy_and_its_layer(daemon, tmp_path):
    append(tmp_path / "runs/e/t/n1.log", "step 1\n\x07" + ECC)
    daemon.verdict("t")
    text = daemon.command("explain", "t").stdout
    assert f"{tmp_path}/runs/e/t/n1.log:2" in text and "built-in/" in text and "\x07" not in text
    (explanation,) = json_lines(daemon.command("explain", "t", "--json"))
    assert [decision["node"] for decision in explanation["decisions"]] == ["n1"]


def test_unknown_and_ambiguous_trials_exit_1(daemon, tmp_path):
    for experiment in "ab":
        append(tmp_path / f"runs/{experiment}/t/n1.log", ECC)
    unknown, ambiguous = daemon.command("verdict", "nope"), daemon.command("verdict", "t")
    assert (unknown.returncode, unknown.stderr) == (1, "logwatch: unknown trial: nope\n")
    assert ambiguous.returncode == 1 and "a/t, b/t" in ambiguous.stderr


def test_sigterm_reads_what_was_written_and_exits_0(daemon, tmp_path):
    daemon.process.send_signal(signal.SIGSTOP)
    append(tmp_path / "runs/e/t/n1.log", "step\n" * 200_000 + ECC)
    daemon.process.terminate()
    assert daemon.stop(signal.SIGCONT) == 0
    assert daemon.status()["e/t"]["exclude_nodes"] == ["n1"]


def test_a_second_daemon_on_the_state_folder_is_refused(daemon, tmp_path):
    second = daemon.command("run", tmp_path / "*.log", "--listen", "127.0.0.1:0")
    assert second.returncode == 1 and "already running" in second.stderr
    assert daemon.get("/healthz")[0] == 200


def test_a_port_in_use_is_one_clear_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = logwatch("run", tmp_path / "*.log", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert result.returncode == 1 and "cannot listen" in result.stderr and "Traceback" not in result.stderr


def test_no_file_and_no_policy_are_said_aloud(tmp_path):
    with Daemon(tmp_path, tmp_path / "*.log", "--no-builtin") as daemon:
        assert "no file matches" in daemon.log and "no policies" in daemon.log


def test_a_broken_edit_leaves_the_last_good_policies_running(tmp_path):
    layer = tmp_path / "policies.yaml"
    layer.write_text("log_policies: []\n")
    with Daemon(tmp_path, tmp_path / "{trial}.log", "-p", layer) as daemon:
        before = daemon.metric("policies")
        layer.write_text(SHARD)
        eventually(lambda: daemon.metric("policies") == before + 1)
        layer.write_text(SHARD.replace("corrupt", "(corrupt"))
        eventually(lambda: daemon.metric("policy_reload_failed"))
        append(tmp_path / "t.log", "corrupt shard\n")
        assert not daemon.verdict("t")["retry"]
        assert "policies.yaml:2" in daemon.log
        failures = daemon.metric("policy_reloads_total", result="failure")
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: daemon.metric("policy_reloads_total", result="failure") > failures)
        daemon.stop()
        layer.unlink()
        append(tmp_path / "u.log", "corrupt shard\n")
        assert not daemon.verdict("u")["retry"]


def test_an_experiments_own_file_binds_that_experiment_alone(tmp_path):
    source = {"path": "runs/{experiment}/{trial}.log", "config": "runs/{experiment}/config.yaml"}
    (tmp_path / "config.yaml").write_text(json.dumps({"sources": [source]}))
    for experiment, layer in {"own": SHARD, "broken": "log_policies: [", "plain": None}.items():
        append(tmp_path / f"runs/{experiment}/t.log", "corrupt shard\n")
        if layer:
            append(tmp_path / f"runs/{experiment}/config.yaml", layer)
    with Daemon(tmp_path, "-c", tmp_path / "config.yaml") as daemon:
        assert [daemon.verdict(f"{e}/t")["retry"] for e in ("own", "broken", "plain")] == [False, True, True]
        assert "Bad shard" not in daemon.get("/metrics")[1]


def test_json_prints_each_decision(tmp_path):
    with Daemon(tmp_path, tmp_path / "{trial}.log", "--json", "--node", "n7", stdout=subprocess.PIPE) as daemon:
        append(tmp_path / "t.log", ECC)
        decision = json.loads(daemon.process.stdout.readline())
    assert (decision["trial"], decision["action"], decision["node"]) == ("t", "exclude_node", "n7")


def test_commands_know_the_trials_of_exec(tmp_path):
    state = ("--state", tmp_path / "state")
    logwatch("exec", *state, "--trial", "t9", "--", "sh", "-c", f"echo '{OOM}'; exit 1")
    assert [verdict["trial"] for verdict in json_lines(logwatch("status", *state, "--json"))] == ["t9"]
    assert logwatch("verdict", "t9", *state).returncode == 3
    assert logwatch("release", "t9", *state).returncode == 0
    assert logwatch("verdict", "t9", *state).returncode == 0


def test_a_trial_whose_name_is_not_utf8_can_be_asked_for_as_typed(daemon, tmp_path):
    append(tmp_path / "runs/e/caf\udce9/n1.log", ECC)
    assert daemon.verdict("caf\udce9")["exclude_nodes"] == ["n1"]
