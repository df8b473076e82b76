"""The sidecar and its failure rule, as they stand in a Job."""

from collections.abc import Sequence
from typing import Any

from logwatch.schedulers.kubernetes.names import EXIT_STOP, SIDECAR_CONTAINER

LAYERS_FOLDER = "/etc/logwatchd/layers"
STATE_FOLDER = "/var/lib/logwatchd"
REQUESTS = {"cpu": "10m", "memory": "80Mi"}
LIMITS = {"cpu": "1", "memory": "256Mi"}
GUARANTEED = {"cpu": "250m", "memory": "256Mi"}
"""Both request and limit, in a pod that would otherwise lose its class, and with it its pinned CPUs."""

_DOWNWARD = {
    "LOGWATCH_NODE": "spec.nodeName",
    "LOGWATCH_POD": "metadata.name",
    "LOGWATCH_NAMESPACE": "metadata.namespace",
    "LOGWATCH_JOB": "metadata.labels['batch.kubernetes.io/job-name']",
}


def sidecar_container(image: str, arguments: Sequence[str], mounts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {
        "name": SIDECAR_CONTAINER,
        "image": image,
        "restartPolicy": "Always",
        "args": ["sidecar", *arguments],
        "env": [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in _DOWNWARD.items()],
        "volumeMounts": list(mounts),
        "resources": {"requests": REQUESTS, "limits": LIMITS},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def failure_rules(action: str = "FailJob") -> list[dict[str, Any]]:
    """The first keeps an evicted pod from reaching the second."""
    return [
        {"action": "Count", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {
            "action": action,
            "onExitCodes": {"containerName": SIDECAR_CONTAINER, "operator": "In", "values": [EXIT_STOP]},
        },
    ]
