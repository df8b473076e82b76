"""The config that holds: a flag over a variable over the file over the default."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec.structs import fields, replace

from logwatch.config.schema import Config
from logwatch.documents.convert import convert, reader_for
from logwatch.documents.node import Node, quoted
from logwatch.documents.parse import parse, read_file
from logwatch.errors import UsageError

SYSTEM_FILE = "/etc/logwatchd/config.yaml"
VARIABLES = {
    key: f"LOGWATCH_{key.upper()}"
    for key in ("policies", "no_builtin", "node", "state", "ledger", "json", "listen", "kubernetes")
}


def load_config(path: str | None = None, flags: Mapping[str, Any] | None = None) -> Config:
    """`flags` are by config key. Text is read as the file's would be, and None means that the flag was not given."""
    path = config_file(path)
    config = read_config(path) if path else Config()
    given = _variables()
    for key, value in (flags or {}).items():
        if value is not None and value != ():
            given[key] = _read(key, value, "--" + key.replace("_", "-"))
    given["policies"] = config.policies + given.get("policies", ())
    config = replace(config, **given)
    return replace(config, state=config.state or default_state())


def config_file(path: str | None = None) -> str | None:
    path = path or os.environ.get("LOGWATCH_CONFIG")
    if path:
        return os.path.abspath(os.path.expanduser(path))
    return SYSTEM_FILE if os.access(SYSTEM_FILE, os.R_OK) else None


def read_config(path: str) -> Config:
    """A file of several documents is read as one, in which no key comes twice."""
    entries: dict[str, Node] = {}
    for document in parse(read_file(path), path):
        if not isinstance(document.value, dict):
            raise document.error("a config file holds 'key: value' entries. Give a file of policies with -p")
        for key, node in document.value.items():
            if key == "log_policies":
                raise node.error("'log_policies' belongs in a layer: give its file with -p, or under 'policies'")
            if key in entries:
                raise node.error(f"duplicate key {quoted(key)}, first on line {entries[key].line}")
            if not key.startswith("x-"):
                entries[key] = node
    return convert(Node(entries, path, 1), Config)


def default_state() -> str:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return from_systemd.split(":")[0]
    home = os.environ.get("XDG_STATE_HOME")
    if not home and os.geteuid() == 0:
        return "/var/lib/logwatchd"
    return os.path.abspath(os.path.join(home or os.path.expanduser("~/.local/state"), "logwatchd"))


def this_host() -> str:
    """The name by which Slurm knows this node, else the host name without its domain."""
    name = os.uname().nodename
    is_address = name.replace(".", "").isdecimal()
    return os.environ.get("SLURMD_NODENAME") or (name if is_address else name.partition(".")[0])


def _variables() -> dict[str, Any]:
    given = {}
    for key, name in VARIABLES.items():
        if text := os.environ.get(name):
            given[key] = _read(key, tuple(filter(None, text.split(":"))) if key == "policies" else text, name)
    return given


def _read(key: str, value: Any, source: str) -> Any:
    if not isinstance(value, str | tuple):
        return value
    kind = next(field.type for field in fields(Config) if field.name == key)
    read = reader_for(kind)
    try:
        if isinstance(value, str):
            return read(Node(value, "", 0))
        return tuple(item for text in value for item in read(Node(text, "", 0)))
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from None
