"""Which desks a command's config leads to."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from logwatch.config.load import default_state
from logwatch.config.schema import Config
from logwatch.desks.client import NoDaemon
from logwatch.desks.desk import Desk
from logwatch.desks.files import FilesDesk
from logwatch.desks.folder import FolderDesk, fleet_desk
from logwatch.errors import LogwatchError
from logwatch.ledger.files import exec_folder
from logwatch.ledger.history import UnknownTrial
from logwatch.ledger.local import LocalLedger, ledger_path
from logwatch.ledger.store import Store

if TYPE_CHECKING:
    from logwatch.desks.nodes import NodeDesk

T = TypeVar("T")


def _located(config: Config) -> tuple[Config, bool]:
    """The config with the shared ledger that its state folder remembers, and whether that folder is the one to ask."""
    path = ledger_path(config.state)
    if not os.access(path, os.R_OK | os.W_OK):
        return config, os.path.exists(path)
    with closing((ledger := LocalLedger(config.state)).database):
        remembered = ledger.shared_ledger()
    if config.ledger is None:
        return replace(config, ledger=remembered), True
    from logwatch.ledger.postgres import without_password

    return config, remembered == without_password(config.ledger)


def desks_for(config: Config) -> list[Desk]:
    desks: list[Desk] = []
    config, at_home = _located(config)
    if at_home:
        desks.append(FolderDesk(config))
    elif config.ledger:
        desks.append(fleet_desk(config))
    if os.access(exec_folder(config.state), os.R_OK):
        desks.append(FilesDesk(config.state))
    if config.kubernetes:
        from logwatch.desks.kubernetes import KubernetesDesk

        desks.append(KubernetesDesk())
    return desks


def store_for(config: Config) -> Store | None:
    """The ledger itself, which only the operator may open."""
    path, (config, at_home) = ledger_path(config.state), _located(config)
    if config.ledger:
        from logwatch.ledger.postgres import Postgres
        from logwatch.ledger.shared import SharedLedger

        return SharedLedger(Postgres(config.ledger))
    if not at_home:
        return None
    if not os.access(path, os.R_OK | os.W_OK):
        raise LogwatchError(f"only the operator may do this: {path} belongs to another user")
    return LocalLedger(config.state)


def node_desk_for(config: Config) -> "NodeDesk | None":
    from logwatch.desks.nodes import DaemonNodes, LedgerNodes

    if _located(config)[1]:
        with suppress(NoDaemon):
            (desk := DaemonNodes(config.state)).standing("")
            return desk
    return LedgerNodes(store) if (store := store_for(config)) else None


def ask(config: Config, name: str, question: Callable[[Desk], T]) -> T:
    """The answer of the first desk that knows the trial. A `k8s/` id leads to the cluster unless a ledger is named."""
    if name.startswith("k8s/") and name.count("/") == 2 and config.state == default_state() and not config.ledger:
        config = replace(config, kubernetes=True)
    desks = desks_for(config)
    for desk in desks:
        with suppress(UnknownTrial):
            return question(desk)
    raise UnknownTrial(f"unknown trial: {name}" + ("" if desks else f" (there is no ledger in {config.state})"))
