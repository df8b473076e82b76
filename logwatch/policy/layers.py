"""Layers, and the files and folders that hold them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict, replace

from logwatch.documents.convert import ReadBy, convert, refuse_key
from logwatch.documents.node import Node, did_you_mean, quoted
from logwatch.documents.parse import parse, read_file
from logwatch.documents.values import Count
from logwatch.errors import UsageError
from logwatch.model.experiment import Sweep
from logwatch.model.needs import Constraint
from logwatch.model.needs import Node as Host
from logwatch.policy.entry import Entry
from logwatch.policy.jobs import job_keys
from logwatch.policy.nodes import ListedNode
from logwatch.policy.resources import BindMount, ResourceKeys, read_resources
from logwatch.policy.sweeps import sweep_in

MAX_POLICIES = 10_000
"""In a file, and after merging."""

_SUFFIXES = (".yaml", ".yml", ".json")
_DEFAULTS = "task_container_defaults"


class LayerKeys(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Every key that a layer can set. Add a key here, and merge it in `merge`."""

    log_policies: tuple[Entry, ...] = ()
    max_restarts: Count | None = None
    max_excluded_nodes: Count | None = None
    resources: Annotated[ResourceKeys, ReadBy(read_resources)] = ResourceKeys()
    bind_mounts: tuple[BindMount, ...] = ()


_KNOWN = [*LayerKeys.__struct_encode_fields__, _DEFAULTS]


class Layer(LayerKeys, frozen=True, kw_only=True, cache_hash=True):
    origin: str = ""
    """Its file."""
    operator: bool = True
    pool: str | None = None
    """If set, it applies only to trials in this resource pool."""
    annotations: tuple[tuple[str, str], ...] = ()
    queue: str | None = None
    preemptible: bool | None = None
    constraint: Constraint | None = None
    nodes: tuple[ListedNode, ...] = ()
    sweep: Sweep | None = None


@cache
def builtin_layers() -> tuple[Layer, ...]:
    """Its patterns are not compiled here, to keep start-up short. `logwatch check` and the tests do that."""
    layers: list[Layer] = []
    for path in layer_files(os.path.join(os.path.dirname(__file__), "builtin")):
        origin = f"built-in/{os.path.basename(path)}"
        layers += [_layer(node, pool, True) for node, pool in _sections(parse(read_file(path), origin))]
    return tuple(layers)


def operator_layers(paths: Sequence[str], no_builtin: bool) -> tuple[Layer, ...]:
    return (() if no_builtin else builtin_layers()) + tuple(layer for path in paths for layer in read_layers(path))


def pool_layers(pools: Mapping[str, Sequence[str]]) -> tuple[Layer, ...]:
    """The layers of the config file's `pools`, each marked with its pool."""
    return tuple(
        replace(layer, pool=pool) for pool, paths in pools.items() for layer in operator_layers(paths, no_builtin=True)
    )


def listed_nodes(layers: Iterable[Layer], below: Iterable[ListedNode]) -> tuple[Host, ...]:
    """The layers' `nodes:` lists over the config file's. Of two nodes with one name, the higher wins."""
    listed = (*below, *(node for layer in layers for node in layer.nodes))
    return tuple({node.name: node.node for node in listed}.values())


def read_layers(path: str, operator: bool = True) -> tuple[Layer, ...]:
    layers: list[Layer] = []
    for file in layer_files(path):
        if not operator and os.path.exists(file) and not os.path.isfile(file):
            raise UsageError(f"{file}: not a regular file")
        layers += parse_layers(read_file(file), file, operator)
    return tuple(layers)


def layer_files(path: str) -> list[str]:
    """A file itself, or a folder's layers in name order: no subfolders, hidden entries or editors' backups."""
    if not os.path.isdir(path):
        return [path]
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    paths = (os.path.join(path, name) for name in names if name.lower().endswith(_SUFFIXES) and name[0] not in ".#~")
    return [file for file in paths if not os.path.isdir(file)]


