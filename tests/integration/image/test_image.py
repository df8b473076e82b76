"""Every container here has a read-only root and no capabilities."""

import json
import os
import time

import pytest

from logwatch.schedulers.kubernetes.reports import decode_report
from tests.daemon import append, fetch
from tests.integration.image.containers import BASE, IMAGE
from tests.readers import example_job, policies_of
from tests.support import ECC, OOM, eventually, json_lines

POD = example_job()["spec"]["template"]


class ExamplePod:
    """Plays kubelet for the example Job."""

    def __init__(self, containers, volume):
        self._containers = containers
        self.volumes = {one["name"]: volume(one["name"]) for one in POD["spec"]["volumes"]}
        (self.volumes["logwatch-layers"] / "policies.yaml").write_text(*POD["metadata"]["annotations"].values())
        self._message = volume("kubelet") / "termination-log"
        self._message.touch()
        self._message.chmod(0o666)

    def start_sidecar(self, *options):
        (sidecar,) = POD["spec"]["initContainers"]
        self._sidecar = self._containers.start(
            *self._mounts(sidecar),
            *(f"--env={variable['name']}=n1" for variable in sidecar["env"]),
            "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"--volume={self._message}:/dev/termination-log",
            *options,
            IMAGE,
            *sidecar["args"],
            "--listen=127.0.0.1:0",
        )

    def train(self):
        (train,) = POD["spec"]["containers"]
        return self._containers.run(*self._mounts(train), BASE, *train["command"], *train["args"]).returncode

    def end(self):
        self._containers.stop(self._sidecar)
        return self.wait()

    def wait(self):
        return self._containers.wait(self._sidecar), decode_report(self._message.read_text())

    def _mounts(self, container):
        return [
            f"--volume={self.volumes[mount['name']]}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}"
            for mount in container["volumeMounts"]
        ]


@pytest.fixture
def pod(containers, volume):
    return ExamplePod(containers, volume)


def test_it_runs_as_no_root_and_has_both_extras(containers):
    program = "import os, psycopg, logwatch.schedulers.kubernetes.api; print(os.getuid(), os.access('/tmp', os.W_OK))"
    result = containers.run("--entrypoint=python3", IMAGE, "-c", program)
    assert result.stdout == "10001 False\n", result.stderr


def test_the_daemon_decides_and_stops_cleanly(containers, volume):
    logs = volume("logs")
    daemon = containers.start(
        f"--volume={logs}:/logs:ro", IMAGE, "run", "/logs/{trial}/{node}.log", "--listen=127.0.0.1:0"
    )
    url = containers.url_of(daemon)
    append(logs / "a/gpu-3.log", ECC)
    append(logs / "b/gpu-4.log", OOM)
    eventually(lambda: "logwatch_retry_cancellations_total 1" in fetch(f"{url}/metrics")[1])
    verdicts = json_lines(containers.attempt("podman", "exec", daemon, "logwatch", "status", "--json"))
    assert {one["trial"]: (one["retry"], one["exclude_nodes"]) for one in verdicts} == {
        "a": (True, ["gpu-3"]),
        "b": (False, []),
    }
    containers.stop(daemon)
    assert containers.wait(daemon) == 0


def test_the_example_jobs_sidecar_forbids_a_retry_under_any_user(pod):
    pod.start_sidecar("--user=4321:4321")
    assert pod.train() == 1
    code, report = pod.end()
    assert (code, report.complete, policies_of(report)) == (3, True, {"CUDA OOM": 1})


def test_a_log_that_the_sidecar_may_not_read_leaves_the_job_its_retry(pod):
    pod.start_sidecar()
    pod.train()
    (pod.volumes["logs"] / "private.log").touch(0o600)
    code, report = pod.end()
    assert (code, report.complete, policies_of(report)) == (0, False, {"CUDA OOM": 1})


def test_a_sigterm_that_comes_while_python_is_starting_is_not_lost(pod, tmp_path):
    # Python runs this before any of logwatch. As the container's first process, it would drop the signal.
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 15)")
    log = pod.volumes["logs"] / "train.log"
    append(log, "corrupt record in shard 7\n")
    os.utime(log, (time.time() + 600,) * 2)
    pod.start_sidecar(f"--volume={tmp_path}/sitecustomize.py:/early/sitecustomize.py", "--env=PYTHONPATH=/early")
    code, report = pod.wait()
    assert (code, policies_of(report)) == (3, {"Bad shard": 1})


def test_what_an_earlier_pod_left_on_the_volume_is_not_held_against_this_one(pod):
    log = pod.volumes["logs"] / "earlier.log"
    append(log, ECC)
    os.utime(log, (time.time() - 10,) * 2)
    pod.start_sidecar()
    pod.train()
    code, report = pod.end()
    assert (code, policies_of(report)) == (3, {"CUDA OOM": 1})


def test_the_agent_reads_the_kernel_log_with_one_capability_and_waits_for_its_api_server(containers, volume):
    folder = volume("agent")
    kubeconfig = {
        "current-context": "down",
        "clusters": [{"name": "down", "cluster": {"server": "http://127.0.0.1:1"}}],
        "users": [{"name": "down", "user": {}}],
        "contexts": [{"name": "down", "context": {"cluster": "down", "user": "down"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    agent = containers.start(
        *(
            "--user=0:0",
            "--cap-add=SYSLOG",
            f"--volume={folder}:/agent:ro",
            "--env=KUBECONFIG=/agent/kubeconfig",
            IMAGE,
        ),
        *("agent", "--node=n1", "--kernel", "--pod-logs=/agent", "--listen=127.0.0.1:0"),
    )
    url = containers.url_of(agent)
    assert (fetch(f"{url}/healthz")[0], fetch(f"{url}/readyz")[0]) == (200, 503)
    containers.stop(agent)
    assert containers.wait(agent) == 0
