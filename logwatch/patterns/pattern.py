"""A compiled pattern: the authority on whether one line matches."""

from functools import lru_cache
from typing import Any

import re2


class PatternError(ValueError):
    """Says why a pattern is refused."""


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        options = re2.Options()
        options.log_errors = False
        self.compiled: Any
        try:
            self.compiled = re2.compile(text, options)
        except re2.error:
            import regex

            try:
                self.compiled = regex.compile(text, regex.ASCII)
            except regex.error as error:
                raise PatternError(str(error)) from None
        if self.search(b""):
            raise PatternError("it matches the empty line")

    def search(self, line: bytes) -> bool:
        return self.compiled.search(line.decode(errors="replace")) is not None


@lru_cache(maxsize=4096)
def compile_pattern(text: str) -> Pattern:
    return Pattern(text)
