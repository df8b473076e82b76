"""Widens a pattern into a Hyperscan expression over the raw bytes of a block.

The expression matches once in each line that the pattern could match, at that line's end. It may match in other
lines too. It assumes only that a prefix does not end in a letter, a digit or `_`.
"""

from binascii import hexlify
from collections.abc import Iterable

from logwatch.patterns.chars import ANY
from logwatch.patterns.needles import Needle
from logwatch.patterns.tree import Anchor, Branch, Chars, Group, Node, Repeat, Text, trimmed

_IN_LINE = r"[^\r\n]"
_LINE_END = r"[\r\n]"
_REST_OF_LINE = f"{_IN_LINE}*{_LINE_END}"
# Hyperscan unrolls counted repeats, and compiles slowly when they are long.
_MAX_COUNT = 8
_UTF8_BYTES = 4

EVERY_LINE = _IN_LINE + _LINE_END


def literal(needle: Needle) -> str:
    escaped = r"\x" + hexlify(needle.text, " ").decode().replace(" ", r"\x")
    return f"(?i:{escaped})" if needle.fold else escaped


def lines_holding(needles: Iterable[Needle]) -> str:
    return f"(?:{'|'.join(map(literal, sorted(needles)))}){_REST_OF_LINE}"


def widen(branches: tuple[Branch, ...]) -> str | None:
    """None if a branch needs no character at all."""
    if not all(map(_needs_a_character, branches)):
        return None
    return "|".join(
        _branch(trimmed(branch)) + (_LINE_END if branch[-1] == Anchor("$") else _REST_OF_LINE) for branch in branches
    )


def _needs_a_character(branch: Branch) -> bool:
    for node in branch:
        match node:
            case Text() | Chars():
                return True
            case Repeat(body, least) if least and _needs_a_character((body,)):
                return True
            case Group(branches) if not node.looks_around and all(map(_needs_a_character, branches)):
                return True
    return False


def _branch(branch: Branch) -> str:
    return "".join(map(_node, branch))


def _node(node: Node) -> str:
    match node:
        case Text(text, fold):
            # A line end in a pattern matches nothing, so whatever stands in for it loses nothing.
            return literal(Needle(text.replace("\n", " ").replace("\r", " ").encode(), fold))
        case Chars():
            return _run(node, 1, 1)
        case Repeat(Chars() as chars, least, most):
            return _run(chars, least, most)
        case Repeat(body, least, most):
            return f"(?:{_node(body)}){_count(min(least, 1), 1 if most == 1 else None)}"
        case Anchor(kind):
            return kind if kind == r"\b" else ""
        case Group(branches):
            return "" if node.looks_around else f"(?:{'|'.join(map(_branch, branches))})"
        case _:
            return _run(ANY, 0, None)


def _run(chars: Chars, least: int, most: int | None) -> str:
    """A character beyond ASCII becomes one to four bytes beyond ASCII."""
    codes = {code for low, high in chars.ranges for code in range(low, min(high, 0x7F) + 1)}
    if chars.properties or chars.fold:
        codes = set(range(0x100))
    elif chars.negated:
        codes = set(range(0x100)) - codes
    elif any(high > 0x7F for _, high in chars.ranges):
        codes.update(range(0x80, 0x100))
    if most and 0xFF in codes:
        most *= _UTF8_BYTES
    codes = codes - set(b"\r\n") or {0}
    starts = sorted(code for code in codes if code - 1 not in codes)
    stops = sorted(code for code in codes if code + 1 not in codes)
    members = "".join(rf"\x{start:02x}-\x{stop:02x}" for start, stop in zip(starts, stops, strict=True))
    return f"[{members}]{_count(min(least, _MAX_COUNT), most if most and most <= _MAX_COUNT else None)}"


def _count(least: int, most: int | None) -> str:
    return "" if least == most == 1 else f"{{{least},{most or ''}}}"
