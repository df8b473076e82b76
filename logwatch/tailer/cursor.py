"""What a log is, and how far it has been read."""

import os

from msgspec import Struct

from logwatch.model.trial import Trial
from logwatch.pipeline.reader import ReaderState
from logwatch.pipeline.tally import Origin
from logwatch.policy.layers import Layer


class Layering(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """What lies above the cluster's layers for one trial, lowest first."""

    pool: str | None = None
    layers: tuple[Layer, ...] = ()
    """Given by a scheduler."""
    config: str | None = None
    """The path of a user's layer."""
    owner: int | None = None
    """Whose it must be."""


class Log(Struct, frozen=True, omit_defaults=True, gc=False):
    """Whose lines a file holds."""

    trial: Trial
    attempt: int
    origin: Origin
    layering: Layering = Layering()
    experiment: str | None = None
    nodes: frozenset[str] = frozenset()
    """The attempt's nodes, where known: these are the host names that a line's prefix may hold."""
    read_as: int | None = None
    """The uid with whose rights to open it."""
    truncates: bool | None = None
    """Whether an attempt empties the file that it takes over, or appends. If None, content, size and mtime tell."""
    started: float = 0
    """When the attempt started, if known. A file last written before that holds only earlier attempts' lines."""


Stamp = tuple[int, int]
"""Size and modification time."""


def stamp_of(info: os.stat_result) -> Stamp:
    return info.st_size, info.st_mtime_ns


class Cursor(Struct, frozen=True, omit_defaults=True, gc=False):
    """A place in one file. The inode says which file, and the hashes confirm that it still holds what was read."""

    id: str
    log: Log
    path: str
    inode: int
    offset: int = 0
    generation: int = 0
    head: int = 0
    tail: int = 0
    reader: ReaderState | None = None
    settled: Stamp | None = None
    """The file's stamp, if all of it had been read and its ending judged."""
    rotated: bool = False
    """It began under another name."""
    start: int = 0
    """Where the attempt began, in a file that several attempts append to."""
    inherited: int | None = None
    """The modification time at which the attempt took the file over, until it has written to it."""
    rewound: int = 0
    """The file's change time when it was last found truncated in this attempt."""
    ended: bool = False
    """Its source was removed with nothing left to read, so what follows is a later attempt's."""
