"""Gangs: trials that fail and retry as one."""

from collections.abc import Mapping

from logwatch.model.needs import Gang

GANG_ID = "armadaproject.io/gangId"
GANG_CARDINALITY = "armadaproject.io/gangCardinality"
_MAX_DIGITS = 9


def gang_of(annotations: Mapping[str, str]) -> Gang | None:
    """Never raises: bad annotations give a gang with an `error`, which then shows in that trial's verdict."""
    if (name := annotations.get(GANG_ID)) is None:
        return None
    if not name:
        return Gang(name, 0, f"{GANG_ID} is empty")
    if (text := annotations.get(GANG_CARDINALITY)) is None:
        return Gang(name, 0, f"{GANG_ID} is set, but {GANG_CARDINALITY} is missing")
    digits = text.strip().removeprefix("+")
    if not (digits.isascii() and digits.isdigit() and len(digits) <= _MAX_DIGITS and int(digits)):
        return Gang(name, 0, f"{GANG_CARDINALITY} must be a positive integer, not {text[:40]!r}")
    return Gang(name, int(digits)) if int(digits) > 1 else None
