"""The parse tree of a pattern. Flags are resolved into the nodes that they affect."""

from typing import TypeAlias

from msgspec import Struct

Ranges: TypeAlias = tuple[tuple[int, int], ...]
"""Code points, both ends included."""


class Text(Struct, frozen=True):
    """Characters that stand for their own UTF-8 bytes. Under `fold`, the only ones that have a case are ASCII."""

    text: str
    fold: bool = False


class Chars(Struct, frozen=True):
    """One character of a class. The other case of each ASCII letter is already in `ranges` where it belongs."""

    ranges: Ranges
    negated: bool = False
    properties: tuple[str, ...] = ()
    """Unicode classes, as `\\p{Greek}` or `\\P{Greek}`."""
    fold: bool = False
    """Case is still to be folded beyond ASCII."""


class AnyByte(Struct, frozen=True):
    """RE2's `\\C`, which may be a part of a character."""


class Anchor(Struct, frozen=True):
    kind: str
    """`^`, `$`, `\\b` or `\\B`."""


class Backreference(Struct, frozen=True):
    group: int | str
    fold: bool


class Repeat(Struct, frozen=True):
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


class Group(Struct, frozen=True):
    branches: tuple["Branch", ...]
    opener: str = "(?:"
    """`(?:`, `(` for any group that captures, or the opener of a look-around."""

    @property
    def looks_around(self) -> bool:
        return self.opener not in ("(?:", "(")


Node: TypeAlias = Text | Chars | AnyByte | Anchor | Backreference | Repeat | Group
Branch: TypeAlias = tuple[Node, ...]


def trimmed(branch: Branch) -> Branch:
    """Without the likes of `.*` at its ends, which never decide whether a line matches."""
    kept = [
        index
        for index, node in enumerate(branch)
        if not (isinstance(node, Repeat) and node.least == 0 and isinstance(node.body, Chars))
    ]
    return branch[kept[0] : kept[-1] + 1] if kept else ()
