"""Layers, lowest first, to the settings that hold for a trial."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from logwatch.documents.node import did_you_mean, quoted
from logwatch.documents.values import size_text
from logwatch.errors import UsageError
from logwatch.model.experiment import Sweep
from logwatch.model.needs import ONE_SLOT, Needs
from logwatch.model.trial import Limits
from logwatch.policy.entry import Entry
from logwatch.policy.layers import MAX_POLICIES, Layer
from logwatch.policy.policy import Examples, Policy
from logwatch.policy.resources import BindMount, Resources, overlay

SHARED_MEMORY = "Shared memory"
"""The built-in policy whose hint quotes `shm_size`."""


class Settings(Struct, frozen=True, kw_only=True):
    policies: tuple[Policy, ...] = ()
    limits: Limits = Limits()
    resources: Resources = Resources()
    bind_mounts: tuple[BindMount, ...] = ()
    needs: Needs | None = None
    """None if the layers ask for nothing in particular."""
    annotations: tuple[tuple[str, str], ...] = ()
    switched_off: tuple[Policy, ...] = ()
    """Each with the origin of the entry that switched it off."""
    strays: tuple[tuple[str, str], ...] = ()
    """Names that stood alone and had nothing to switch off, each with its origin."""
    origins: tuple[tuple[str, str], ...] = ()
    sweeps: tuple[Sweep, ...] = ()
    """The highest first. A user's hide the operator's."""

    def sweep_for(self, experiment: str | None) -> Sweep | None:
        """The one of that name, or else one with no name, or else the only one."""
        for name in (experiment, None):
            for sweep in self.sweeps:
                if sweep.name == name:
                    return sweep
        return self.sweeps[0] if len({sweep.name for sweep in self.sweeps}) == 1 else None

    def origin_of(self, key: str) -> str | None:
        """The file that set a key such as `max_restarts`, `shm_size` or `bind_mounts[/data]`. None for a default."""
        return dict(self.origins).get(key)


def merge(layers: Iterable[Layer], pool: str | None = None) -> Settings:
    """A pool's layers count if it is `pool` or, failing that, the `resource_pool` that the other layers set."""
    layers = tuple(layers)
    asked = (layer.resources.resource_pool for layer in reversed(layers) if layer.pool is None)
    pool = pool or next(filter(None, asked), None)
    layers = tuple(layer for layer in layers if layer.pool in (None, pool))
    lowest = tuple(takewhile(attrgetter("operator"), layers))
    policies, limits, resources, bind_mounts, origins = _operators_stack(lowest).under(layers[len(lowest) :])
    if "shm_size" in origins:
        policies.add_to_hint(SHARED_MEMORY, f"shm_size is {size_text(resources.shm_size)}.")
    return Settings(
        policies=tuple(policy for policy in policies.merged.values() if policy.name not in policies.off),
        limits=limits,
        resources=resources,
        bind_mounts=bind_mounts,
        needs=_needs(layers, resources, pool),
        annotations=tuple(pair for layer in layers for pair in layer.annotations),
        switched_off=tuple(policies.off.values()),
        strays=tuple(policies.strays),
        origins=tuple(origins.items()),
        sweeps=_sweeps(layers, operator=False) or _sweeps(layers, operator=True),
    )


class _Stack(NamedTuple):
    """The keys in which each layer changes what lies below it."""

    policies: "_Policies"
    limits: Limits
    resources: Resources
    bind_mounts: tuple[BindMount, ...]
    origins: dict[str, str]

    def under(self, layers: Iterable[Layer]) -> "_Stack":
        """A new stack. This one stays as it is."""
        policies, origins = self.policies.copy(), dict(self.origins)
        limits, resources, bind_mounts = self.limits, self.resources, self.bind_mounts
        for layer in layers:
            policies.add(layer)
            given = {key: value for key in Limits.__struct_fields__ if (value := getattr(layer, key)) is not None}
            limits = replace(limits, **given)
            resources = resources.below(layer.resources)
            bind_mounts = overlay(bind_mounts, layer.bind_mounts)
            devices = (f"devices[{device.container_path}]" for device in layer.resources.devices)
            mounts = (f"bind_mounts[{mount.container_path}]" for mount in layer.bind_mounts)
            origins |= dict.fromkeys([*given, *layer.resources.changes, *devices, *mounts], layer.origin)
            if layer.sweep:
                origins[f"experiments[{layer.sweep.name or ''}]"] = layer.origin
        return _Stack(policies, limits, resources, bind_mounts, origins)


