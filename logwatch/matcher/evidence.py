"""Cuts a matching line down to what is kept of it."""

from logwatch.model.finding import EVIDENCE_CHARS
from logwatch.patterns import Pattern
from logwatch.patterns.engines import valid_utf8

_LEAD_CHARS = EVIDENCE_CHARS // 4


def evidence(line: bytes, pattern: Pattern, span: tuple[int, int]) -> str:
    if len(line) <= EVIDENCE_CHARS:
        return line.decode(errors="replace")
    line = valid_utf8(line)
    focus, end = span
    if end - focus > EVIDENCE_CHARS - _LEAD_CHARS:
        # A match such as that of `.*ECC.*` covers the whole line. Its needle is the part that tells.
        lowered = line.lower()
        places = (
            lowered.find(text.lower(), focus) if fold else line.find(text, focus) for text, fold in pattern.needles
        )
        focus = min((place for place in places if place >= 0), default=focus)
    text = line.decode(errors="replace")
    before = len(line[:focus].decode(errors="replace"))
    start = max(0, min(before - _LEAD_CHARS, len(text) - EVIDENCE_CHARS))
    return text[start : start + EVIDENCE_CHARS]
