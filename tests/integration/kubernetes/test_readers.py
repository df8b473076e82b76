"""The real sidecar and agent against the real control plane. The tests write the logs and statuses of a kubelet."""

import json
import shutil
import signal

import pytest

from logwatch.schedulers.kubernetes.api import STRATEGIC, ApiError, connect
from logwatch.schedulers.kubernetes.names import (
    LOGS_ANNOTATION,
    NAMESPACE_CONFIG_MAP,
    POLICIES_ANNOTATION,
    REPORT_CONDITION,
    SIDECAR_CONTAINER,
)
from logwatch.schedulers.kubernetes.objects import Object
from logwatch.schedulers.kubernetes.reports import decode_report
from logwatch.schedulers.kubernetes.sidecar_spec import LAYERS_FOLDER
from tests.daemon import append
from tests.integration.kubernetes.cluster import HOME
from tests.integration.kubernetes.jobs import PATIENCE, job_manifest, name_of, node_of
from tests.readers import Agent, Sidecar, example_job, policies_of
from tests.support import ECC, OOM, eventually

NODE = "apart"
"""No scheduler knows of it, so other tests leave no pods there."""
HERE = {"nodeName": NODE}


def credentials_on(cluster, node):
    """Those of the DaemonSet's pod on that node."""
    spec = cluster.get("daemonset", f"{HOME}-agent", "-n", HOME)["spec"]["template"]["spec"] | {"nodeName": node}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node}, "spec": spec}, "-n", HOME)
    bound = ("--bound-object-kind=Pod", f"--bound-object-name={node}")
    token = cluster.kubectl("create", "token", spec["serviceAccountName"], "-n", HOME, *bound)
    return cluster.write_kubeconfig(f"agent-{node}", {"token": token.strip()}, HOME)


@pytest.fixture(scope="module")
def credentials(cluster):
    return credentials_on(cluster, NODE)


@pytest.fixture
def agent(credentials, jobs, tmp_path):
    """Not yet started."""
    yield Agent(tmp_path, credentials, NODE)
    # The next test's agent would follow these.
    jobs.kubectl("delete", "jobs", "--all")
    jobs.kubectl("label", "pods", "--all", "logwatchd/reader-")


def report_on(jobs, pod):
    conditions = jobs.get("pod", name_of(pod))["status"].get("conditions", [])
    return next((decode_report(one["message"]) for one in conditions if one["type"] == REPORT_CONDITION), None)


def await_report(jobs, pod, wanted=lambda report: report.complete):
    return eventually(lambda: (report := report_on(jobs, pod)) and wanted(report) and report, PATIENCE)


def layer(name, pattern):
    return json.dumps({"log_policies": [{"name": name, "pattern": pattern}]})


def test_the_sidecar_alone_ends_a_doomed_job_after_one_pod_and_no_other(jobs, tmp_path):
    cases = {"doomed": (OOM, 1), "evicted": (OOM, 1), "unlucky": (ECC, 1), "successful": (OOM, 0)}
    pods = {}
    for name, (text, exit_code) in cases.items():
        jobs.create(example_job() | {"metadata": {"name": name}})
        pod = pods[name] = jobs.next_pod(name)
        assert pod["spec"]["initContainers"][0]["name"] == SIDECAR_CONTAINER
        with Sidecar(tmp_path / name, LOGWATCH_JOB=name, LOGWATCH_NODE=node_of(pod)) as sidecar:
            sidecar.write(text)
            jobs.end(pod, exit_code, sidecar.end(), evicted=name == "evicted", ago=10)
    assert jobs.failure("doomed") == "PodFailurePolicy"
    assert jobs.next_pod("evicted", pods["evicted"]) and jobs.next_pod("unlucky", pods["unlucky"])
    eventually(lambda: jobs.condition("successful", "Complete"), PATIENCE)
    (only,) = jobs.pods("doomed")
    message = only["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"]
    assert policies_of(decode_report(message)) == {"CUDA OOM": 1}


