"""What the Kubernetes webhook adds to a new pod, against a real control plane. This is wall time, over TLS."""

import http.client
import json
import ssl
import statistics
import time
from collections.abc import Iterator

import psutil

from benchmarks.bench import Bench, BenchmarkError, Row
from tests.decisions.logs import ECC, traceback
from tests.integration.kubernetes.cluster import TOOLS, Cluster
from tests.integration.kubernetes.controller import Controller, report_on
from tests.integration.kubernetes.jobs import Jobs
from tests.support import eventually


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
    """A Job of `count` pods has lost one to a node fault, and each new pod has to keep off that node."""
    pod = jobs.start("large", parallelism=count, completions=count)
    eventually(lambda: jobs.get("job", "large")["status"].get("active") == count, 600)
    jobs.fail(pod, report_on(traceback(ECC)))
    jobs.verdict("large", "retry: keep off")
    request = {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": jobs.namespace, "object": pod}
    body, trust = json.dumps({"request": request}), ssl.create_default_context(cafile=controller.tls / "tls.crt")
    connection, times = http.client.HTTPSConnection("127.0.0.1", controller.webhook_port, context=trust), []
    for _ in range(count):
        started = time.perf_counter()
        connection.request("POST", "/admit", body)
        answer = json.load(connection.getresponse())
        times.append(time.perf_counter() - started)
        if "patch" not in answer["response"]:
            raise BenchmarkError(f"the webhook excluded no node: {answer}")
    slowest = statistics.quantiles(times, n=100, method="inclusive")[-1] * 1000
    memory = psutil.Process(controller.process.pid).memory_info().rss
    return Row(f"Kubernetes webhook, p99 in a Job of {count:,} pods", slowest, "ms", at_most=20, peak=memory)
