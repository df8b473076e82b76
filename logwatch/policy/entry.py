"""A policy as a layer writes it: whole, or as a change to one that is inherited."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from logwatch.documents.convert import Origin, ReadBy, reader_for, text_of
from logwatch.documents.node import Node, quoted
from logwatch.documents.syntax import BACKSLASHES
from logwatch.documents.values import Duration
from logwatch.model.finding import Action, Kind, When
from logwatch.policy.policy import Examples

MAX_NAME_CHARS = 200
MAX_HINT_CHARS = 2000

_LOST_ESCAPES = {"\b": r"\b", "\x85": r"\N", "\u2028": r"\L", "\u2029": r"\P"}
"""What double quotes silently make of escapes that mean something else in a pattern."""


class _ActionKeys(Struct, forbid_unknown_fields=True):
    """Determined's older form, `{type: exclude_node}`, of which the newer is the short form."""

    type: Action


def _action(node: Node) -> Any:
    return reader_for(_ActionKeys)(node).type


def _pattern(node: Node) -> str:
    text = text_of(node)
    for character, escape in _LOST_ESCAPES.items():
        if character in text:
            raise ValueError(f"{escape} was read as the character U+{ord(character):04X}. {BACKSLASHES}")
    if "\xa0" in text:
        raise ValueError(r"it holds a no-break space. Use a plain space, or \x{A0} if the log has one too")
    if text[:1] + text[-1:] in ("\u2018\u2019", "\u201c\u201d"):
        raise ValueError("it stands in typographic quotes, which would be searched for. Use plain single quotes")
    # A block scalar (`|` or `>`) ends in a newline, which no line holds.
    return text.rstrip("\n")


def _prose(limit: int) -> ReadBy:
    """One line with plain spaces, however it was wrapped or pasted."""

    def read(node: Node) -> str | None:
        text = " ".join(text_of(node).split())
        if len(text) > limit:
            raise ValueError(f"{quoted(text)} is longer than the limit of {limit:,} characters")
        return text or None

    return ReadBy(read)


PatternText = Annotated[str, ReadBy(_pattern)]


class Entry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Its keys are `Policy`'s. One that is not given is UNSET, and null clears an inherited value."""

    name: Annotated[str, _prose(MAX_NAME_CHARS)] | None = None
    pattern: PatternText | UnsetType | None = UNSET
    action: Annotated[Action, ReadBy(_action)] | UnsetType | None = UNSET
    when: When | UnsetType = UNSET
    unless: PatternText | UnsetType | None = UNSET
    kind: Kind | UnsetType | None = UNSET
    count: Annotated[int, Meta(ge=1)] | UnsetType = UNSET
    stalled_for: Duration | UnsetType | None = UNSET
    quarantine_for: Duration | UnsetType | None = UNSET
    terminate: bool | UnsetType = UNSET
    hint: Annotated[str, _prose(MAX_HINT_CHARS)] | UnsetType | None = UNSET
    examples: Examples | UnsetType = UNSET
    origin: Origin = ""

    def __post_init__(self) -> None:
        if self.name is None and not isinstance(self.pattern, str):
            raise ValueError("a policy needs a pattern, or the name of an inherited policy")

    @property
    def changes(self) -> dict[str, Any]:
        """The keys that it gives, beside its name and pattern."""
        return {key: value for key in _CHANGEABLE if (value := getattr(self, key)) is not UNSET}

    @property
    def switches_off(self) -> bool:
        """A name alone, which Determined also writes with a null pattern and a null action."""
        if self.pattern is None:
            return all(value is None for value in self.changes.values())
        return self.pattern is UNSET and not self.changes


_CHANGEABLE = tuple(key for key in Entry.__struct_fields__ if key not in ("name", "pattern", "origin"))
