"""What a workload is given, and what it gives back."""

import tarfile
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

MB = 1_000_000


class BenchmarkError(Exception):
    """A tool is missing, failed, or did not find the planted lines."""


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    unit: str
    theirs: float | None = None
    """With it the target bounds the ratio; without it, our own figure."""
    peer: str = ""
    at_least: float | None = None
    at_most: float | None = None
    peak: int | None = None
    peer_peak: int | None = None

    @property
    def judged(self) -> float:
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def has_target(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.judged and (self.at_most is None or self.judged <= self.at_most)

    def cells(self) -> list[str]:
        limits = (("≥", self.at_least), ("≤", self.at_most))
        bound = ", ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
        ours = self._figure(self.ours, self.peak)
        if self.theirs is None:
            return [self.work, ours, "", "", bound and f"{bound} {self.unit}"]
        return [
            self.work,
            ours,
            f"{self.peer}: {self._figure(self.theirs, self.peer_peak)}",
            f"{self.judged:.2f}",
            bound,
        ]

    def _figure(self, value: float, peak: int | None) -> str:
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number} {self.unit}" + (f", {peak / MB:.0f} MB" if peak else "")


@dataclass(frozen=True, eq=False)
class Bench:
    logs: Path
    scratch: Path
    quick: bool

    def scaled(self, size: int) -> int:
        return max(size // 20, 1) if self.quick else size

    def folder(self) -> Path:
        """New and empty."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def corpus(self) -> list[bytes]:
        """The real logs, each ending in a line end."""
        if self.logs.is_dir():
            texts = [path.read_bytes() for path in sorted(self.logs.rglob("*")) if path.is_file()]
        else:
            with tarfile.open(self.logs) as archive:
                named = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
            texts = [named[name] for name in sorted(named)]
        if not any(texts):
            raise BenchmarkError(f"{self.logs} holds no logs")
        return [text if text.endswith(b"\n") else text + b"\n" for text in texts if text]


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchmarkError(f"{what}: {found!r:.200}, and not {wanted!r:.200}")


def wait_for(what: str, probe: Callable[[], object], interval: float = 0.1, timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    while not probe():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