def parse_layers(data: bytes, origin: str, operator: bool) -> tuple[Layer, ...]:
    documents = parse(data, origin)
    sections = _sections(documents)
    layers = tuple(_layer(node, pool, operator) for node, pool in sections)
    jobs = filter(None, (job_keys(document, operator) for document in documents))
    layers += tuple(Layer(**keys, origin=origin, operator=operator) for keys in jobs)
    layers += tuple(Layer(sweep=sweep, origin=origin, operator=operator) for sweep in map(sweep_in, documents) if sweep)
    if not layers:
        raise _sets_nothing(documents, origin)
    if sum(len(layer.log_policies) for layer in layers) > MAX_POLICIES:
        raise UsageError(f"{origin}: more than the limit of {MAX_POLICIES:,} policies")
    _check_names(layers)
    for node, _ in sections:
        _check_patterns(node)
    return layers


def _layer(node: Node, pool: str | None, operator: bool) -> Layer:
    return Layer(**asdict(convert(node, LayerKeys)), origin=node.file, operator=operator, pool=pool)


def _sections(documents: Sequence[Node]) -> list[tuple[Node, str | None]]:
    """The mappings in a file that set layer keys, lowest first, each with its pool."""
    sections = []
    for document in documents:
        for node, pool in _places(document):
            entries = _entries(node)
            for key in entries.keys() - _KNOWN:
                refuse_key(key, entries[key], _KNOWN, strict=False)
            if ours := {key: value for key, value in entries.items() if key in _KNOWN and key != _DEFAULTS}:
                sections.append((node.with_value(ours), pool))
    return sections


def _sets_nothing(documents: Sequence[Node], origin: str) -> UsageError:
    first = documents[0] if documents else Node(None, origin, 1)
    guesses = (did_you_mean(key, _KNOWN) for key in _entries(first))
    advice = next(filter(None, guesses), "; expected a list under 'log_policies'")
    return first.error(f"the file {'sets nothing that logwatch knows' if documents else 'is empty'}{advice}")


def _places(document: Node) -> Iterator[tuple[Node, str | None]]:
    """Where a bare list, a Determined master config and an experiment config keep layer keys."""
    if isinstance(document.value, list):
        yield document.with_value({"log_policies": document}), None
        return
    entries = _entries(document)
    if _DEFAULTS in entries:
        yield _container_defaults(entries[_DEFAULTS]), None
    for pool in _items(entries.get("resource_pools")):
        keys = _entries(pool)
        if _DEFAULTS in keys and "pool_name" in keys:
            yield _container_defaults(keys[_DEFAULTS]), convert(keys["pool_name"], str, "pool_name")
    yield document, None


def _container_defaults(node: Node) -> Node:
    """Two keys that an experiment has under `resources` stand at the top here."""
    entries = _entries(node)
    moved = {
        new: entries[old] for old, new in (("devices", "devices"), ("shm_size_bytes", "shm_size")) if old in entries
    }
    return node.with_value({"resources": node.with_value(moved)} | entries) if moved else node


def _entries(node: Node) -> dict[str, Node]:
    return node.value if isinstance(node.value, dict) else {}


def _items(node: Node | None) -> list[Node]:
    if node is None:
        return []
    return node.value if isinstance(node.value, list) else [node]


def _check_names(layers: Sequence[Layer]) -> None:
    seen: dict[tuple[str | None, str], Entry] = {}
    for layer in layers:
        for entry in layer.log_policies:
            if entry.name and (first := seen.setdefault((layer.pool, entry.name), entry)) is not entry:
                raise UsageError(f"{entry.origin}: duplicated name {quoted(entry.name)}, first at {first.origin}")


def _check_patterns(section: Node) -> None:
    from logwatch.patterns import PatternError, compile_pattern

    for policy in _items(_entries(section).get("log_policies")):
        for key, node in _entries(policy).items():
            if key in ("pattern", "unless") and isinstance(node.value, str):
                try:
                    compile_pattern(node.value.rstrip("\n"))
                except PatternError as error:
                    raise node.error(f"{key} {quoted(node.value)}: {error}") from None
