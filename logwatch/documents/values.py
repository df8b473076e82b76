"""Kinds of value that have a syntax of their own."""

import os
import re
from typing import Annotated

from msgspec import Meta

from logwatch.documents.convert import ReadBy, text_of
from logwatch.documents.node import Node, quoted

_MAX_SECONDS = 100 * 366 * 86400
_SIZE = re.compile(r"(\d*\.?\d+(?:e\+\d\d?)?) ?(?:([kmgtp])i?)?b?", re.ASCII | re.IGNORECASE)


def parse_duration(text: str) -> float:
    """Seconds, from a number or from text like `30d` and `1h30m`. Raises ValueError."""
    import pytimeparse2

    # "1:30" is an hour and a half to some people and 90 seconds to others.
    seconds = pytimeparse2.parse(text.strip()) if len(text) < 64 and text.count(":") != 1 else None
    if not isinstance(seconds, int | float) or not 0 < seconds < _MAX_SECONDS:
        raise ValueError(f"expected a duration above zero, such as 90s, 30m, 1h30m or 30d, got {quoted(text)}")
    return float(seconds)


def parse_size(text: str) -> int:
    """Bytes. As in Docker, every unit is a power of 1024. Raises ValueError."""
    found = _SIZE.fullmatch(text) if len(text) < 64 else None
    size = float(found[1]) * 1024 ** " kmgtp".index((found[2] or " ").lower()) if found else -1
    if not 0 <= size < 2**63:
        raise ValueError(f"expected a number of bytes or a size such as 512m or 1.5 gb, got {quoted(text)}")
    return int(size)


def size_text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 5)
    return f"{size / 1024**power:.4g} {' KMGTP'[power]}iB ({size} bytes)" if power else f"{size} bytes"


def absolute(path: str, folder: str = "") -> str:
    """Raises ValueError for what can be no path."""
    if not path.strip() or "\0" in path:
        raise ValueError(f"expected a path, got {quoted(path)}")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def _path(node: Node) -> str:
    return absolute(text_of(node), os.path.dirname(node.file))


Duration = Annotated[float, ReadBy(lambda node: parse_duration(text_of(node)))]
Size = Annotated[int, ReadBy(lambda node: parse_size(text_of(node)))]
Path = Annotated[str, ReadBy(_path)]
"""Absolute once read. A relative one starts from the folder of the file that holds it."""
Count = Annotated[int, Meta(ge=0)]
