"""What a trial asks for, with the keys, defaults and merging of Determined's experiment config."""

import re
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from logwatch.documents.convert import ReadBy, entries_of, reader_for, text_of
from logwatch.documents.node import Node, quoted
from logwatch.documents.values import Count, Size

_UNUSED_KEYS = ("agent_label", "is_single_node", "native_parallel")
"""Determined's, of no use here."""


class Device(Struct, frozen=True, forbid_unknown_fields=True):
    host_path: str
    container_path: str
    mode: str = "mrw"


class BindMount(Struct, frozen=True, forbid_unknown_fields=True):
    host_path: str
    container_path: str
    """A relative one lies under the container's working folder."""
    read_only: bool = False
    propagation: str = "rprivate"

    def __post_init__(self) -> None:
        if not self.host_path.startswith("/"):
            raise ValueError(f"host_path must be an absolute path, got {quoted(self.host_path)}")
        if self.container_path in ("", "."):
            raise ValueError(f"container_path must not be {quoted(self.container_path)}, the working folder itself")


def _device(node: Node) -> Any:
    if isinstance(node.value, dict):
        return reader_for(Device)(node)
    text = text_of(node)
    parts = text.split(":")
    if len(parts) not in (2, 3) or not all(path.startswith("/") for path in parts[:2]):
        raise ValueError(f"expected a device as /host/path:/container/path[:mode], got {quoted(text)}")
    return Device(*parts)


Devices = tuple[Annotated[Device, ReadBy(_device)], ...]


class ResourceKeys(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One layer's `resources`. None leaves the inherited value."""

    slots: Count | None = None
    slots_per_trial: Count | None = None
    max_slots: Count | None = None
    weight: Annotated[float, Meta(gt=0)] | None = None
    priority: Annotated[int, Meta(ge=1, le=99)] | None = None
    resource_pool: str | None = None
    shm_size: Size | None = None
    devices: Devices = ()

    def __post_init__(self) -> None:
        if len({self.slots, self.slots_per_trial} - {None}) > 1:
            raise ValueError("slots and slots_per_trial are two names for one thing, and they differ here")

    @property
    def changes(self) -> dict[str, Any]:
        """The single values that it sets, by their names in `Resources`."""
        values = asdict(self) | {
            "slots": self.slots_per_trial if self.slots is None else self.slots,
            "slots_per_trial": None,
            "resource_pool": self.resource_pool or None,
            "shm_size": self.shm_size or None,
            "devices": None,
        }
        return {key: value for key, value in values.items() if value is not None}


def read_resources(node: Node) -> Any:
    used = {key: value for key, value in entries_of(node).items() if key not in _UNUSED_KEYS}
    return reader_for(ResourceKeys)(node.with_value(used))


class Resources(Struct, frozen=True, kw_only=True):
    slots: int = 1
    max_slots: int | None = None
    weight: float = 1.0
    priority: int | None = None
    resource_pool: str = ""
    shm_size: int = 4 << 30
    """Bytes."""
    devices: tuple[Device, ...] = ()

    @property
    def gpus(self) -> tuple[str, ...]:
        return tuple(device.host_path for device in self.devices if re.fullmatch(r"/dev/nvidia\d+", device.host_path))

    def below(self, higher: ResourceKeys) -> "Resources":
        return replace(self, **higher.changes, devices=overlay(self.devices, higher.devices))


Mapped = TypeVar("Mapped", Device, BindMount)


def overlay(lower: tuple[Mapped, ...], higher: tuple[Mapped, ...]) -> tuple[Mapped, ...]:
    """The higher layer's, then those of the lower whose container path is still free."""
    taken = {item.container_path for item in higher}
    return higher + tuple(item for item in lower if item.container_path not in taken)
