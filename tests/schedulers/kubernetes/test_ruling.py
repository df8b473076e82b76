import msgspec
import pytest
from msgspec.structs import replace

from logwatch.model.finding import Finding
from logwatch.placement import Cluster
from logwatch.schedulers.kubernetes.needs import node_of
from logwatch.schedulers.kubernetes.objects import Node, WorkloadObject
from logwatch.schedulers.kubernetes.reports import PodReport, encode_report
from logwatch.schedulers.kubernetes.ruling import released, rule
from logwatch.schedulers.kubernetes.runs import run_of
from tests.decisions.logs import ECC, OOM
from tests.schedulers.kubernetes.pods import deleted, pod, record_of

EIGHT_GPUS = {"containers": [{"name": "c", "resources": {"requests": {"nvidia.com/gpu": "8", "memory": "1Gi"}}}]}
RESERVED = {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}


def node(name, gpus=8, memory="64Gi", labels=None, spec=None):
    status = {"capacity": {"nvidia.com/gpu": str(gpus), "memory": memory}}
    metadata = {"name": name, "labels": {"pool": "a"} if labels is None else labels}
    return node_of(msgspec.convert({"metadata": metadata, "spec": spec or {}, "status": status}, Node))


def ruled(record, *nodes, now=1, **spec):
    cluster = Cluster(nodes or (node("n1"), node("n2")))
    return rule(record, (), msgspec.convert({"spec": spec}, WorkloadObject), lambda: cluster, now)


@pytest.mark.parametrize(
    ("other", "spec", "stops"),
    [
        ({}, {}, False),
        ({"gpus": 4}, {}, True),
        ({"memory": "512Mi"}, {}, True),
        ({"labels": {}}, {"nodeSelector": {"pool": "a"}}, True),
        ({"spec": RESERVED}, {}, True),
        ({"spec": RESERVED}, {"tolerations": [{"key": "reserved", "operator": "Exists"}]}, False),
        (
            {
                "spec": {
                    "unschedulable": True,
                    "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}],
                }
            },
            {},
            False,
        ),
    ],
)
def test_an_exclusion_stops_a_job_only_if_no_node_could_ever_take_it(other, spec, stops):
    record = record_of(pod("a", ended=9, error=ECC, spec=EIGHT_GPUS | spec))
    assert ruled(record, node("n1"), node("n2", **other)).stops == stops


@pytest.mark.parametrize(("spec", "stops"), [({}, False), ({"subdomain": "ranks"}, True)])
def test_pods_that_address_each_other_must_all_fit_at_once(spec, stops):
    record = record_of(
        pod("a", ended=9, error=ECC, spec=EIGHT_GPUS | spec), pod("b", "n2", ended=9, spec=EIGHT_GPUS | spec)
    )
    assert ruled(record).stops == stops


def test_a_pending_pod_whose_last_node_has_gone_is_stopped_and_stays_so():
    failed = pod("a", ended=9, error=ECC)
    ruling = ruled(record_of(failed, pod("b", "", made=20)), node("n1"))
    assert (ruling.stops, ruling.drained) == (True, True)
    after = replace(ruling.record, closed=True).with_runs([run_of(pod("b", "", made=20, metadata=deleted(30)))])
    assert "cannot be placed" in ruled(after).verdict.reason


def test_a_cancellation_leaves_running_pods_alone_until_any_one_fails():
    seen = encode_report(
        PodReport(findings=(Finding(policy="Bad", action="cancel_retries", file="f", line=1, text=""),))
    )
    replaced = pod("a0", ended=9), pod("a1", made=20)
    assert not ruled(record_of(*replaced, pod("b0", text=seen))).stops
    ruling = ruled(record_of(*replaced, pod("b0", ended=30, text=seen)))
    assert (ruling.stops, ruling.drained) == (True, False)


def test_an_absurd_request_is_just_a_large_one():
    absurd = {"containers": [{"name": "c", "resources": {"requests": {"nvidia.com/gpu": "1e400", "cpu": "1e999999"}}}]}
    assert ruled(record_of(pod("a", ended=9, error=ECC, spec=absurd))).verdict.exclude_nodes == ("n1",)


def test_one_index_does_not_stop_indexes_that_have_limits_of_their_own():
    ruling = ruled(record_of(pod("a", ended=9, error=OOM)), backoffLimitPerIndex=2)
    assert (ruling.stops, ruling.record.decisions) == (False, ())
    assert "backoffLimitPerIndex" in ruling.record.enforcement


def test_a_decision_is_made_once_and_again_only_on_new_lines_after_a_release():
    record = ruled(ruled(record_of(pod("a", ended=9, error=ECC))).record, now=2).record
    assert [decision.at for decision in record.decisions] == [1]
    lifted = ruled(released(record, "someone", 3), now=4)
    assert lifted.verdict.exclude_nodes == ()
    again = ruled(lifted.record.with_runs([run_of(pod("b", made=20, ended=30, error=ECC))]), now=5)
    assert [decision.at for decision in again.record.decisions] == [1, 5]
