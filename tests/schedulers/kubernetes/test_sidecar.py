import os
import signal
import socket
import subprocess

import psutil
import pytest

from logwatch.schedulers.kubernetes.sidecar_spec import failure_rules, sidecar_container
from tests.readers import Sidecar, example_job, policies_of
from tests.support import ECC, OOM, eventually, logwatch

SHARD = "log_policies: [{name: Bad shard, pattern: 'corrupt record', action: cancel_retries}]"


def reader_of(sidecar):
    return eventually(lambda: psutil.Process(sidecar.process.pid).children())[0]


@pytest.mark.parametrize(
    ("text", "code", "policies"),
    [
        ("step 1\n", 0, set()),
        (OOM.rstrip(), 3, {"CUDA OOM"}),
        (OOM + "step 2 loss 0.5\nstep 3 loss 0.4\n", 0, {"CUDA OOM"}),
        (ECC + OOM, 0, {"ECC Error", "CUDA OOM"}),
    ],
    ids=["quiet", "doomed", "recovered", "node fault"],
)
def test_it_reads_to_the_end_and_exits_with_3_only_to_stop(tmp_path, text, code, policies):
    with Sidecar(tmp_path) as sidecar:
        sidecar.write("step 0 loss 0.9\n" * 200_000 + text)
        assert sidecar.end()[0] == code
    assert sidecar.report.complete
    assert policies <= policies_of(sidecar.report).keys()
    assert {(finding.node, finding.line > 200_000) for finding in sidecar.report.findings} <= {("n1", True)}


def test_a_sigterm_from_before_it_started_still_gets_the_logs_read(tmp_path):
    def terminate_early():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        os.kill(os.getpid(), signal.SIGTERM)

    sidecar = Sidecar(tmp_path)
    sidecar.write(OOM)
    assert sidecar.launch(preexec_fn=terminate_early, stdout=subprocess.PIPE).wait(30) == 3
    assert b"k8s/ml/t: stop" in sidecar.process.communicate()[0]
    assert policies_of(sidecar.report) == {"CUDA OOM": 1}


def test_it_serves_metrics_and_keeps_its_message_current_in_case_it_is_killed(tmp_path):
    with Sidecar(tmp_path) as sidecar:
        sidecar.write(ECC)
        eventually(lambda: sidecar.metric("node_exclusions_total") == 1)
        assert sidecar.get("/api/v1/trials")[0] == 404
        reader = reader_of(sidecar)
    assert not sidecar.report.complete
    assert policies_of(sidecar.report)["ECC Error"] == 1
    eventually(lambda: not reader.is_running() or reader.status() == psutil.STATUS_ZOMBIE)


def test_a_broken_layer_is_left_out_and_the_others_hold(tmp_path):
    layers = tmp_path / "layers"
    layers.mkdir()
    for name, text in {"a.yaml": "log_policies: [{pattern: '('}]", "b.yaml": SHARD, "c.yaml": ""}.items():
        (layers / name).write_text(text)
    with Sidecar(tmp_path, "-p", layers, "-p", tmp_path / "missing.yaml") as sidecar:
        sidecar.write("corrupt record\n")
        assert sidecar.end()[0] == 3
    assert "a.yaml:1" in sidecar.log
    assert "missing.yaml" in sidecar.log
    assert "c.yaml" not in sidecar.log


@pytest.mark.parametrize("args", [["--no-such-flag"], ["-c", "/no/such/file"], ["--state", "/proc/nowhere"]])
def test_a_sidecar_that_cannot_work_stays_up_and_exits_with_0(tmp_path, args):
    sidecar = Sidecar(tmp_path, *args)
    sidecar.write(OOM)
    sidecar.launch()
    eventually(lambda: "the pod goes on" in sidecar.log)
    assert sidecar.process.poll() is None
    assert sidecar.end() == (0, "")


def test_a_taken_port_costs_only_the_metrics(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        sidecar = Sidecar(tmp_path, "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
        sidecar.launch()
        eventually(lambda: "going on without metrics" in sidecar.log)
    sidecar.write(OOM)
    assert sidecar.end()[0] == 3


def test_after_a_crash_the_logs_are_still_read_and_each_line_counts_once(tmp_path):
    with Sidecar(tmp_path) as sidecar:
        sidecar.write(OOM)
        eventually(lambda: sidecar.metric("policy_matches_total", policy="CUDA OOM") == 1)
        reader_of(sidecar).kill()
        eventually(lambda: "the pod goes on" in sidecar.log)
        sidecar.write(OOM)
        assert sidecar.end()[0] == 3
    assert policies_of(sidecar.report) == {"CUDA OOM": 2}


def test_a_hung_reader_neither_keeps_the_pod_alive_nor_stops_the_job(tmp_path):
    with Sidecar(tmp_path) as sidecar:
        reader_of(sidecar).suspend()
        sidecar.write(OOM)
        assert sidecar.end()[0] == 0
    assert "did not finish" in sidecar.log


def test_other_nodes_logs_on_a_shared_volume_are_passed_over(tmp_path):
    with Sidecar(tmp_path, pattern="{node}.log") as sidecar:
        sidecar.write(ECC, "n2.log")
        sidecar.write(OOM, "n1.log")
        sidecar.end()
    assert policies_of(sidecar.report) == {"CUDA OOM": 1}


def test_outside_a_pod_bad_usage_is_an_ordinary_error(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    result = logwatch("sidecar")
    assert (result.returncode, "nothing to follow" in result.stderr) == (2, True)


def test_the_example_job_has_the_sidecar_that_the_webhook_injects():
    spec = example_job()["spec"]
    (container,) = spec["template"]["spec"]["initContainers"]
    assert container == sidecar_container(container["image"], container["args"][1:], container["volumeMounts"])
    assert spec["podFailurePolicy"]["rules"] == failure_rules()
