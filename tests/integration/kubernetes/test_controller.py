"""Jobs obey their logs, under the real Job controller and scheduler."""

import json

import pytest
from msgspec.structs import replace

from logwatch.model.finding import Finding
from logwatch.model.needs import GANG_CARDINALITY, GANG_ID
from logwatch.schedulers.kubernetes.reports import PodReport, encode_report
from tests.decisions.logs import ECC, OOM, RESET, traceback
from tests.integration.kubernetes.cluster import CHART, HOME
from tests.integration.kubernetes.controller import report_on
from tests.integration.kubernetes.jobs import PATIENCE, PREFERS_N1, job_manifest, name_of, node_of
from tests.support import eventually, json_lines

pytestmark = pytest.mark.usefixtures("controller")
BROKEN, DOOMED, VICTIM = (report_on(traceback(error)) for error in (ECC, OOM, RESET))
RBAC = "templates/controller-rbac.yaml"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def only_on(*nodes):
    return {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": list(nodes)}]}


def test_the_replacement_goes_elsewhere_while_another_jobs_returns(jobs, controller):
    counted = controller.metric("logwatch_node_exclusions_total")
    broken, control = jobs.start("broken"), jobs.start("control")
    assert node_of(broken) == node_of(control) == "n1"
    jobs.fail(broken, BROKEN)
    jobs.fail(control, report_on(traceback("ValueError: odd")))
    assert node_of(jobs.next_pod("broken", broken)) != "n1"
    returned = jobs.next_pod("control", control)
    assert node_of(returned) == "n1"
    assert returned["spec"]["affinity"] == control["spec"]["affinity"]
    assert "uncorrectable ECC error" in eventually(lambda: jobs.events("NodeExcluded"))[0]
    assert "exclude n1" in jobs.kubectl("describe", "job", "broken")
    assert controller.metric("logwatch_node_exclusions_total") == counted + 1


def test_a_doomed_job_ends_after_one_pod(jobs, controller):
    counted = controller.metric("logwatch_retry_cancellations_total")
    pod = jobs.start("doomed")
    jobs.fail(pod, DOOMED, ago=60)
    assert jobs.failure("doomed") == "BackoffLimitExceeded"
    assert list(map(name_of, jobs.pods("doomed"))) == [name_of(pod)]
    assert f"{name_of(pod)}:/logs/train.log:4" in eventually(lambda: jobs.events("RetriesCancelled"))[0]
    assert controller.metric("logwatch_retry_cancellations_total") == counted + 1
    assert jobs.logwatch("verdict", f"k8s/{jobs.namespace}/doomed").returncode == 3
    assert "never revives" in jobs.logwatch("release", f"k8s/{jobs.namespace}/doomed").stderr


def test_a_job_whose_own_rule_ignores_the_failure_still_ends(jobs):
    ignore = {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [1]}}
    jobs.fail(jobs.start("doomed", podFailurePolicy={"rules": [ignore]}), DOOMED)
    assert jobs.failure("doomed") == "DeadlineExceeded"
    assert len(jobs.pods("doomed")) == 1


def test_an_evicted_pod_is_retried_whatever_its_log_says(jobs):
    pod = jobs.start("evicted")
    jobs.fail(pod, DOOMED, evicted=True)
    assert node_of(jobs.next_pod("evicted", pod)) == "n1"
    assert not jobs.condition("evicted")


def test_running_pods_finish_before_the_job_fails_and_no_pod_follows(jobs):
    first = jobs.start("ranks", completionMode="Indexed", completions=2, parallelism=2)
    second = jobs.next_pod("ranks", first)
    jobs.fail(first, DOOMED, ago=60)
    assert "retries are cancelled" in eventually(lambda: jobs.events("FailedCreate"), PATIENCE)[0]
    assert "deletionTimestamp" not in jobs.get("pod", name_of(second))["metadata"]
    assert not jobs.condition("ranks", "FailureTarget")
    jobs.fail(second, VICTIM)
    assert jobs.failure("ranks") == "BackoffLimitExceeded"
    assert len(jobs.pods("ranks")) == 2


