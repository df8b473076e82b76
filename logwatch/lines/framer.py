"""Cuts a log's bytes, in whatever pieces they arrive, into blocks of whole lines as the program printed them."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from copy import copy

from msgspec import Struct
from msgspec.structs import replace
from stringzilla import count

from logwatch.lines.containers import Fragment, holds_record, unwrap
from logwatch.lines.controls import NUL, without_escapes, without_nuls

LINE_BYTES = 64 * 1024
"""An unfinished line is kept whole up to here. Past it, it is read in windows."""
RECORD_BYTES = 1024 * 1024
"""The same for one unfinished record of a container runtime."""
OVERLAP_BYTES = 8 * 1024
HEAD_BYTES = 512
"""Every window repeats the start of its line, which holds the prefixes."""
GAP = b"_[...]_"
"""Stands where a window was cut, so that `^`, `$` and `\\b` do not match there."""
DETECTION_BYTES = 20 * 1024
"""A log is a container's if a record starts within this many bytes of its start: a log that was cut by
hand may open with the rest of a record, which holds up to 16 KiB."""


class Framer(Struct, gc=False):
    line: int = 1
    """The number of the line that is being read."""
    offset: int = 0
    """Bytes fed since the file began."""
    partial: bytes = b""
    """The unfinished line or record."""
    wrapped: bool = False
    fragments: tuple[Fragment, ...] = ()

    def feed(self, data: bytes) -> bytes:
        """The lines that `data` finishes. The first of them has the number that `line` had before the call."""
        partial, offset = self.partial, self.offset
        self.offset = offset + len(data)
        if offset < DETECTION_BYTES or NUL in data or (partial and partial[-1] == NUL):
            data, partial = self._prepare(partial + data, offset), b""
        cut = data.rfind(b"\n") + 1
        if cut < len(data) and not self.wrapped:
            cut = data.rfind(b"\r", cut) + 1 or cut
        if not cut:
            self.partial = partial + data
            return b""
        self.partial = data[cut:]
        text = b"".join((partial, memoryview(data)[:cut])) if partial or self.partial else data
        if self.wrapped:
            text, self.fragments = unwrap(text, self.line, self.fragments)
        self.line += count(text, b"\n")
        return without_escapes(text)

    def _prepare(self, data: bytes, offset: int) -> bytes:
        """The steps that few blocks need. `data` starts with the unfinished line, which ends at `offset`."""
        start = offset - len(self.partial)
        if start == 0:
            data = data.removeprefix(BOM_UTF8).removeprefix(BOM_UTF16_LE).removeprefix(BOM_UTF16_BE)
        if NUL in data:
            last = data[-4:]
            undecided = (len(last) - len(last.rstrip(b"\0"))) % 4  # The next bytes may make a hole of these.
            data = without_nuls(data) + b"\0" * undecided
        if not self.wrapped and offset < DETECTION_BYTES:
            self.wrapped = holds_record(data[: DETECTION_BYTES - start])
        return data

    def finish(self) -> bytes:
        """The file has ended, and with it its last line or record. Fragments stay."""
        text, self.partial = without_nuls(self.partial), b""
        if text and self.wrapped:
            text, self.fragments = unwrap(text + b"\n", self.line, self.fragments)
        return without_escapes(text)

    def unfinished(self) -> list[tuple[bytes, int]]:
        """What has been printed of the lines that have no end yet, each with its line number."""
        ended = copy(self)
        last = ended.finish().removesuffix(b"\n")
        lines = [(without_escapes(fragment.text), fragment.line) for fragment in ended.fragments]
        return [(text, line) for text, line in [*lines, (last, self.line)] if text]

    @property
    def overflows(self) -> bool:
        if not self.wrapped:
            return len(self.partial) > LINE_BYTES
        return len(self.partial) > RECORD_BYTES or any(len(fragment.text) > LINE_BYTES for fragment in self.fragments)

    def slide(self, keep: bytes) -> int:
        """Moves each overflowing line on to its next window, in which the literal `keep` stays if it was there.

        Returns how many of them had not overflowed before.
        """
        first_windows = 0

        def window(text: bytes, limit: int) -> bytes:
            nonlocal first_windows
            if len(text) <= limit:
                return text
            first_windows += not text.startswith(GAP, HEAD_BYTES)
            return text[:HEAD_BYTES] + GAP + (keep + GAP if keep in text else b"") + text[-OVERLAP_BYTES:]

        self.partial = window(self.partial, RECORD_BYTES if self.wrapped else LINE_BYTES)
        self.fragments = tuple(replace(part, text=window(part.text, LINE_BYTES)) for part in self.fragments)
        return first_windows
