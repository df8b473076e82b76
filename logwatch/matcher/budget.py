"""Bounds the CPU time that backtracking may take in one block."""

from collections.abc import Callable
from time import thread_time

from logwatch.patterns import Pattern
from logwatch.patterns.engines import Spans

BLOCK_SECONDS = 0.2
BYTE_SECONDS = 1e-6

# A line gets a share of what is left, so slow lines early in a block leave some time for the ordinary ones after them.
_LINE_SHARE = 0.25
_LEAST_SECONDS = 1e-4

Finder = Callable[[bytes], Spans | None]


class Budget:
    """One policy's even share of a block's time."""

    def __init__(self, block_bytes: int, policies: int) -> None:
        self._seconds = (BLOCK_SECONDS + block_bytes * BYTE_SECONDS) / policies + _LEAST_SECONDS / _LINE_SHARE

    def finder(self, pattern: Pattern) -> Finder:
        """`pattern.find`, which raises TimeoutError if it backtracks beyond the budget."""

        def find(line: bytes) -> Spans | None:
            limit = self._seconds * _LINE_SHARE
            if limit < _LEAST_SECONDS:
                raise TimeoutError
            started = thread_time()
            try:
                return pattern.find(line, limit)
            finally:
                self._seconds -= thread_time() - started

        return find if pattern.backtracks else pattern.find
