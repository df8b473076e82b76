"""The result of one check."""

from typing import Literal

from msgspec import Struct


class Check(Struct, frozen=True):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    """What was found and, if it is not ok, what to do."""


def ok(check: str, detail: str) -> Check:
    return Check(check, "ok", detail)


def warning(check: str, detail: str) -> Check:
    return Check(check, "warning", detail)


def failed(check: str, detail: str) -> Check:
    return Check(check, "failed", detail)
