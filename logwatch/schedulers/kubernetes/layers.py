"""A workload's layers: the cluster's ConfigMap, then its namespace's, then its annotation."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from logwatch.errors import UsageError
from logwatch.policy.layers import Layer, parse_layers
from logwatch.policy.merge import merge
from logwatch.schedulers.kubernetes.names import CLUSTER_CONFIG_MAP, NAMESPACE_CONFIG_MAP, POLICIES_ANNOTATION
from logwatch.schedulers.kubernetes.objects import ConfigMap

if TYPE_CHECKING:  # The sidecar stacks layers, and has no use for a client.
    from logwatch.schedulers.kubernetes.api import Api


class LayerText(Struct, frozen=True):
    origin: str
    text: str
    operator: bool = False


async def layer_texts(api: "Api", namespace: str, *annotations: Mapping[str, str]) -> list[LayerText]:
    """Lowest first. `annotations` are the workload's, then its pod's. The cluster's ConfigMap is in `api.namespace`."""
    cluster, own = await asyncio.gather(
        _config_map(api, api.namespace, CLUSTER_CONFIG_MAP, operator=True),
        _config_map(api, namespace, NAMESPACE_CONFIG_MAP, operator=False),
    )
    texts = dict.fromkeys(each.get(POLICIES_ANNOTATION, "") for each in annotations)
    layers = [*cluster, *own, *(LayerText(f"annotation/{POLICIES_ANNOTATION}", text) for text in texts)]
    return [layer for layer in layers if layer.text.strip()]


async def _config_map(api: "Api", namespace: str, name: str, operator: bool) -> list[LayerText]:
    found = await api.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}", ConfigMap) or ConfigMap()
    return [LayerText(f"configmap/{namespace}/{name}/{key}", found.data[key], operator) for key in sorted(found.data)]


def stack(below: Sequence[Layer], texts: Iterable[LayerText]) -> tuple[tuple[Layer, ...], dict[LayerText, str]]:
    """`below` with each of `texts` on top, and why any was left out. A broken layer never takes the others with it."""
    layers, problems = tuple(below), {}
    for text in texts:
        try:
            higher = layers + parse_layers(text.text.encode(), text.origin, text.operator)
            merge(higher)
            layers = higher
        except UsageError as error:
            problems[text] = str(error)
    return layers, problems
