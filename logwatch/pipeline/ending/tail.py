"""The last lines of a log, searched as one block and parsed only where a search lands."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from heapq import merge
from itertools import accumulate, count, groupby
from operator import add

from stringzilla import Str

from logwatch.lines.prefixes import split_prefix
from logwatch.text import OWN_STARTS

LINE_BYTES = 2000
"""Of a longer line, only the two ends are parsed."""
MAX_HITS = 512
"""A search gives the last so many lines for each literal."""
_NEAR_LINES = 64
"""What is wanted of the last lines is mostly among so many, which are searched first."""

# What `kubectl logs --timestamps`, Ray, vLLM and Compose put before every line. It would hide a line's indentation.
_MARGIN = re.compile(rb"^(?:\d{4}-[\d-]+T[\d:.]+Z:?[ \t]|\((?:[\w.:-]+ )?pid=\d+[^()]*\) |[\w.-]{1,99}[-_]\d+ +\| )+")


class Line:
    __slots__ = ("node", "rank", "task", "text")

    def __init__(self, raw: bytes, nodes: frozenset[str]) -> None:
        if len(raw) > LINE_BYTES:
            raw = raw[: LINE_BYTES // 2] + b" ... " + raw[-LINE_BYTES // 2 :]
        prefix, text = split_prefix(_MARGIN.sub(b"", raw), nodes)
        self.rank, self.task, self.node = prefix.rank, prefix.task, prefix.node
        self.text = "" if text.startswith(OWN_STARTS) else text.decode(errors="replace")

    @property
    def writer(self) -> tuple[int | None, int | None]:
        return self.rank, self.task


class Tail:
    """Lines are addressed by index. A carriage return ends one too, so an index is not a line number."""

    def __init__(self, text: bytes, first_line: int, nodes: frozenset[str]) -> None:
        self._text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
        self._first_line = first_line
        self.nodes = nodes
        self.block = self._text.replace(b"\r", b"\n")
        self.raw = self.block.split(b"\n")
        self._starts: list[int] = list(map(add, accumulate(map(len, self.raw), initial=0), count()))
        """The offset of each line, and of one more."""
        self._parsed: dict[int, Line] = {}

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, index: int) -> Line:
        if index not in self._parsed:
            self._parsed[index] = Line(self.raw[index], self.nodes)
        return self._parsed[index]

    def find(self, literals: Iterable[str]) -> list[int]:
        """The indexes of the lines that hold any of these, in order."""
        block = Str(self.block)
        return sorted({index for literal in literals if literal in block for index in self._hits(block, literal, 0)})

    def find_words(self, words: Collection[str], start: int, end: int) -> Iterator[int]:
        """The same for a range of lines and lower-case words in any case: lazily, and last first."""
        near = max(start, end - _NEAR_LINES)
        for first, stop in (near, end), (start, near):
            part = Str(self.block[self.offset(first) : self.offset(stop)].lower())
            hits = merge(*(self._hits(part, word, self.offset(first)) for word in words if word in part), reverse=True)
            yield from (index for index, _ in groupby(hits))

    def _hits(self, part: Str, literal: str, base: int) -> Iterator[int]:
        """`part` is whole lines, from the offset `base` on."""
        high = len(part)
        for _ in range(MAX_HITS):
            if not high or (at := part.rfind(literal, 0, high)) < 0:
                return
            index = bisect_right(self._starts, base + at) - 1
            yield index
            high = self._starts[index] - base

    def holds_above(self, literal: str, index: int, reach: int) -> bool:
        """Whether any writer's line among the previous `reach` holds it. This parses none of them."""
        return self.block.find(literal.encode(), self.offset(max(0, index - reach)), self.offset(index)) >= 0

    def beside(self, index: int, reach: int) -> Iterator[tuple[int, str]]:
        """The lines by the same writer among the next `reach`; with a negative reach, among the previous ones."""
        writer, step = self[index].writer, 1 if reach > 0 else -1
        for other in range(index + step, max(-1, min(index + reach + step, len(self))), step):
            if (line := self[other]).writer == writer:
                yield other, line.text

    def offset(self, index: int) -> int:
        return self._starts[index]

    def bytes_after(self, index: int) -> int:
        return len(self.block) - self.offset(index + 1)

    def number(self, index: int) -> int:
        return self._first_line + self._text.count(b"\n", 0, self.offset(index))
