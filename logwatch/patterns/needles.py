"""Finds a pattern's needles: literals of which every matching line holds at least one."""

from typing import NamedTuple

from logwatch.patterns.chars import FOLDS_TO_ASCII
from logwatch.patterns.tree import Anchor, Branch, Chars, Group, Node, Repeat, Text, trimmed

# A needle this long is as rare as a longer one.
_ENOUGH_BYTES = 16
_MAX_BYTES = 64
# How far the choices within one needle, as in `[Ee]rror (12|13)`, are spelled out.
_MAX_SPELLINGS = 16
_MAX_CLASS = 4


class Needle(NamedTuple):
    text: bytes
    fold: bool = False
    """ASCII case is ignored."""


Needles = frozenset[Needle]

_EVERYWHERE: Needles = frozenset({Needle(b"")})
"""The needles of a pattern that has no literal in it."""
FOLDED_FROM_OUTSIDE: Needles = frozenset(Needle(char.encode()) for char in FOLDS_TO_ASCII.values())
"""A line with one of these may match a pattern that ignores case, yet lack its other needles."""


def needles_of(branches: tuple[Branch, ...]) -> Needles:
    needles = _either([_in_branch(branch) for branch in branches]).needles
    return frozenset(Needle(text[:_MAX_BYTES], fold) for text, fold in needles)


def most_telling(branch: Branch) -> Branch:
    """The branch, or what it looks ahead or behind for if that has better needles, as in `^(?=.*NCCL)(?=.*WARN)`."""
    sought = [(Group(node.branches),) for node in branch if isinstance(node, Group) and node.opener in ("(?=", "(?<=")]
    return max([branch, *sought], key=lambda part: _rarity(_in_branch(part).needles)) if sought else branch


def proofs_of(branches: tuple[Branch, ...]) -> list[bytes]:
    """Literals of which any one makes a line match."""
    required = [_in_branch(trimmed(branch)) for branch in branches if not _has_conditions(branch)]
    return sorted(text for needles, whole in required if whole for text, _ in needles)


def _has_conditions(branch: Branch) -> bool:
    return any(
        isinstance(node, Anchor)
        or (isinstance(node, Repeat) and _has_conditions((node.body,)))
        or (isinstance(node, Group) and (node.looks_around or any(map(_has_conditions, node.branches))))
        for node in branch
    )


class _Required(NamedTuple):
    needles: Needles
    whole: bool
    """What the node matches is one of them and no more, so they can be joined to their neighbours."""


_UNKNOWN = _Required(_EVERYWHERE, False)
_EMPTY = _Required(_EVERYWHERE, True)


def _in_node(node: Node) -> _Required:
    match node:
        case Text(text, fold):
            return _Required(frozenset({Needle(text.encode(), fold)}), True)
        case Chars(ranges, negated=False, properties=()) if sum(high - low + 1 for low, high in ranges) <= _MAX_CLASS:
            codes = [code for low, high in ranges for code in range(low, high + 1)]
            if max(codes) <= 0x7F:
                return _Required(frozenset(Needle(bytes([code])) for code in codes), True)
        case Anchor():
            return _EMPTY
        case Group(branches):
            return _EMPTY if node.looks_around else _either([_in_branch(branch) for branch in branches])
        case Repeat(body, 0, 1):
            return _either([_in_node(body), _EMPTY])
        case Repeat(body, least) if least:
            return _Required(_in_node(body).needles, False)
    return _UNKNOWN


def _either(choices: list[_Required]) -> _Required:
    return _Required(frozenset().union(*(needles for needles, _ in choices)), all(whole for _, whole in choices))


def _in_branch(branch: Branch) -> _Required:
    finished: list[Needles] = []
    run = _EVERYWHERE
    for node in branch:
        needles, whole = _in_node(node)
        if not whole:
            finished += run, needles
            run = _EVERYWHERE
        elif run is _EVERYWHERE:
            run = needles
        elif needles is _EVERYWHERE:
            continue
        elif _worth_joining(run, needles):
            run = frozenset(Needle(a.text + b.text, a.fold or b.fold) for a in run for b in needles)
        else:
            finished.append(run)
            run = needles
    return _Required(max([*finished, run], key=_rarity), False) if finished else _Required(run, True)


def _worth_joining(run: Needles, needles: Needles) -> bool:
    few = len(run) * len(needles) <= _MAX_SPELLINGS
    # While the run is short, either reason will do.
    return (few or len(needles) == 1) if _rarity(run)[0] < _ENOUGH_BYTES else (few and len(needles) == 1)


def _rarity(needles: Needles) -> tuple[int, int, int]:
    shortest = min(len(text) for text, _ in needles)
    return min(shortest, _ENOUGH_BYTES), -len(needles), shortest
