"""A value in a document, with the place where it was written."""

import re
from collections.abc import Iterable

from msgspec import Struct

from logwatch.errors import UsageError


class Node(Struct, gc=False):
    value: "str | list[Node] | dict[str, Node] | None"
    """A scalar stays as it was typed. Only its use says whether `1.10` or `no` is text, a number or a switch."""
    file: str
    line: int
    """For the value of a key, the key's line."""

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}"

    def error(self, message: str) -> UsageError:
        return UsageError(f"{self.origin}: {message}")

    def with_value(self, value: "str | list[Node] | dict[str, Node] | None") -> "Node":
        return Node(value, self.file, self.line)


def quoted(text: str) -> str:
    """Text for an error message: on one line, short, with its backslashes as typed, and without a URL's password."""
    text = re.sub(r"(?s)(?<=://).*@|(?<=password=).*", "...", text[:1000])
    short = text if len(text) <= 80 else text[:77] + "..."
    return "'" + short.replace("\n", "\\n").replace("\xa0", "<no-break space>") + "'"


def closest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    found = get_close_matches(word.casefold(), by_folded, n=1, cutoff=likeness)
    return by_folded[found[0]] if found else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about a wrong word, or nothing if no known word is like it."""
    meant = closest(word, known)
    return f"; did you mean {quoted(meant)}?" if meant else ""
