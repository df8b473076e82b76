"""Which desks a command's config leads to."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from logwatch.config.schema import Config
from logwatch.desks.desk import Desk
from logwatch.desks.files import FilesDesk
from logwatch.desks.folder import FolderDesk
from logwatch.errors import LogwatchError
from logwatch.ledger.history import UnknownTrial
from logwatch.ledger.local import LocalLedger, ledger_path
from logwatch.ledger.store import Store

T = TypeVar("T")


def desks_for(config: Config) -> list[Desk]:
    desks: list[Desk] = []
    if os.path.exists(ledger_path(config.state)):
        desks.append(FolderDesk(config))
    if os.access(os.path.join(config.state, "exec"), os.R_OK):
        desks.append(FilesDesk(config.state))
    return desks


def store_for(config: Config) -> Store | None:
    """The ledger itself, which only the operator may open."""
    path = ledger_path(config.state)
    if not os.path.exists(path):
        return None
    if not os.access(path, os.R_OK | os.W_OK):
        raise LogwatchError(f"only the operator may do this: {path} belongs to another user")
    return LocalLedger(config.state)


def ask(config: Config, name: str, question: Callable[[Desk], T]) -> T:
    """The answer of the first desk that knows the trial."""
    desks = desks_for(config)
    for desk in desks:
        with suppress(UnknownTrial):
            return question(desk)
    raise UnknownTrial(f"unknown trial: {name}" + ("" if desks else f" (there is no ledger in {config.state})"))
