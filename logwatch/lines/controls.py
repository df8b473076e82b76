"""Bytes that a terminal or a file system adds to text: escapes and NULs."""

import re

NUL = 0
ESC = 0x1B

_HOLE = re.compile(rb"\0\0\0\0+")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*+m")
# No escape reaches past the end of its line, and one that is cut short takes no text with it.
_ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*+(?:[ -/]?[@-~])?"  # cursor movement, erasing
    rb"|\][^\x07\x1b\r\n]*+(?:\x07|\x1b\\)"  # titles and links
    rb"|[()#%][0-~]|[78=>DEMc]|)"
)


def without_nuls(data: bytes) -> bytes:
    """A run of four or more is a hole, and ends the line. Shorter ones vanish, which also reads UTF-16."""
    return _HOLE.sub(b"\r", data).replace(b"\0", b"") if NUL in data else data


def without_escapes(text: bytes) -> bytes:
    if ESC not in text:
        return text
    text = _COLOUR.sub(b"", text)  # Nearly all of them, and much faster to find.
    return _ESCAPE.sub(b"", text) if ESC in text else text
