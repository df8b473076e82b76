"""An attempt's two streams as one log, and the part of it that is kept."""

from collections.abc import Iterable

from stringzilla import count

from logwatch.model.finding import Finding
from logwatch.text import OWN_PREFIX

MAX_HELD_BYTES = 1 << 20
MAX_PADDING_LINES = 1_000_000


class Interleaver:
    """Holds each stream's unfinished line back, so that the other stream cannot tear it."""

    def __init__(self) -> None:
        self._held: dict[int, bytearray] = {}
        self._mid_line: int | None = None
        """The stream whose line was too long to hold."""

    def add(self, stream: int, data: bytes) -> bytes:
        """Returns what the log grows by."""
        held = self._held.pop(stream, bytearray())
        self._held[stream] = held  # The stream that wrote last comes last.
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        held += data
        if not end and len(held) <= MAX_HELD_BYTES:
            return b""
        cut = len(held) - len(data) + end if end else len(held)
        text = self._separator(stream) + held[:cut]
        del held[:cut]
        self._mid_line = None if end else stream
        return text

    @property
    def unfinished(self) -> bytes:
        """What the log would grow by if it ended now."""
        lines = [(stream, held) for stream, held in self._held.items() if held]
        return self._separator(lines[0][0]) + b"\n".join(held for _, held in lines) if lines else b""

    def _separator(self, stream: int) -> bytes:
        return b"" if self._mid_line in (None, stream) else b"\n"


class Tail:
    """The last `size` bytes of a log."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._data = bytearray()
        self._lines_dropped = 0

    def add(self, data: bytes) -> None:
        self._data += data
        if (excess := len(self._data) - self._size) > 0:
            self._lines_dropped += count(self._data, b"\n", 0, excess)
            del self._data[:excess]

    def __bytes__(self) -> bytes:
        return bytes(self._data)

    def with_evidence(self, findings: Iterable[Finding]) -> bytes:
        """The tail as a file in which FILE:LINE holds: earlier lines are blank, but for those that findings cite."""
        padding = min(self._lines_dropped, MAX_PADDING_LINES)
        lines = [b""] * padding
        for finding in findings:
            if 1 <= finding.line <= padding:
                lines[finding.line - 1] = finding.text.encode(errors="replace")
        if padding and not lines[0]:
            note = f"only evidence and the end are kept; line {padding + 1} here was line {self._lines_dropped + 1}"
            lines[0] = (OWN_PREFIX + note).encode()
        return b"\n".join([*lines, self._data])