def test_the_agent_reports_on_its_own_nodes_opted_in_pods_alone(jobs, agent):
    elsewhere = jobs.start("elsewhere", pod={"nodeName": "n2"})
    plain = jobs.start("plain", reader=None, pod=HERE)
    with agent:
        pod = jobs.start("train", pod=HERE)
        for each in (elsewhere, plain, pod):
            agent.write(each, OOM)
        assert not await_report(jobs, pod, lambda report: report.findings).complete
        agent.log_kernel_fault()
        await_report(jobs, pod, lambda report: any(one.node_source == "kernel" for one in report.findings))
        agent.log_of(pod).rename(f"{agent.log_of(pod)}.20250101-000000")
        agent.write(pod, "step 1\n" * 100_000 + OOM)
        jobs.end(pod)
        report = await_report(jobs, pod)
        assert (policies_of(report)["CUDA OOM"], report.endings[0].error.line) == (2, 100_001)
        assert report_on(jobs, elsewhere) is report_on(jobs, plain) is None
        assert agent.metric("agent_api_failures_total") == 0


def test_layers_come_from_the_cluster_then_the_namespace_then_the_workload(jobs, agent):
    def set_cluster_policies(data):
        patch = json.dumps({"data": data})
        jobs.cluster.kubectl("patch", "configmap", "logwatch-cluster-policies", "-n", HOME, "--type=merge", "-p", patch)

    set_cluster_policies({"x.yaml": layer("A", "cluster"), "y.yaml": layer("B", "cluster")})
    files = {"b.yaml": layer("B", "namespace"), "c.yaml": layer("C", "namespace"), "d.yaml": layer("D", "(")}
    jobs.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAMESPACE_CONFIG_MAP}, "data": files})
    manifest = job_manifest("train", pod=HERE)
    manifest["metadata"] = manifest["metadata"] | {"annotations": {POLICIES_ANNOTATION: layer("C", "workload")}}
    jobs.create(manifest)
    agent.write(pod := jobs.next_pod("train"), "cluster\nnamespace\nworkload")
    jobs.end(pod)
    try:
        with agent:
            findings = await_report(jobs, pod).findings
    finally:
        set_cluster_policies({"x.yaml": None, "y.yaml": None})
    assert {one.policy: (one.text, one.operator) for one in findings} == {
        "A": ("cluster", True),
        "B": ("namespace", False),
        "C": ("workload", False),
    }
    assert "d.yaml" in agent.log


def test_an_edit_to_a_config_map_reaches_a_running_pod_unless_it_is_broken(jobs, agent):
    pod = jobs.start("train", pod=HERE)

    def is_found(line):
        agent.write(pod, line)
        return (report := report_on(jobs, pod)) and report.findings

    with agent.reload_often():
        agent.write(pod, "step 1")
        eventually(lambda: agent.metric("files_followed") == 1)
        jobs.kubectl("create", "configmap", NAMESPACE_CONFIG_MAP, f"--from-literal=a.yaml={layer('A', 'alpha')}")
        eventually(lambda: is_found("alpha"), PATIENCE)
        jobs.kubectl("patch", "configmap", NAMESPACE_CONFIG_MAP, "-p", json.dumps({"data": {"a.yaml": "{"}}))
        eventually(lambda: "the last good policies stay in force" in agent.log)
        agent.write(pod, "alpha")
        jobs.end(pod)
        (finding,) = await_report(jobs, pod).findings
    assert finding.last_line == len(agent.log_of(pod).read_text().splitlines())


def test_restarts_of_the_agent_neither_lose_nor_double_a_finding(jobs, agent):
    pod, deleted = (jobs.start(name, pod=HERE) for name in ("train", "deleted"))
    with agent:
        agent.write(pod, ECC)
        agent.write(deleted, ECC)
        await_report(jobs, pod, lambda report: report.findings)
    jobs.kubectl("delete", "job", "deleted")
    jobs.kubectl("delete", "pods", "-l", "job-name=deleted", "--force")
    agent.write(pod, ECC + OOM)
    with agent:
        assert policies_of(await_report(jobs, pod, lambda one: "CUDA OOM" in policies_of(one)))["ECC Error"] == 2
        assert agent.metric("agent_pods") == 1
        assert agent.stop(signal.SIGTERM) == 0
    # Its pod is replaced, and the kubelet compresses the old rotation meanwhile.
    shutil.rmtree(agent.state)
    agent.log_of(pod).unlink()
    agent.write(pod, "step 1")
    jobs.end(pod)
    with agent:
        counts = policies_of(await_report(jobs, pod))
    assert (counts["ECC Error"], counts["CUDA OOM"]) == (2, 1)


