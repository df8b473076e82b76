"""What the webhook makes of new Jobs, as the API server then accepts them."""

import json

import pytest

from tests.decisions.logs import OOM, traceback
from tests.integration.kubernetes.cluster import make_certificate
from tests.integration.kubernetes.controller import report_on
from tests.integration.kubernetes.jobs import job_manifest

pytestmark = pytest.mark.usefixtures("controller")
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def with_logs(name, pod=None, annotations=None, **spec):
    mounts = [{"name": "logs", "mountPath": "/logs"}]
    container = {"name": "train", "image": "train", "volumeMounts": mounts, "securityContext": RESTRICTED}
    pod = {"containers": [container], "volumes": [{"name": "logs", "emptyDir": {}}]} | (pod or {})
    return job_manifest(name, "sidecar", pod, {"logwatchd/logs": "/logs/*.log"} | (annotations or {}), **spec)


def applied(jobs, manifest, *options):
    """The Job's spec, and the warnings."""
    args = "apply", "-n", jobs.namespace, "--dry-run=server", "-o", "json", "-f", "-", *options
    result = jobs.cluster.run("kubectl", *args, input=json.dumps(manifest))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["spec"], result.stderr


def test_an_injected_sidecar_stops_a_job_with_the_controller_gone(jobs, controller):
    jobs.cluster.kubectl("label", "namespace", jobs.namespace, "pod-security.kubernetes.io/enforce=restricted")
    jobs.create(with_logs("doomed"))
    pod = jobs.next_pod("doomed")
    controller.kill()
    try:
        jobs.end(pod, sidecar=(3, report_on(traceback(OOM))))
        assert jobs.failure("doomed") == "PodFailurePolicy"
        assert jobs.start("fails-open", pod=with_logs("x")["spec"]["template"]["spec"])
    finally:
        controller.start()
    assert "forbids a retry" in jobs.verdict("doomed", "stop")


def test_the_sidecar_carries_the_namespaces_layer_and_then_the_jobs(jobs):
    jobs.kubectl("create", "configmap", "logwatch-policies", "--from-literal=team.yaml=max_excluded_nodes: 1")
    spec, warnings = applied(jobs, with_logs("layered", annotations={"logwatchd/policies": "max_excluded_nodes: 2"}))
    annotations, pod = spec["template"]["metadata"]["annotations"], spec["template"]["spec"]
    files = sorted(pod["volumes"][-1]["downwardAPI"]["items"], key=lambda item: item["path"])
    layers = [annotations[file["fieldRef"]["fieldPath"].split("'")[1]] for file in files]
    assert layers[-2:] == ["max_excluded_nodes: 1", "max_excluded_nodes: 2"]
    assert pod["initContainers"][0]["args"] == ["sidecar", "-p", "/etc/logwatchd/layers", "/logs/*.log"]
    assert warnings == ""


def test_jobs_that_the_sidecar_or_its_rule_would_harm_are_skipped_with_a_warning(jobs):
    unscoped = {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}}]}
    for manifest, options, has_sidecar, warning in [
        (with_logs("a", pod={"restartPolicy": "OnFailure"}), (), False, "restartPolicy Never"),
        (with_logs("b", podFailurePolicy=unscoped), (), False, "no containerName"),
        (with_logs("c", annotations={"logwatchd/logs": "/elsewhere"}), (), False, "on no volume"),
        (with_logs("d", podReplacementPolicy="TerminatingOrFailed"), (), True, "podReplacementPolicy"),
        (with_logs("e", podReplacementPolicy="TerminatingOrFailed"), ("--server-side",), True, "podReplacementPolicy"),
    ]:
        spec, warnings = applied(jobs, manifest, *options)
        assert warning in warnings
        assert ("initContainers" in spec["template"]["spec"]) == has_sidecar
        assert "logwatch" not in json.dumps(spec.get("podFailurePolicy"))


def test_only_a_pod_that_stands_alone_gets_the_failure_rule(jobs):
    many = {"completionMode": "Indexed", "completions": 4, "parallelism": 4}
    assert applied(jobs, with_logs("one"), "--server-side")[0]["podFailurePolicy"]["rules"][-1]["action"] == "FailJob"
    assert "podFailurePolicy" not in applied(jobs, with_logs("many", **many))[0]
    spec, _ = applied(jobs, with_logs("sweep", backoffLimitPerIndex=2, **many))
    assert spec["podFailurePolicy"]["rules"][-1]["action"] == "FailIndex"


def test_what_has_not_opted_in_never_reaches_the_webhook(jobs, controller):
    before = controller.metric("logwatch_admission_seconds_count")
    jobs.start("plain", reader=None)
    assert controller.metric("logwatch_admission_seconds_count") == before


def test_a_renewed_certificate_is_served_without_a_restart(controller):
    make_certificate(controller.tls)
    controller.receive_reviews()
    assert "reloaded" in controller.log.read_text()
