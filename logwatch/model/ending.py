"""How a log ends."""

from msgspec import Struct


class Ending(Struct, frozen=True, kw_only=True, omit_defaults=True):
    file: str
    position: int = 0
    """How many bytes of the log had been read, over all its rotations. It only grows."""
