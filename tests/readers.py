"""A real `logwatch sidecar` and `logwatch agent` on loopback, and the logs that a kubelet would give them."""

import os
import signal
import sys
import time
from pathlib import Path

import yaml

from logwatch.schedulers.kubernetes import agent
from logwatch.schedulers.kubernetes.reports import decode_report
from tests.daemon import Daemon, append
from tests.support import LOGWATCH

EXAMPLE_JOB = Path(__file__).parents[1] / "deploy/example-job.yaml"
XID = "NVRM: Xid (PCI:0000:06:00): 79, GPU has fallen off the bus."


def example_job():
    return yaml.safe_load(EXAMPLE_JOB.read_text())


def cri(text, flag="F"):
    return "".join(f"2025-01-01T00:00:00.000000000Z stderr {flag} {line}\n" for line in text.splitlines())


def kernel_record(number, uptime):
    return f"4,{number},{int(uptime * 1e6)},-;{XID}\n"


def policies_of(report):
    return {finding.policy: finding.count for finding in report.findings}


class Reader(Daemon):
    def __init__(self, folder, command, *args, env):
        folder.mkdir(exist_ok=True)
        super().__init__(folder, env=os.environ | env)
        self._command = [LOGWATCH, command, "--state", self.state, "--listen", "127.0.0.1:0", *args]


class Sidecar(Reader):
    """Follows `logs`, with the downward API's variables set unless `env` says otherwise."""

    def __init__(self, folder, *args, pattern="", **env):
        self.logs, self._message = folder / "logs", folder / "termination-log"
        env = {"LOGWATCH_NODE": "n1", "LOGWATCH_POD": "t-x", "LOGWATCH_NAMESPACE": "ml", "LOGWATCH_JOB": "t"} | env
        super().__init__(folder, "sidecar", self.logs / pattern, "--termination-log", self._message, *args, env=env)

    @property
    def message(self):
        return self._message.read_text() if self._message.exists() else ""

    @property
    def report(self):
        return decode_report(self.message)

    def write(self, text, name="train.log"):
        append(self.logs / name, text)

    def end(self):
        """As a kubelet does once the pod's other containers have ended. Returns the exit code and the message."""
        return self.stop(signal.SIGTERM), self.message


class Agent(Reader):
    def __init__(self, folder, kubeconfig, node):
        self.pods, self.kernel = folder / "pods", folder / "kmsg"
        self.pods.mkdir(parents=True, exist_ok=True)
        os.mkfifo(self.kernel)
        # With no writer left, a pipe would be readable for ever.
        self._kernel_end = self.kernel.open("r+b", buffering=0)
        options = ("--node", node, "--pod-logs", self.pods, "--kernel-log", self.kernel)
        super().__init__(folder, "agent", *options, env={"KUBECONFIG": str(kubeconfig)})

    def reload_often(self):
        program = f"import {agent.__name__} as agent; agent.RELOAD_SECONDS = 0.1; import logwatch.__main__"
        self._command[:1] = [sys.executable, "-c", program]
        return self

    def log_of(self, pod, container="train", restart=0):
        return self.pods / "{namespace}_{name}_{uid}".format(**pod["metadata"]) / container / f"{restart}.log"

    def write(self, pod, text, **which):
        append(self.log_of(pod, **which), cri(text))

    def log_kernel_fault(self):
        self._kernel_end.write(kernel_record(1, time.monotonic()).encode())
