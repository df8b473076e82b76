"""The single pass over a block, which points at the lines that each pattern could match: too many, never too few.

A pattern starts as its needles, which compile a hundred times faster than an expression. If they prove to point at
many lines in vain, the pattern is widened: the database is compiled again with its expression in their place.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable

from logwatch.matcher.database import CompileError, Database, Flooded
from logwatch.matcher.shared import Shared
from logwatch.patterns import Pattern
from logwatch.patterns.needles import Needle
from logwatch.patterns.widen import EVERY_LINE

# What it costs to compile an expression and a needle, counted in lines confirmed in vain.
_EXPRESSION_COST = 2000
_NEEDLE_COST = 6


class Sieve:
    def __init__(self, patterns: tuple[Pattern, ...], markers: tuple[bytes, ...]) -> None:
        self._patterns = patterns
        self._markers = markers
        self._lock = threading.Lock()
        self._misses: Counter[Pattern] = Counter()
        self._compile({pattern: pattern.widened for pattern in patterns if not pattern.needles})

    def scan(self, text: bytes) -> tuple[dict[Pattern, list[int]], bool]:
        """For each pattern that could match, offsets in order, each just past a byte of a line to confirm or just past
        its line end; and whether a marker is there. `text` ends with a line end."""
        while True:
            database, owners = self._compiled
            try:
                hits = database.scan(text)
                break
            except Flooded as flood:
                self.widen([pattern for needle in flood.needles for pattern in owners[needle]])
        if not hits:
            return {}, False
        candidates: dict[Pattern, list[int]] = defaultdict(list)
        for hit, ends in hits.items():
            for pattern in owners[hit] if hit < len(owners) else ():
                candidates[pattern] += ends
        for ends in candidates.values():
            ends.sort()
        return candidates, max(hits) >= len(owners)

    def missed(self, pattern: Pattern, misses: int) -> None:
        """Takes note of offsets that led to no match, and widens once they have cost as much as that will."""
        if pattern in self._widened:
            return
        self._misses[pattern] += misses
        if self._misses[pattern] > self._recompile_cost:
            self.widen(noisy for noisy, count in list(self._misses.items()) if count > _EXPRESSION_COST // 4)

    def widen(self, patterns: Iterable[Pattern]) -> None:
        with self._lock:
            if new := {pattern: pattern.widened for pattern in patterns if pattern not in self._widened}:
                self._compile(self._widened | new)

    def _compile(self, widened: dict[Pattern, str]) -> None:
        needles: dict[Needle, list[Pattern]] = defaultdict(list)
        expressions: dict[str, list[Pattern]] = defaultdict(list)
        for pattern in self._patterns:
            if pattern in widened:
                expressions[widened[pattern]].append(pattern)
            else:
                for needle in pattern.needles:
                    needles[needle].append(pattern)
        try:
            database = Database(list(needles), list(expressions), self._markers)
        except CompileError:
            # Hyperscan refuses an expression that is too large or that cannot match, and may not say which it was.
            usable = {pattern: text if _compiles(text) else EVERY_LINE for pattern, text in widened.items()}
            self._compile(usable if usable != widened else dict.fromkeys(widened, EVERY_LINE))
            return
        self._compiled = database, [*needles.values(), *expressions.values()]
        self._widened = widened
        self._recompile_cost = (len(expressions) + 1) * _EXPRESSION_COST + len(needles) * _NEEDLE_COST


def _compiles(expression: str) -> bool:
    try:
        Database([], [expression])
    except CompileError:
        return False
    return True


_sieves = Shared(Sieve)


def sieve_for(patterns: tuple[Pattern, ...], markers: tuple[bytes, ...]) -> Sieve:
    """Policy sets that differ only in names, actions or origins share one."""
    return _sieves.get(patterns, markers)
