"""Inputs made from real logs, with lines planted in them that every tool must find."""

import os
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path

from benchmarks.bench import MB, Bench, BenchmarkError

SIGNATURE = "uncorrectable ECC error encountered"
PLANTED = f"RuntimeError: CUDA error: {SIGNATURE}\n".encode()
PLANTED_POLICIES = ("p01", "ECC Error")
"""What matches it in policies-50.yaml, and in the built-in pack."""
BACKLOG_BYTES = 1500 * MB


@dataclass(frozen=True)
class Logs:
    folder: Path
    files: list[Path]
    size: int
    planted: int

    def check(self, tool: str, found: int) -> None:
        if found != self.planted:
            raise BenchmarkError(f"{tool} found {found} of {self.planted} planted lines")


def write_logs(bench: Bench, texts: Iterable[bytes]) -> Logs:
    folder, files, size, planted = bench.folder(), [], 0, 0
    for number, text in enumerate(texts):
        files.append(folder / f"{number:05}.log")
        size += files[-1].write_bytes(text)
        planted += text.count(SIGNATURE.encode())
    os.sync()  # Otherwise the kernel writes them out while some tool is being timed.
    return Logs(folder, files, size, planted)


def append(path: Path, text: bytes) -> None:
    with path.open("ab") as file:
        file.write(text)


def real_texts(bench: Bench, size: int) -> Iterator[bytes]:
    """Whole logs in a seeded random order, repeated if need be. The last is cut so that they add up to `size`."""
    for text in cycle(random.Random(0).sample(bench.corpus, len(bench.corpus))):
        if len(text) >= size:
            yield text[: size - 1] + b"\n"
            return
        yield text
        size -= len(text)


def sample(bench: Bench, size: int) -> bytes:
    """Real text with a planted line after every twentieth log, and at the very end."""
    texts = enumerate(real_texts(bench, size), 1)
    return b"".join(text if number % 20 else text + PLANTED for number, text in texts) + PLANTED


def sample_lines(bench: Bench, count: int) -> list[bytes]:
    lines = b"".join(real_texts(bench, bench.scaled(100 * MB))).split(b"\n")
    return [line + b"\n" for line in random.Random(0).choices(lines, k=count)]


@cache
def large_files(bench: Bench, size: int = BACKLOG_BYTES) -> Logs:
    text = sample(bench, bench.scaled(size) // 5)
    return write_logs(bench, [text] * 5)


def real_files(bench: Bench, size: int = BACKLOG_BYTES) -> Logs:
    """Each log is a file of its own, and every hundredth ends in a planted line."""
    texts = enumerate(real_texts(bench, bench.scaled(size)))
    return write_logs(bench, (text if number % 100 else text + PLANTED for number, text in texts))
