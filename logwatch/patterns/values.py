"""Patterns that capture a metric's value. Users write them and they see whole blocks, so RE2 has the last word."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import re2

from logwatch.patterns.engines import Spans
from logwatch.patterns.syntax import PatternError, parse
from logwatch.patterns.translate import translate

if TYPE_CHECKING:
    import regex

_ANYWHERE, _HERE = re2._Anchor.UNANCHORED, re2._Anchor.ANCHOR_START
_BLOCK_SECONDS = 0.1


def whole_name(metric: str) -> str:
    """The name comes first, and the look-behind after it, so that a search can skip from name to name."""
    name = re.escape(metric)
    return rf"{name}(?<![0-9A-Za-z_/.@-]{name})"


class ValuePattern:
    """It never matches across lines."""

    def __init__(self, text: str) -> None:
        options = re2.Options()
        options.log_errors, options.never_nl = False, True
        compiled = re2._re2.RE2(b"(?m)" + text.encode(), options)
        if not compiled.ok():
            raise ValueError(compiled.error().decode(errors="replace"))
        self._text, self._match = text, compiled.Match
        whole, *groups = self._match(_ANYWHERE, b"", 0, 0)
        if not groups:
            raise ValueError("it needs two groups, for the name and the value, or one for the value")
        if whole[0] == 0:
            raise ValueError("it matches the empty line")
        self._named = len(groups) > 1
        self._starts_with_name = self._named and text.startswith("(") and not text.startswith("(?")

    def values(self, text: bytes, metric: str) -> list[tuple[int, bytes | str]]:
        """Each value of the metric, with the offset of its match."""
        name = metric.encode()
        if not self._starts_with_name:
            matches: Iterable[Spans] = self._search(text) if name in text or not self._named else ()
        elif (values := _quick_values(self._text, metric, text)) is not None:
            return values
        else:
            # Such a pattern matches every other metric too, which a search would spend most of its time on.
            places = re.finditer(whole_name(metric).encode(), text)
            matches = [self._match(_HERE, text, place.start(), len(text)) for place in places]
        if not self._named:
            return [(whole[0], text[start:end]) for whole, (start, end) in matches]
        return [
            (spans[0][0], text[spans[2][0] : spans[2][1]])
            for spans in matches
            if text[spans[1][0] : spans[1][1]].strip() == name
        ]

    def _search(self, text: bytes) -> Iterator[Spans]:
        at = 0
        while at < len(text) and (spans := self._match(_ANYWHERE, text, at, len(text)))[0][0] >= 0:
            yield spans
            at = max(spans[0][1], at + 1)


def _quick_values(pattern: str, metric: str, text: bytes) -> list[tuple[int, bytes | str]] | None:
    """`regex` finds groups at under half of RE2's cost. None if it ran out of time, or past the end of a line."""
    if compiled := _at_name(pattern, metric):
        with suppress(TimeoutError):
            # To give up the GIL at every match costs several times the search, once other threads want it.
            found = list(compiled.finditer(text.decode("latin-1"), timeout=_BLOCK_SECONDS, concurrent=False))
            if "\n" not in "".join([one[1] for one in found]):
                return [(one.start(), one[3]) for one in found if one[3] and (one[2] or "").strip() == metric]
    return None


@lru_cache(maxsize=256)
def _at_name(pattern: str, metric: str) -> "regex.Pattern[str] | None":
    """Tries the pattern, as group 1, wherever the name stands. None if it would mean something else on a block."""
    import regex

    with suppress(PatternError, regex.error):
        tree = parse(pattern)
        body = translate(tree.branches, tree.groups)
        if (body + metric).isascii() and not re.search(r"\\[AZpP]", body):
            return regex.compile(f"{whole_name(metric)}(?<=(?=({body})){re.escape(metric)})", regex.V0)
    return None


@lru_cache(maxsize=256)
def value_pattern(text: str) -> ValuePattern:
    """Raises ValueError with the reason."""
    return ValuePattern(text)
