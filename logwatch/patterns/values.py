"""Patterns that capture a metric's value. They run on RE2, since users write them and they see whole blocks."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=256)
def value_pattern(text: str) -> Any:
    """It never matches across lines. Raises ValueError."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_nl = False, True
    try:
        pattern = re2.compile(b"(?m)" + text.encode(), options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None
    if not pattern.groups:
        raise ValueError("it needs two groups, for the name and the value, or one for the value")
    if pattern.search(b""):
        raise ValueError("it matches the empty line")
    return pattern
