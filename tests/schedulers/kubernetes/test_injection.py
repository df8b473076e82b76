import pytest

from logwatch.schedulers.kubernetes.injection import Injector
from logwatch.schedulers.kubernetes.names import LOGS_ANNOTATION

WHOLE = {"cpu": "8", "memory": "32Gi"}


@pytest.mark.parametrize(
    ("resources", "guaranteed"),
    [
        ({"limits": WHOLE}, True),
        ({"limits": WHOLE, "requests": WHOLE}, True),
        ({"limits": WHOLE, "requests": {"cpu": "4"}}, False),
        ({}, False),
    ],
)
def test_a_guaranteed_pod_stays_guaranteed(resources, guaranteed):
    train = {"name": "train", "resources": resources, "volumeMounts": [{"name": "logs", "mountPath": "/logs"}]}
    pod = {"restartPolicy": "Never", "containers": [train], "volumes": [{"name": "logs", "emptyDir": {}}]}
    job = {"metadata": {"annotations": {LOGS_ANNOTATION: "/logs/*.log"}}, "spec": {"template": {"spec": pod}}}
    assert Injector("image", no_builtin=False).inject(job, []) == []
    (sidecar,) = pod["initContainers"]
    assert (sidecar["resources"]["requests"] == sidecar["resources"]["limits"]) == guaranteed
