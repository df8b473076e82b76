"""Jobs in one namespace, with the test playing their kubelet."""

import json
import os
import time
from datetime import UTC, datetime

from logwatch.schedulers.kubernetes.names import READER_LABEL, REPORT_CONDITION, SIDECAR_CONTAINER, VERDICT_ANNOTATION
from tests.support import eventually, logwatch

PATIENCE = 120
PREFERS_N1 = {
    "preferredDuringSchedulingIgnoredDuringExecution": [
        {
            "weight": 100,
            "preference": {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1"]}]},
        }
    ]
}


def job_manifest(name, reader="agent", pod=None, annotations=None, **spec):
    """Its pods go to n1 unless something keeps them off it. `pod` adds to their spec."""
    labels = {READER_LABEL: reader} if reader else {}
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "train", "image": "train"}],
        "affinity": {"nodeAffinity": PREFERS_N1},
    } | (pod or {})
    metadata = {"labels": labels, "annotations": annotations or {}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name} | metadata,
        "spec": {"template": {"metadata": metadata, "spec": pod}} | spec,
    }


def name_of(item):
    return item["metadata"]["name"]


def node_of(pod):
    return pod["spec"].get("nodeName")


class Jobs:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    def kubectl(self, *args, **options):
        return self.cluster.kubectl("-n", self.namespace, *args, **options)

    def get(self, *args):
        return self.cluster.get("-n", self.namespace, *args)

    def create(self, manifest):
        return self.cluster.create(manifest, "-n", self.namespace)

    def start(self, name, **options):
        """Creates a Job, and returns its first pod once that is bound."""
        self.create(job_manifest(name, **options))
        return self.next_pod(name)

    def pods(self, job):
        return self.get("pods", "-l", f"job-name={job}")["items"]

    def next_pod(self, job, *known):
        """Waits for a bound pod that is none of `known`."""
        names = set(map(name_of, known))
        new = eventually(lambda: [p for p in self.pods(job) if node_of(p) and name_of(p) not in names], PATIENCE)
        return new[0]

    def condition(self, job, kind="Failed"):
        conditions = self.get("job", job)["status"].get("conditions", [])
        return next((one for one in conditions if one["type"] == kind and one["status"] == "True"), None)

    def failure(self, job):
        """Waits for the Job to fail, and returns the reason."""
        return eventually(lambda: self.condition(job), PATIENCE)["reason"]

    def set_status(self, pod, **status):
        self.kubectl("patch", "pod", name_of(pod), "--subresource=status", "-p", json.dumps({"status": status}))

    def publish(self, pod, report):
        """What the agent does with an encoded report."""
        self.set_status(pod, conditions=[{"type": REPORT_CONDITION, "status": "True", "message": report}])

    def end(self, pod, exit_code=1, sidecar=None, evicted=False, ago=0):
        """`sidecar` is its exit code and termination message. The Job replaces a pod 10 s after its end, less `ago`."""
        # The API's times are in whole seconds, and no real pod ends in the second in which it was made.
        created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"]).timestamp()
        time.sleep(max(0, created + 1 - time.time()))
        finished = datetime.fromtimestamp(time.time() - ago, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

        def ended(name, code, message=""):
            state = {"terminated": {"exitCode": code, "message": message, "finishedAt": finished}}
            return {"name": name, "image": "x", "imageID": "", "ready": False, "restartCount": 0, "state": state}

        status = {
            "phase": "Failed" if exit_code else "Succeeded",
            "containerStatuses": [ended(one["name"], exit_code) for one in pod["spec"]["containers"]],
        }
        if sidecar:
            status["initContainerStatuses"] = [ended(SIDECAR_CONTAINER, *sidecar)]
        if evicted:
            status["conditions"] = [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]
        self.set_status(pod, **status)

    def fail(self, pod, report, **options):
        """Ends a pod whose agent has already reported, and lets the Job replace it soon."""
        self.publish(pod, report)
        self.end(pod, **{"ago": 7} | options)

    def verdict(self, name, starts="", kind="job"):
        """Waits until the controller's summary starts so."""

        def summary():
            text = self.get(kind, name)["metadata"].get("annotations", {}).get(VERDICT_ANNOTATION, "")
            return text.startswith(starts) and text

        return eventually(summary, PATIENCE)

    def events(self, reason):
        return [one["message"] for one in self.get("events")["items"] if one["reason"] == reason]

    def logwatch(self, *args, kubeconfig=None):
        """The command, on a workstation."""
        return logwatch(*args, env=os.environ | {"KUBECONFIG": str(kubeconfig or self.cluster.kubeconfig)})
