"""One compiled Hyperscan database, which any thread may scan with."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import hyperscan

from logwatch.patterns.needles import Needle
from logwatch.patterns.widen import literal

CompileError = hyperscan.error

# A needle that is hit more often than this would cost more in callbacks than its block does to match line by line.
_BYTES_PER_HIT = 32
_FREE_HITS = 256
# No block holds this. It is there for two effects on Hyperscan's compiler, neither of which changes a result.
# Being short, it shortens the stride of the literal search, which among hundreds of literals raises fewer false alarms.
# Asking for its start, and being no plain literal, it rules out an engine for tiny inputs that is slow to build.
_TUNING = (r"\x01\x00\x01\x00*", hyperscan.HS_FLAG_SOM_LEFTMOST)


class Flooded(Exception):
    """Needles were hit so often that the scan was given up."""

    def __init__(self, needles: list[int]) -> None:
        self.needles = needles


class _PerThread(threading.local):
    """Hyperscan needs scratch space for each scan in progress."""

    def __init__(self, database: hyperscan.Database) -> None:
        self.scratch = hyperscan.Scratch(database)


class Database:
    """Ids count through the needles, then the expressions, then the markers."""

    def __init__(self, needles: Sequence[Needle], expressions: Sequence[str], markers: Sequence[bytes] = ()) -> None:
        self._needles = len(needles)
        # With its case as a flag, and not inline, Hyperscan takes a needle for the literal that it is and skips most
        # of its compiler.
        entries = [(literal(Needle(text)), hyperscan.HS_FLAG_CASELESS if fold else 0) for text, fold in needles]
        entries += [(expression, 0) for expression in expressions]
        entries += [(literal(Needle(marker)), hyperscan.HS_FLAG_SINGLEMATCH) for marker in markers]
        entries.append(_TUNING)
        self._database = hyperscan.Database()
        # No `ids`: the binding leaks those that it is given.
        self._database.compile([text.encode() for text, _ in entries], flags=[flags for _, flags in entries])
        self._thread = _PerThread(self._database)

    def scan(self, text: bytes) -> dict[int, list[int]]:
        """For each id that was hit, the offsets just past its hits. Raises Flooded."""
        hits: dict[int, list[int]] = defaultdict(list)
        limit = len(text) // _BYTES_PER_HIT + _FREE_HITS

        def record(hit: int, _start: int, end: int, _flags: int, _context: Any) -> bool:
            ends = hits[hit]
            ends.append(end)
            return len(ends) > limit and hit < self._needles

        try:
            self._database.scan(text, record, 0, None, self._thread.scratch)
        except hyperscan.ScanTerminated:
            raise Flooded(
                [hit for hit, ends in hits.items() if hit < self._needles and len(ends) > limit // 4]
            ) from None
        return hits
