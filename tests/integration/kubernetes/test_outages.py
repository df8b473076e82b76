"""No decision is lost to the controller's own death, or to the API server's troubles."""

import os
import signal
import time

from tests.decisions.logs import ECC, OOM, RESET, traceback
from tests.integration.kubernetes.cluster import HOME
from tests.integration.kubernetes.controller import ACCOUNT, Controller, report_on
from tests.integration.kubernetes.jobs import PATIENCE, name_of, node_of
from tests.support import eventually

BROKEN, DOOMED, VICTIM = (report_on(traceback(error)) for error in (ECC, OOM, RESET))
CANCELLATIONS = "logwatch_retry_cancellations_total"
OUTAGE_SECONDS = int(os.environ.get("OUTAGE_SECONDS", 5))


def test_an_exclusion_outlives_its_pod_and_the_controller(jobs, controller):
    first = jobs.start("broken")
    jobs.fail(first, BROKEN)
    second = jobs.next_pod("broken", first)
    eventually(lambda: jobs.events("NodeExcluded"))
    jobs.kubectl("delete", "pod", name_of(first))
    controller.kill()
    controller.start()
    jobs.fail(second, VICTIM, ago=60)
    assert node_of(jobs.next_pod("broken", second)) != "n1"
    assert len(jobs.events("NodeExcluded")) == 1
    assert controller.metric("logwatch_node_exclusions_total") == 0


def test_two_controllers_make_each_decision_once(jobs, controller, cluster, tmp_path):
    other, counted = Controller(cluster, tmp_path), controller.metric(CANCELLATIONS)
    other.start()
    try:
        names = [f"doomed-{number}" for number in range(3)]
        for pod in [jobs.start(name) for name in names]:
            jobs.fail(pod, DOOMED)
        assert set(map(jobs.failure, names)) == {"BackoffLimitExceeded"}
        eventually(lambda: len(jobs.events("RetriesCancelled")) == 3)
        eventually(lambda: sum(one.metric(CANCELLATIONS) for one in (controller, other)) == counted + 3)
    finally:
        other.kill()


def test_a_failure_is_not_missed_over_an_outage_and_a_new_token(jobs, controller, cluster):
    cluster.kubectl("create", "secret", "generic", "old", "-n", HOME)
    cluster.kubeconfig_of(ACCOUNT, "--bound-object-kind=Secret", "--bound-object-name=old")
    controller.kill()
    controller.start()
    pod = jobs.start("broken")
    cluster.kubectl("delete", "secret", "old", "-n", HOME)
    cluster.kill("kube-apiserver")
    eventually(lambda: not controller.metric("logwatch_kubernetes_connected"))
    time.sleep(OUTAGE_SECONDS)
    assert controller.fetch("/healthz") == controller.fetch("/readyz") == "ok\n"
    # It sleeps through the failure, and wakes with a token that is no longer valid.
    controller.process.send_signal(signal.SIGSTOP)
    try:
        cluster.start_api_server()
        cluster.kubeconfig_of(ACCOUNT)
        jobs.fail(pod, BROKEN, ago=0)
    finally:
        controller.process.send_signal(signal.SIGCONT)
    assert node_of(jobs.next_pod("broken", pod)) != "n1"
    assert eventually(lambda: jobs.events("NodeExcluded"), PATIENCE)
