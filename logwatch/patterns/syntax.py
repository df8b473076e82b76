"""Reads a pattern into a tree.

RE2 judges what is valid, so `parse` takes only patterns whose `skeleton` RE2 has accepted.
"""

import re
import unicodedata
from collections.abc import Iterator

from msgspec import Struct

from logwatch.patterns.chars import ANY, CLASS, ESCAPE, SHORTHAND, parse_class, unescape
from logwatch.patterns.tree import Anchor, AnyByte, Backreference, Branch, Chars, Group, Node, Repeat, Text

MAX_NESTING = 50

_COUNT = "(?:0|[1-9][0-9]{0,8})"
_TOKENS = re.compile(
    "|".join(
        f"(?P<{kind}>{form})"
        for kind, form in {
            "text": r"(?:[^\\\[(){|*+?.^$]|\\[ -/:-@\[-`{-~])+",
            "bar": r"\|",
            "close": r"\)",
            "look": r"\(\?<?[=!]",
            "reference": r"\\(?![1-7][0-7])[1-9][0-9]?|\\k<\w+>|\(\?P=\w+\)",
            "flags": r"\(\?[imsU-]*[:)]",
            "capture": r"\((?:\?P?<[^>(]*>)?",
            "repeat": rf"(?:[*+?]|\{{{_COUNT}(?:,{_COUNT}?)?\}})\??",
            "anchor": r"[$^]|\\[AzbB]",
            "dot": r"\.",
            "byte": r"\\C",
            "chars": f"{CLASS}|{SHORTHAND}",
            "quoted": r"\\Q.*?(?:\\E|\Z)",
            "char": f"{ESCAPE}|.",
        }.items()
    ),
    re.DOTALL,
)
_ESCAPED = re.compile(r"\\(.)")
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHORS = {r"\A": "^", r"\z": "$"}


class PatternError(ValueError):
    """Says why a pattern is refused."""


class Tree(Struct, frozen=True):
    branches: tuple[Branch, ...]
    groups: tuple[str, ...]
    """The name of each group that captures, from group 1 on; empty where it has none."""
    folds: bool
    """Somewhere, it ignores case."""


def skeleton(text: str) -> str:
    """The pattern with a plain group in place of each look-around and back-reference."""
    stand_ins = {"look": "(?:", "reference": "(?:)"}
    return _TOKENS.sub(lambda token: stand_ins.get(token.lastgroup or "", token[0]), text)


def parse(text: str) -> Tree:
    parser = _Parser(_TOKENS.finditer(text))
    branches = parser.branches(frozenset(), 0)
    return Tree(branches, tuple(parser.groups), parser.folds)


class _Parser:
    def __init__(self, tokens: Iterator[re.Match[str]]) -> None:
        self._tokens = tokens
        self.groups: list[str] = []
        self.folds = False

    def branches(self, flags: frozenset[str], depth: int) -> tuple[Branch, ...]:
        """Reads to the end of the group that is open."""
        if depth > MAX_NESTING:
            raise PatternError(f"its groups nest more than {MAX_NESTING} deep")
        branches: list[list[Node]] = [[]]
        for found in self._tokens:
            kind, token, branch = found.lastgroup, found[0], branches[-1]
            if kind == "close":
                break
            if kind == "bar":
                branches.append([])
            elif kind == "repeat":
                _repeat_last(branch, token, "U" in flags)
            elif kind == "flags" and token.endswith(")"):
                flags = self._changed(flags, token)
            elif kind == "flags":
                branch.append(Group(self.branches(self._changed(flags, token), depth + 1)))
            elif kind == "look":
                branch.append(Group(self.branches(flags, depth + 1), token))
            elif kind == "capture":
                self.groups.append(token.partition("<")[2][:-1])
                branch.append(Group(self.branches(flags, depth + 1), "("))
            else:
                branch += _leaves(kind, token, "i" in flags)
        return tuple(map(tuple, branches))

    def _changed(self, flags: frozenset[str], token: str) -> frozenset[str]:
        on, _, off = token[2:-1].partition("-")
        self.folds |= "i" in on
        return flags.union(on).difference(off)


def _leaves(kind: str | None, token: str, fold: bool) -> list[Node]:
    match kind:
        case "text":
            return _literal(_ESCAPED.sub(lambda escape: escape[1], token), fold)
        case "quoted":
            return _literal(token[2:].removesuffix(r"\E"), fold)
        case "char":
            return _literal(unescape(token), fold)
        case "chars":
            return [parse_class(token, fold)]
        case "anchor":
            return [Anchor(_ANCHORS.get(token, token))]
        case "reference":
            name = token.strip("\\") if token[1].isdigit() else token[3:-1].lstrip("=")
            return [Backreference(int(name) if name.isdecimal() else name, fold)]
        case "byte":
            return [AnyByte()]
        case _:
            return [ANY]


def _literal(text: str, fold: bool) -> list[Node]:
    if text.isascii():
        return [Text(text, fold)] if text else []
    return [
        Chars(((ord(char), ord(char)),), fold=fold) if _has_other_bytes(char, fold) else Text(char, fold)
        for char in text
    ]


def _has_other_bytes(char: str, fold: bool) -> bool:
    """Whether bytes other than its own can match it: another case, or bytes that are not UTF-8."""
    category = unicodedata.category(char)
    # RE2 may know of letters and cases that this Python does not.
    cased = char.swapcase() != char or category in ("Ll", "Lu", "Lt", "Cn")
    return char == "\ufffd" or category == "Cs" or (fold and cased and not char.isascii())


def _repeat_last(branch: list[Node], token: str, ungreedy: bool) -> None:
    body = branch.pop()
    if isinstance(body, Repeat) and isinstance(body.body, Repeat):
        # RE2 lets repeats pile up without a group where flags or an empty quote stand between them.
        raise PatternError(f"bad repetition operator: {token}")
    if isinstance(body, Text) and len(body.text) > 1:
        branch.append(Text(body.text[:-1], body.fold))
        body = Text(body.text[-1], body.fold)
    if token[0] == "{":
        low, comma, high = token.strip("{}?").partition(",")
        least, most = int(low), int(high) if high else None if comma else int(low)
    else:
        least, most = _REPEATS[token[0]]
    branch.append(Repeat(body, least, most, lazy=token[1:].endswith("?") != ungreedy))