@lru_cache(maxsize=32)
def _operators_stack(layers: tuple[Layer, ...]) -> _Stack:
    """Trials with layers of their own share this work, and the policies that come of it."""
    return _Stack(_Policies(), Limits(), Resources(), (), {}).under(layers)


def _sweeps(layers: tuple[Layer, ...], operator: bool) -> tuple[Sweep, ...]:
    return tuple(layer.sweep for layer in reversed(layers) if layer.sweep and layer.operator == operator)


def _needs(layers: tuple[Layer, ...], resources: Resources, pool: str | None) -> Needs | None:
    needs = replace(ONE_SLOT, slots=resources.slots, pool=pool, priority=resources.priority, queue=pool or "")
    for layer in layers:
        given = {
            key: value for key in ("queue", "preemptible", "constraint") if (value := getattr(layer, key)) is not None
        }
        needs = replace(needs, **given) if given else needs
    return None if needs == ONE_SLOT else needs


class _Policies:
    def __init__(self) -> None:
        self.merged: dict[object, Policy] = {}
        """By name, or by behaviour if unnamed. One that is off keeps its place, for a layer that brings it back."""
        self.off: dict[str, Policy] = {}
        self.strays: list[tuple[str, str]] = []

    def copy(self) -> "_Policies":
        other = _Policies()
        other.merged, other.off, other.strays = dict(self.merged), dict(self.off), list(self.strays)
        return other

    def add(self, layer: Layer) -> None:
        for entry in layer.log_policies:
            if isinstance(entry.pattern, str):
                self._put(Policy(name=entry.name, pattern=entry.pattern, **entry.changes), entry, layer.operator)
            elif entry.name:
                self._change(entry.name, entry, layer.operator)
        if len(self.merged) > MAX_POLICIES:
            raise UsageError(f"{layer.origin}: the layers add up to more than the limit of {MAX_POLICIES:,} policies")

    def add_to_hint(self, name: str, sentence: str) -> None:
        if policy := self.merged.get(name):
            self.merged[name] = replace(policy, hint=f"{policy.hint or ''} {sentence}".lstrip())

    def _put(self, bare: Policy, entry: Entry, operator: bool) -> None:
        policy = replace(bare, origin=entry.origin, operator=operator)
        if policy.name:
            self.merged[policy.name] = policy
            self.off.pop(policy.name, None)
            return
        behaviour = astuple(replace(bare, hint=None, examples=Examples()))
        if not self.merged.setdefault(behaviour, policy).operator and operator:
            self.merged[behaviour] = policy

    def _change(self, name: str, entry: Entry, operator: bool) -> None:
        inherited = self.merged.get(name)
        if inherited is None and entry.switches_off:
            self.strays.append((name, entry.origin))
        elif inherited is None:
            names = (key for key in self.merged if isinstance(key, str))
            problem = f"policy {quoted(name)} has no pattern, and no lower layer has a policy of that name"
            raise UsageError(f"{entry.origin}: {problem}{did_you_mean(name, names)}")
        elif entry.switches_off:
            self.off[name] = replace(inherited, origin=entry.origin)
        else:
            changes = entry.changes
            if "unless" in changes:
                # The inherited examples were written for another `unless`.
                changes.setdefault("examples", Examples())
            if "action" in changes:
                self.off.pop(name, None)
            self.merged[name] = replace(
                inherited, **changes, origin=entry.origin, operator=inherited.operator and operator
            )