def test_a_pod_that_is_deleted_while_it_runs_is_let_go(jobs, agent):
    with agent:
        agent.write(jobs.start("train", pod=HERE), "step 1")
        eventually(lambda: agent.metric("files_followed") == 1)
        jobs.kubectl("delete", "job", "train")
        jobs.kubectl("delete", "pods", "--all", "--force")
        eventually(lambda: agent.metric("files_followed") == agent.metric("agent_pods") == 0, PATIENCE)


def test_what_is_read_while_the_api_server_is_down_is_published_when_it_is_back(jobs, agent):
    pod = jobs.start("train", pod=HERE)
    with agent:
        eventually(lambda: agent.metric("agent_pods") == 1)
        jobs.cluster.kill("kube-apiserver")
        try:
            agent.write(pod, ECC)
            eventually(lambda: agent.metric("agent_reports_waiting") == 1)
            assert agent.get("/healthz")[0] == 200
        finally:
            jobs.cluster.start_api_server()
        assert policies_of(await_report(jobs, pod, lambda report: report.findings))["ECC Error"] == 1
        jobs.end(pod)
        await_report(jobs, pod)


async def test_the_agents_account_can_write_its_report_and_nothing_else(jobs, agent, credentials, monkeypatch):
    report = {"status": {"conditions": [{"type": REPORT_CONDITION, "status": "True"}]}}
    own, other = jobs.start("own", pod=HERE), jobs.start("other", pod={"nodeName": "n2"})
    plain = jobs.start("plain", reader=None, pod=HERE)
    monkeypatch.setenv("KUBECONFIG", str(credentials))
    async with connect() as api:

        async def patch(pod, body):
            await api.patch(f"/api/v1/namespaces/{jobs.namespace}/pods/{name_of(pod)}/status", body, Object, STRATEGIC)

        await patch(own, report)
        for pod, body, refusal in (
            (other, report, "its own node"),
            (plain, report, "opted in"),
            (own, {"status": {"phase": "Failed"}}, "nothing but its report"),
            (own, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "nothing but its report"),
            (own, {"metadata": {"labels": {"team": "other"}}}, "nothing but its report"),
        ):
            with pytest.raises(ApiError, match=refusal):
                await patch(pod, body)


def test_with_agent_and_controller_a_replacement_avoids_the_node_and_a_doomed_job_ends(jobs, controller, tmp_path):
    logs = {"broken": ECC, "doomed": OOM, "control": "ValueError: odd"}
    with Agent(tmp_path, credentials_on(jobs.cluster, "n1"), "n1") as agent:
        pods = {name: jobs.start(name) for name in logs}
        assert set(map(node_of, pods.values())) == {"n1"}
        for name, pod in pods.items():
            agent.write(pod, f"step 1\n{logs[name]}")
            jobs.end(pod)
        assert node_of(jobs.next_pod("broken", pods["broken"])) != "n1"
        assert node_of(jobs.next_pod("control", pods["control"])) == "n1"
        assert jobs.failure("doomed") == "BackoffLimitExceeded"
    assert len(jobs.pods("doomed")) == 1
    assert "train/0.log:2" in eventually(lambda: jobs.events("NodeExcluded"))[0]


def test_an_injected_sidecars_message_keeps_the_replacement_off_the_node(jobs, controller, tmp_path):
    logs, layers = tmp_path / "logs", tmp_path / "layers"
    train = {"name": "train", "image": "train", "volumeMounts": [{"name": "logs", "mountPath": str(logs)}]}
    policy = {"pattern": "fan has stopped", "action": "exclude_node"}
    pod = jobs.start(
        "broken",
        reader="sidecar",
        pod={"containers": [train], "volumes": [{"name": "logs", "emptyDir": {}}]},
        annotations={LOGS_ANNOTATION: f"{logs}/*.log", POLICIES_ANNOTATION: json.dumps({"log_policies": [policy]})},
    )
    (items,) = (volume["downwardAPI"]["items"] for volume in pod["spec"]["volumes"] if "downwardAPI" in volume)
    for item in items:
        append(layers / item["path"], pod["metadata"]["annotations"][item["fieldRef"]["fieldPath"].split("'")[1]])
    _, *args = (arg.replace(LAYERS_FOLDER, str(layers)) for arg in pod["spec"]["initContainers"][0]["args"])
    with Sidecar(tmp_path, *args, "--listen=127.0.0.1:0", pattern="nothing-else") as sidecar:
        sidecar.write("fan has stopped\n")
        jobs.end(pod, 1, sidecar.end())
    assert node_of(pod) == "n1" != node_of(jobs.next_pod("broken", pod))
