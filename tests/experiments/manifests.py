import json

from logwatch.policy.layers import parse_layers
from logwatch.policy.merge import merge


def manifest(name="sweep", version="v1beta1", objective=None, **spec):
    objective = {"type": "maximize", "objectiveMetricName": "acc", **(objective or {})}
    return json.dumps(
        {
            "apiVersion": f"kubeflow.org/{version}",
            "kind": "Experiment",
            "metadata": {"name": name},
            "spec": {"objective": objective, **spec},
        }
    )


def sweep(text):
    return merge(parse_layers(text.encode(), "sweep.yaml", operator=True)).sweep_for(None)
