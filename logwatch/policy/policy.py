"""A policy after merging: a pattern and what a match means."""

from msgspec import Struct

from logwatch.model.finding import Action, Kind, When


class Examples(Struct, frozen=True, forbid_unknown_fields=True):
    match: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


class Policy(Struct, frozen=True, kw_only=True, cache_hash=True):
    name: str | None = None
    pattern: str
    action: Action | None = None
    when: When = "seen"
    unless: str | None = None
    kind: Kind | None = None
    count: int = 1
    stalled_for: float | None = None
    """Seconds."""
    quarantine_for: float | None = None
    """Seconds until a quarantine that it caused ends by itself."""
    terminate: bool = False
    hint: str | None = None
    examples: Examples = Examples()
    origin: str = ""
    """`FILE:LINE` of the layer that last set or changed it."""
    operator: bool = True
    """False if a user's layer set or changed it."""

    @property
    def label(self) -> str:
        return self.name or self.pattern
