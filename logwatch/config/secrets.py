"""Secrets, which the config names by their files."""

from pathlib import Path

from logwatch.errors import UsageError


def read_secret(path: str) -> str:
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    if not secret:
        raise UsageError(f"{path}: the file is empty, and must hold a secret")
    return secret
