"""What the Kubernetes webhook adds to a new pod. This is wall time, as the API server counts it."""

import json
from collections.abc import Iterator

import psutil

from benchmarks.bench import Bench, BenchmarkError, Row, wait_for
from logwatch.schedulers.kubernetes.names import EXCLUDED_ANNOTATION
from tests.decisions.logs import ECC, traceback
from tests.integration.kubernetes.cluster import TOOLS, Cluster
from tests.integration.kubernetes.controller import Controller, report_on
from tests.integration.kubernetes.jobs import Jobs


def rows(bench: Bench) -> Iterator[Row]:
    if not (TOOLS / "kube-apiserver").exists():
        raise BenchmarkError("run tests/integration/kubernetes/install.sh first")
    cluster = Cluster(bench.folder())
    try:
        cluster.start()
        cluster.install_chart()
        cluster.add_namespace("bench")
        controller = Controller(cluster, bench.folder())
        controller.start()
        try:
            yield _admit(Jobs(cluster, "bench"), controller, bench.scaled(1000))
        finally:
            controller.kill()
    finally:
        cluster.stop()


def _admit(jobs: Jobs, controller: Controller, count: int) -> Row:
    """A Job has lost a pod to a node fault, and then grows to `count` pods that all have to keep off that node."""
    controller.receive_reviews()
    pod = jobs.start("large", parallelism=1, completions=count)
    jobs.fail(pod, report_on(traceback(ECC)))
    jobs.next_pod("large", pod)
    seconds, calls = _spent(jobs.cluster)
    jobs.kubectl("patch", "job", "large", "-p", json.dumps({"spec": {"parallelism": count}}))
    wait_for("the Job's pods", lambda: jobs.get("job", "large")["status"].get("active") == count, 2, 600)
    kept_off = sum(EXCLUDED_ANNOTATION in one["metadata"].get("annotations", ()) for one in jobs.pods("large"))
    if kept_off != count:
        raise BenchmarkError(f"{kept_off} of {count} pods got the exclusion: {controller.log.read_text()[-2000:]}")
    seconds_after, calls_after = _spent(jobs.cluster)
    mean = (seconds_after - seconds) / (calls_after - calls) * 1000
    memory = psutil.Process(controller.process.pid).memory_info().rss
    return Row(f"Kubernetes webhook, mean per pod of a Job of {count:,}", mean, "ms", at_most=50, peak=memory)


def _spent(cluster: Cluster) -> tuple[float, float]:
    """The seconds for which the API server has waited for the webhook, and how often."""
    lines = cluster.kubectl("get", "--raw", "/metrics").splitlines()

    def total(suffix: str) -> float:
        name = f"apiserver_admission_webhook_admission_duration_seconds_{suffix}"
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    return total("sum"), total("count")
