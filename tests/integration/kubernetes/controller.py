"""`logwatch controller` as the chart runs it: with its arguments, its service account and its webhook's rules."""

import base64
import json
import os
import socket
import subprocess
import urllib.request

from logwatch.pipeline.tally import Origin
from logwatch.policy.layers import builtin_layers
from logwatch.policy.merge import merge
from logwatch.schedulers.kubernetes.reports import PodReport, encode_report
from tests.decisions.logs import report
from tests.integration.kubernetes.cluster import HOME, make_certificate
from tests.support import LOGWATCH, eventually

ACCOUNT = f"{HOME}-controller"


def report_on(log, node="n1"):
    """What a reader publishes of a pod that has ended with this log."""
    read = report({Origin("/logs/train.log", node, "scheduler"): log}, policies=merge(builtin_layers()).policies)
    return encode_report(PodReport(findings=read.findings, endings=read.endings, complete=True))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Controller:
    def __init__(self, cluster, folder):
        self.cluster, self.tls, self.log = cluster, folder / "tls", folder / "controller.log"
        self.port, self.webhook_port, self.process = free_port(), free_port(), None
        self.kubeconfig = cluster.kubeconfig_of(ACCOUNT)
        make_certificate(self.tls)

    def start(self, *options):
        pod = self.cluster.get("deployment", ACCOUNT, "-n", HOME)["spec"]["template"]["spec"]
        here = [
            f"--listen=127.0.0.1:{self.port}",
            f"--webhook-listen=127.0.0.1:{self.webhook_port}",
            f"--tls={self.tls}",
        ]
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(
                [LOGWATCH, *pod["containers"][0]["args"], *here, *options],
                env=os.environ | {"KUBECONFIG": str(self.kubeconfig)},
                stderr=log,
            )
        eventually(self._is_ready, 120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def receive_reviews(self):
        """No Service leads anywhere without a kubelet, so the chart's webhook is pointed at loopback."""
        client = {
            "url": f"https://127.0.0.1:{self.webhook_port}/admit",
            "caBundle": base64.b64encode((self.tls / "tls.crt").read_bytes()).decode(),
        }
        patch = json.dumps([{"op": "replace", "path": "/webhooks/0/clientConfig", "value": client}])
        self.cluster.kubectl("patch", "mutatingwebhookconfiguration", f"{HOME}-webhook", "--type=json", "-p", patch)
        eventually(self.is_consulted, 120)

    def is_consulted(self):
        pod = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "c"}]}
        metadata = {"name": "probe", "labels": {"logwatchd/reader": "agent"}}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}
        return (
            "logwatchd/reader" in self.cluster.create(job, "--dry-run=server")["spec"]["template"]["metadata"]["labels"]
        )

    def fetch(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
            return response.read().decode()

    def metric(self, name):
        return float(
            next(line for line in self.fetch("/metrics").splitlines() if line.startswith(f"{name} ")).split()[1]
        )

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.fetch("/readyz")
        except OSError:
            return None