def test_a_peers_node_fault_takes_back_a_stop_that_was_not_yet_applied(jobs):
    first = jobs.start("ranks", completionMode="Indexed", completions=2, parallelism=2)
    second = jobs.next_pod("ranks", first)
    jobs.fail(first, DOOMED, ago=60)
    jobs.verdict("ranks", "stop")
    jobs.fail(second, BROKEN, ago=60)
    assert node_of(jobs.next_pod("ranks", first, second)) != "n1"


def test_a_new_pod_waits_for_a_late_report(jobs, controller):
    controller.kill()
    controller.start("--report-wait=9s")
    pod = jobs.start("late")
    jobs.end(pod, ago=60)
    eventually(lambda: controller.metric("logwatch_admissions_waiting"), PATIENCE)
    jobs.publish(pod, BROKEN)
    assert node_of(jobs.next_pod("late", pod)) != "n1"
    controller.kill()
    controller.start()


def test_a_report_that_never_comes_delays_the_pod_but_does_not_hold_it(jobs, controller):
    counted = controller.metric("logwatch_late_reports_total")
    pod = jobs.start("silent")
    jobs.end(pod, ago=60)
    assert node_of(jobs.next_pod("silent", pod)) == "n1"
    assert controller.metric("logwatch_late_reports_total") == counted + 1


def test_the_exclusion_joins_every_term_and_the_last_node_stops_the_job(jobs):
    affinity = {"nodeAffinity": PREFERS_N1 | {REQUIRED: {"nodeSelectorTerms": [only_on("n1"), only_on("n1", "n3")]}}}
    first = jobs.start("narrow", pod={"affinity": affinity})
    jobs.fail(first, BROKEN)
    second = jobs.next_pod("narrow", first)
    assert node_of(second) == "n3"
    jobs.fail(second, BROKEN)
    jobs.failure("narrow")
    assert "cannot be placed" in jobs.verdict("narrow", "stop")
    assert len(jobs.pods("narrow")) == 2


def test_a_sidecars_report_speaks_only_for_its_own_node(jobs):
    mounted = {"name": "train", "image": "train", "volumeMounts": [{"name": "logs", "mountPath": "/logs"}]}
    pod = {"containers": [mounted], "volumes": [{"name": "logs", "emptyDir": {}}]}
    first = jobs.start("own", reader="sidecar", pod=pod, annotations={"logwatchd/logs": "/logs"})
    jobs.end(first, sidecar=(0, report_on(traceback(ECC), "n2")), ago=7)
    assert jobs.next_pod("own", first)["metadata"]["annotations"]["logwatchd/excluded-nodes"] == "n1"


def test_a_gang_shares_exclusions_and_stops_as_one(jobs):
    gang = {GANG_ID: "g", GANG_CARDINALITY: "2"}
    a, b = jobs.start("a", annotations=gang), jobs.start("b", annotations=gang)
    jobs.fail(a, BROKEN)
    jobs.fail(b, DOOMED)
    a, b = jobs.next_pod("a", a), jobs.next_pod("b", b)
    assert "n1" not in (node_of(a), node_of(b))
    jobs.fail(a, DOOMED)
    jobs.fail(b, VICTIM)
    assert jobs.failure("a") == jobs.failure("b") == "BackoffLimitExceeded"
    assert "stops the gang g" in jobs.verdict("b", "stop")


def test_a_user_sees_explains_and_releases_from_a_workstation(jobs, cluster):
    first = jobs.start("mended")
    jobs.fail(first, BROKEN)
    second = jobs.next_pod("mended", first)
    jobs.kubectl("delete", "pod", name_of(first))
    jobs.kubectl("create", "serviceaccount", "user")
    jobs.kubectl("create", "role", "user", "--verb=get,list,patch", "--resource=jobs")
    jobs.kubectl("create", "rolebinding", "user", "--role=user", f"--serviceaccount={jobs.namespace}:user")
    own = cluster.write_kubeconfig("user", {"token": jobs.kubectl("create", "token", "user").strip()}, jobs.namespace)

    (status,) = json_lines(jobs.logwatch("status", "--kubernetes", "--json", kubeconfig=own))
    assert (status["trial"], status["exclude_nodes"]) == (f"k8s/{jobs.namespace}/mended", ["n1"])
    explained = jobs.logwatch("explain", "--kubernetes", "mended", kubeconfig=own).stdout
    assert "attempt 0: failed, exit code 1, on n1" in explained
    (plan,) = json_lines(jobs.logwatch("plan", "--kubernetes", "--json", "--without", node_of(second)))
    displaced = next(one for one in plan["displaced"] if one["trial"] == status["trial"])
    assert displaced["nodes"] == sorted({"n2", "n3"} - {node_of(second)})

    (released,) = json_lines(jobs.logwatch("release", status["trial"], "--json", kubeconfig=own))
    assert released["exclude_nodes"] == []
    jobs.fail(second, VICTIM, ago=60)
    assert node_of(jobs.next_pod("mended", second)) == "n1"
    assert len(jobs.events("Released")) == 1


