"""Patterns that capture a metric's value. They run on RE2, since users write them and they see whole blocks."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import re2

from logwatch.patterns.engines import Spans

_ANYWHERE, _HERE = re2._Anchor.UNANCHORED, re2._Anchor.ANCHOR_START


class ValuePattern:
    """It never matches across lines."""

    def __init__(self, text: str) -> None:
        options = re2.Options()
        options.log_errors, options.never_nl = False, True
        compiled = re2._re2.RE2(b"(?m)" + text.encode(), options)
        if not compiled.ok():
            raise ValueError(compiled.error().decode(errors="replace"))
        self._match = compiled.Match
        whole, *groups = self._match(_ANYWHERE, b"", 0, 0)
        if not groups:
            raise ValueError("it needs two groups, for the name and the value, or one for the value")
        if whole[0] == 0:
            raise ValueError("it matches the empty line")
        self._named = len(groups) > 1
        self._starts_with_name = self._named and text.startswith("(") and not text.startswith("(?")

    def values(self, text: bytes, name: bytes, places: Iterable[int]) -> list[tuple[int, bytes]]:
        """Each value of the metric, with its offset. `places` are where its name stands as a word."""
        if self._starts_with_name:
            # Such a pattern matches every other metric too, which a search would spend most of its time on.
            matches: Iterable[Spans] = [self._match(_HERE, text, at, len(text)) for at in places]
        else:
            matches = self._search(text) if name in text or not self._named else ()
        if not self._named:
            return [(start, text[start:end]) for _, (start, end) in matches]
        return [
            (spans[2][0], text[spans[2][0] : spans[2][1]])
            for spans in matches
            if text[spans[1][0] : spans[1][1]].strip() == name
        ]

    def _search(self, text: bytes) -> Iterator[Spans]:
        at = 0
        while at < len(text) and (spans := self._match(_ANYWHERE, text, at, len(text)))[0][0] >= 0:
            yield spans
            at = max(spans[0][1], at + 1)


@lru_cache(maxsize=256)
def value_pattern(text: str) -> ValuePattern:
    """Raises ValueError with the reason."""
    return ValuePattern(text)
