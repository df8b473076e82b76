import pytest
from msgspec.structs import replace

from logwatch.schedulers.kubernetes.reports import encode_report
from logwatch.schedulers.kubernetes.runs import run_of
from tests.decisions.logs import ECC, OOM, RESET
from tests.schedulers.kubernetes.pods import deleted, pod, read, record_of, verdict_on

EVICTED = [{"type": "DisruptionTarget", "status": "True"}]


def attempts(*pods):
    return {run.pod: run.attempt for run in record_of(*pods).runs}


def test_staggered_replacements_share_an_attempt():
    first = pod("a0", ended=100), pod("b0", made=1, ended=700)
    second = pod("a1", made=110, ended=900), pod("b1", made=720)
    assert attempts(*first, *second, pod("a2", made=940)) == {"a0": 0, "b0": 0, "a1": 1, "b1": 1, "a2": 2}


def test_a_pod_that_follows_a_success_is_no_retry():
    assert attempts(pod("a", ended=5, exit_code=0), pod("b", made=6)) == {"a": 0, "b": 0}


def test_a_pod_that_takes_a_failed_ones_name_is_a_retry_whatever_the_clocks_say():
    again = pod("master-0", made=50, metadata={"uid": "other"})
    assert [run.attempt for run in record_of(pod("master-0", ended=60), again).runs] == [0, 1]


@pytest.mark.parametrize(
    ("peer", "retry"),
    [
        ({"ended": 400, "conditions": EVICTED}, True),
        ({"ended": 90, "reason": "Evicted"}, True),
        ({"metadata": deleted(95)}, True),
        ({"metadata": deleted(101)}, False),
        ({"metadata": deleted(101), "ended": 120, "exit_code": 143}, False),
        ({"ended": 120, "error": RESET}, False),
        ({"ended": 120, "error": ECC}, True),
    ],
)
def test_what_happened_to_a_peer_may_explain_a_fatal_error(peer, retry):
    assert verdict_on(pod("a", ended=100, error=OOM), pod("b", "n2", **peer)).retry == retry


def test_a_failed_pod_that_is_deleted_later_has_still_failed():
    assert run_of(pod("a", ended=100, metadata=deleted(200)), gone=True).outcome == "failed"


def test_the_same_failure_twice_stops_a_job_unless_other_pods_succeed_meanwhile():
    twice = pod("a", ended=5, error="KeyError: 'x'"), pod("b", made=20, ended=25, error="KeyError: 'x'")
    assert not verdict_on(*twice).retry
    assert verdict_on(*twice, pod("c", made=21, ended=24, exit_code=0)).retry


def test_the_jobs_own_backoff_limit_counts_restarts():
    assert verdict_on(*(pod(f"p{n}", made=20 * n, ended=20 * n + 5, error=RESET) for n in range(9))).retry


@pytest.mark.parametrize(
    ("node", "source", "excluded"),
    [
        ("n2", "scheduler", ("n1",)),
        ("n2", "group", ()),
        ("n2", "line", ()),
        ("p", "line", ("n1",)),
        ("n1.x", "group", ("n1",)),
    ],
)
def test_a_report_speaks_only_for_its_own_node(node, source, excluded):
    report = read({"log": ECC + "\n"})
    report = replace(report, findings=(replace(report.findings[0], node=node, node_source=source),))
    assert verdict_on(pod("p", ended=9, text=encode_report(report)), pod("q", "n2")).exclude_nodes == excluded


def test_a_sidecars_findings_are_never_the_operators():
    message = {"terminated": {"message": encode_report(read({"log": ECC + "\n"}))}}
    of_sidecar = run_of(pod("p", ended=9, initContainerStatuses=[{"name": "logwatch", "state": message}]))
    assert not of_sidecar.report.findings[0].operator
    assert run_of(pod("p", ended=9, error=ECC)).report.findings[0].operator
