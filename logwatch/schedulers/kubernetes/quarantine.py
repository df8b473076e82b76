"""Quarantine on Kubernetes is a cordon, with an annotation that gives the reason."""

import re
from typing import Any

from msgspec import field

from logwatch.errors import LogwatchError
from logwatch.model.quarantine import NodeState
from logwatch.schedulers.kubernetes.api import ApiError, connect
from logwatch.schedulers.kubernetes.names import QUARANTINE_ANNOTATION
from logwatch.schedulers.kubernetes.needs import node_of
from logwatch.schedulers.kubernetes.objects import Metadata, Node, Part
from logwatch.text import printable

_NODES = "/api/v1/nodes"
_TRIES = 5
_MANAGER = "logwatch"


class _Managed(Part, frozen=True, kw_only=True):
    manager: str = ""
    fields_v1: dict[str, Any] = field(default_factory=dict)


class _Metadata(Metadata, frozen=True, kw_only=True):
    managed_fields: tuple[_Managed, ...] = ()


class _Node(Node, frozen=True, kw_only=True):
    metadata: _Metadata = _Metadata()

    @property
    def is_ours(self) -> bool:
        """The API server knows who set a field. The annotation would outlast an uncordon, and claim the next cordon."""
        ours = (one.fields_v1.get("f:spec", ()) for one in self.metadata.managed_fields if one.manager == _MANAGER)
        return self.spec.unschedulable and any("f:unschedulable" in fields for fields in ours)


class KubernetesNodes:
    async def nodes(self) -> list[NodeState]:
        async with connect() as api:
            nodes = (await api.list(_NODES, _Node)).items
        return [NodeState(node.metadata.name, out=not node_of(node).schedulable, ours=node.is_ours) for node in nodes]

    async def take_out(self, node: str, reason: str) -> None:
        await self._cordon(node, printable(reason)[:1000])

    async def put_back(self, node: str) -> None:
        await self._cordon(node, None)

    async def _cordon(self, name: str, reason: str | None) -> None:
        """Lifts the cordon if there is no reason. The patch names a version, lest it undo what another just did."""
        async with connect() as api:
            for left in reversed(range(_TRIES)):
                is_name = re.fullmatch(r"[a-z0-9][-.a-z0-9]*", name)
                node = await api.get(f"{_NODES}/{name}", _Node) if is_name else None
                if node is None:
                    raise LogwatchError(f"Kubernetes has no node {name}")
                if not node.is_ours if reason is None else node.spec.unschedulable:
                    return
                metadata = {
                    "resourceVersion": node.metadata.resource_version,
                    "annotations": {QUARANTINE_ANNOTATION: reason},
                }
                patch = {"metadata": metadata, "spec": {"unschedulable": reason is not None}}
                try:
                    await api.patch(f"{_NODES}/{name}?fieldManager={_MANAGER}", patch, Node)
                    return
                except ApiError as error:
                    if error.status != 409 or not left:
                        raise
