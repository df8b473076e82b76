"""The real sidecar and agent against the real control plane. The tests write the logs and statuses of a kubelet."""

import json
import shutil
import signal

import pytest

from logwatch.schedulers.kubernetes.api import STRATEGIC, ApiError, connect
from logwatch.schedulers.kubernetes.names import (
    NAMESPACE_CONFIG_MAP,
    POLICIES_ANNOTATION,
    REPORT_CONDITION,
    SIDECAR_CONTAINER,
)
from logwatch.schedulers.kubernetes.objects import Object
from logwatch.schedulers.kubernetes.reports import decode_report
from tests.integration.kubernetes.cluster import HOME
from tests.integration.kubernetes.jobs import PATIENCE, job_manifest, name_of, node_of
from tests.readers import Agent, Sidecar, example_job, policies_of
from tests.support import ECC, OOM, eventually


@pytest.fixture(scope="module")
def credentials(cluster):
    """Those of the DaemonSet's pod on n1."""
    spec = cluster.get("daemonset", f"{HOME}-agent", "-n", HOME)["spec"]["template"]["spec"] | {"nodeName": "n1"}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "agent"}, "spec": spec}, "-n", HOME)
    return cluster.kubeconfig_of(f"{HOME}-agent", "--bound-object-kind=Pod", "--bound-object-name=agent")


@pytest.fixture
def agent(credentials, jobs, tmp_path):
    """Not yet started."""
    yield Agent(tmp_path, credentials)
    # The next agent on n1 would follow these.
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
    plain = jobs.start("plain", reader=None, pod={"nodeName": "n1"})
    with agent:
        pod = jobs.start("train", pod={"nodeName": "n1"})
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
    manifest = job_manifest("train", pod={"nodeName": "n1"})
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


def test_restarts_of_the_agent_neither_lose_nor_double_a_finding(jobs, agent):
    pod, deleted = (jobs.start(name, pod={"nodeName": "n1"}) for name in ("train", "deleted"))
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
        agent.write(jobs.start("train", pod={"nodeName": "n1"}), "step 1")
        eventually(lambda: agent.metric("files_followed") == 1)
        jobs.kubectl("delete", "job", "train")
        jobs.kubectl("delete", "pods", "--all", "--force")
        eventually(lambda: agent.metric("files_followed") == agent.metric("agent_pods") == 0, PATIENCE)


def test_what_is_read_while_the_api_server_is_down_is_published_when_it_is_back(jobs, agent):
    pod = jobs.start("train", pod={"nodeName": "n1"})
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
    own, other = jobs.start("own", pod={"nodeName": "n1"}), jobs.start("other", pod={"nodeName": "n2"})
    plain = jobs.start("plain", reader=None, pod={"nodeName": "n1"})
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
