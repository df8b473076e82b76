"""The two engines that decide whether one line matches. Both read bytes that are not UTF-8 as U+FFFD."""

from collections.abc import Sequence
from time import thread_time

import re2

from logwatch.patterns.syntax import PatternError, Tree
from logwatch.patterns.translate import translate
from logwatch.patterns.tree import trimmed

Spans = Sequence[tuple[int, int]]
"""Where the match and each group lie, in bytes of `valid_utf8(line)`. A group that took no part has (-1, -1)."""

LINE_SECONDS = 0.1

_UNANCHORED = re2._Anchor.UNANCHORED


def valid_utf8(line: bytes) -> bytes:
    return line if line.isascii() else line.decode(errors="replace").encode()


class Linear:
    """RE2: linear time, so it needs no limit."""

    def __init__(self, text: str, capture: bool) -> None:
        options = re2.Options()
        options.log_errors = False
        options.never_capture = not capture
        # The binding itself: `re2.compile` wraps it in a cache of its own and in a search that costs twice as much.
        compiled = re2._re2.RE2(text.encode(), options)
        if not compiled.ok():
            raise PatternError(compiled.error().decode(errors="replace"))
        self._match = compiled.Match

    def find(self, line: bytes, seconds: float = LINE_SECONDS) -> Spans | None:
        line = valid_utf8(line)
        spans: Spans = self._match(_UNANCHORED, line, 0, len(line))
        return spans if spans[0][0] >= 0 else None


class Backtracking:
    """`regex`, for look-around and back-references."""

    def __init__(self, tree: Tree, capture: bool) -> None:
        import regex

        # A leading `.*` makes a failing search quadratic. It matters only to what a group captures.
        branches = tree.branches if capture else tuple(map(trimmed, tree.branches))
        try:
            self._search = regex.compile(translate(branches, tree.groups), regex.V0, cache_pattern=False).search
        except regex.error as error:
            raise PatternError(str(error)) from None

    def find(self, line: bytes, seconds: float = LINE_SECONDS) -> Spans | None:
        """Raises TimeoutError after about `seconds` of CPU time."""
        text = line.decode(errors="replace")
        started = thread_time()
        while True:
            try:
                found = self._search(text, timeout=seconds)
                break
            except TimeoutError:
                # The limit runs on while this thread waits for a busy CPU, which is no fault of the pattern.
                if thread_time() - started > seconds / 2:
                    raise
        if found is None:
            return None
        if line.isascii():
            return found.regs
        return [
            (len(text[:start].encode()), len(text[:end].encode())) if start >= 0 else (-1, -1)
            for start, end in found.regs
        ]