def test_a_policy_may_end_a_running_attempt_once_the_chart_allows_eviction(jobs, cluster):
    hung = Finding(policy="Hung", action="exclude_node", terminate=True, file="log", line=1, text="stuck")
    pod = jobs.start("hung")
    jobs.publish(pod, encode_report(PodReport(findings=(hung,))))
    eventually(lambda: jobs.events("NotTerminated"), PATIENCE)
    role = cluster.helm("template", HOME, CHART, "-n", HOME, "--set=controller.evict=true", "-s", RBAC)
    cluster.kubectl("apply", "-f", "-", input=role)
    try:
        jobs.publish(pod, encode_report(PodReport(findings=(replace(hung, count=2),))))
        assert node_of(jobs.next_pod("hung", pod)) != "n1"
    finally:
        cluster.kubectl("apply", "-f", "-", input=cluster.helm("template", HOME, CHART, "-n", HOME, "-s", RBAC))


def test_a_copy_of_a_job_starts_with_no_decisions(jobs):
    jobs.fail(jobs.start("again"), BROKEN)
    jobs.verdict("again", "retry: keep off n1")
    manifest = job_manifest("copy")
    manifest["metadata"] |= {key: jobs.get("job", "again")["metadata"][key] for key in ("labels", "annotations")}
    jobs.create(manifest)
    assert node_of(jobs.next_pod("copy")) == "n1"


@pytest.mark.parametrize(
    ("kind", "version", "stopped"),
    [
        ("JobSet", "jobset.x-k8s.io/v1alpha2", {"suspend": True}),
        ("PyTorchJob", "kubeflow.org/v1", {"runPolicy": {"activeDeadlineSeconds": 1}}),
    ],
)
def test_the_trial_is_the_jobset_or_pytorchjob(jobs, cluster, kind, version, stopped):
    """Their own controllers are not here: the test makes the pod as they would."""
    group, name = version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [{"name": name, "served": True, "storage": True, "schema": schema}],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": definition}
    cluster.create(crd | {"metadata": {"name": f"{kind.lower()}s.{group}"}})
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{kind.lower()}s.{group}", "--timeout=120s")
    uid = jobs.create({"apiVersion": version, "kind": kind, "metadata": {"name": "big"}})["metadata"]["uid"]
    manifest = job_manifest("big-workers")
    template = json.loads(json.dumps(manifest["spec"]["template"]))
    if kind == "JobSet":
        template["metadata"]["labels"] |= {
            "jobset.sigs.k8s.io/jobset-name": "big",
            "jobset.sigs.k8s.io/jobset-uid": uid,
        }
        jobs.create(manifest | {"spec": {"template": template}})
        pod = jobs.next_pod("big-workers")
    else:
        owner = {"apiVersion": version, "kind": kind, "name": "big", "uid": uid, "controller": True}
        template["metadata"] |= {"name": "big-master-0", "ownerReferences": [owner]}
        template["spec"]["nodeName"] = "n1"
        pod = jobs.create({"apiVersion": "v1", "kind": "Pod"} | template)
    jobs.fail(pod, DOOMED)
    assert eventually(lambda: jobs.get(kind, "big").get("spec"), PATIENCE) == stopped
    assert jobs.logwatch("verdict", f"k8s/{jobs.namespace}/big").returncode == 3
