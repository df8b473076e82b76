"""Users' text, made safe to show."""

import os
import re
from collections.abc import Sequence

OWN_PREFIX = "logwatch: "
"""Starts every line that logwatch may write into a followed log. Such lines never match."""
OWN_STARTS = OWN_PREFIX.encode(), b'{"trial":"'
"""With it, how `--json` starts a verdict or a decision, which quote their evidence."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line in which nothing can move a terminal's cursor or forge another line."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\t", " "))


def spelled(name: str) -> str:
    """A name from the file system or the command line as text that JSON can hold, even if it is not UTF-8."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
