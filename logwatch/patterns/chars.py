"""Escapes and character classes, as RE2 reads them."""

import re
import sys
from functools import lru_cache

from logwatch.patterns.tree import Chars, Ranges

ESCAPE = r"\\(?:0[0-7]{0,2}|[1-7][0-7]{1,2}|x\{[0-9A-Fa-f]+\}|x[0-9A-Fa-f]{2}|.)"
SHORTHAND = r"\\[dswDSW]|\\[pP](?:\{\^?\w*\}|.)"
_NAMED = rf"\[:\^?[a-z]+:\]|{SHORTHAND}"
_CHAR = rf"{ESCAPE}|."
_ITEM = rf"(?:{_NAMED}|(?:{_CHAR})(?:-(?!\])(?:{_CHAR}))?)"
# The first item may be `]`. An unclosed class runs to the end, so that it is read only once.
CLASS = rf"\[\^?+{_ITEM}(?:(?!\]){_ITEM})*+\]?"
_ITEMS = re.compile(rf"({_NAMED})|({_CHAR})(?:-({_CHAR}))?", re.DOTALL)

FOLDS_TO_ASCII = {"k": "\u212a", "s": "\u017f"}
"""The Kelvin sign and the long s: all that matches an ASCII letter from outside ASCII when case is ignored."""

ANY = Chars((), negated=True)

_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
# Each two characters are the ends of a range.
_CLASSES = {
    "d": "09",
    "s": "\t\n\f\r  ",
    "w": "09AZ__az",
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}


def unescape(token: str) -> str:
    """The character that an escape, or a plain character, stands for."""
    if len(token) == 1:
        return token
    if token[1] == "x":
        return chr(int(token[2:].strip("{}"), 16))
    if token[1].isdigit():
        return chr(int(token[1:], 8))
    return _CONTROLS.get(token[1], token[1])


@lru_cache(maxsize=256)
def parse_class(token: str, fold: bool) -> Chars:
    """`token` is a class in brackets, or a shorthand such as `\\d`."""
    negated = token.startswith("[^")
    inside = token[1 + negated : -1] if token.startswith("[") else token
    ranges: list[tuple[int, int]] = []
    properties = []
    beyond_ascii = False
    for named, low, high in _ITEMS.findall(inside):
        if named.startswith((r"\p", r"\P")):
            excluded = (named[1] == "P") != ("^" in named)
            properties.append(rf"\{'P' if excluded else 'p'}{{{named[2:].strip('{^}')}}}")
            beyond_ascii = True
        elif named:
            ranges += _named_ranges(named, fold)
        else:
            span = ord(unescape(low)), ord(unescape(high or low))
            ranges += folded((span,)) if fold else (span,)
            beyond_ascii |= span[1] > 0x7F
    return Chars(tuple(ranges), negated, tuple(properties), fold and beyond_ascii)


def folded(ranges: Ranges) -> Ranges:
    """With every other case of the ASCII letters among them."""
    letters = [chr(code) for low, high in ranges for code in range(low, min(high, 0x7F) + 1) if chr(code).isalpha()]
    others = "".join(letter.swapcase() + FOLDS_TO_ASCII.get(letter.lower(), "") for letter in letters)
    return ranges + tuple((ord(other), ord(other)) for other in others)


def _named_ranges(token: str, fold: bool) -> Ranges:
    ends = _CLASSES[token.strip("\\[:^]").lower()].encode()
    ranges = tuple(zip(ends[::2], ends[1::2], strict=True))
    if fold:
        ranges = folded(ranges)
    return _complement(ranges) if "^" in token or token.isupper() else ranges


def _complement(ranges: Ranges) -> Ranges:
    gaps = []
    start = 0
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return (*gaps, (start, sys.maxunicode))
