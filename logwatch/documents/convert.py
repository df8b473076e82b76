"""Nodes to typed values. A struct's annotations are its whole schema, so a new key is one new field.

People are given some room: a choice may be in any case, one item stands for a list of one, a struct with one required
key may be just that key's value, and a key that is left empty has its default.
"""

from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
from msgspec import Struct, UnsetType

from logwatch.documents.node import Node, closest, did_you_mean, quoted
from logwatch.documents.syntax import QUOTE_IT

T = TypeVar("T")
Reader = Callable[[Node], Any]

Origin = Annotated[str, "origin"]
"""A field that is no key: it gets the `FILE:LINE` of its struct."""

_SWITCHES = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)
_TYPO_LIKENESS = 0.85


class ReadBy(Struct, frozen=True):
    """`Annotated[T, ReadBy(function)]` gives a value its own syntax. The function raises ValueError with the reason."""

    read: Reader


def convert(node: Node, kind: type[T], key: str = "") -> T:
    """Raises UsageError. `key` names the value in the message."""
    value: T = _read(reader_for(cast(Any, kind)), node, key)
    return value


def text_of(node: Node) -> str:
    if isinstance(node.value, str):
        return node.value
    raise ValueError(f"expected one value, got {_shape(node)}" + ("" if node.value is None else f". {QUOTE_IT}"))


def entries_of(node: Node) -> dict[str, Node]:
    if isinstance(node.value, dict):
        return node.value
    raise ValueError(f"expected 'key: value' entries, got {_shape(node)}")


def _shape(node: Node) -> str:
    if isinstance(node.value, str):
        return quoted(node.value)
    return "nothing" if node.value is None else "a list" if isinstance(node.value, list) else "a mapping"


def _read(reader: Reader, node: Node, key: str) -> Any:
    try:
        return reader(node)
    except ValueError as error:
        raise node.error(f"{key}: {error}" if key else str(error)) from None


@cache
def reader_for(kind: Any) -> Reader:
    """The function that reads a type. It raises ValueError about its own node, and UsageError about those below."""
    outer, inner = get_origin(kind), get_args(kind)
    if outer is Annotated:
        return inner[1].read if isinstance(inner[1], ReadBy) else _number(kind, inner[0], inner[1])
    if outer in (Union, UnionType):
        (only,) = (member for member in inner if member not in (NoneType, UnsetType))
        return reader_for(only)
    if outer is Literal:
        return _choice(inner)
    if outer is tuple:
        return _items(reader_for(inner[0]))
    if outer is dict:
        read = reader_for(inner[1])
        return lambda node: {key: _read(read, value, key) for key, value in entries_of(node).items()}
    if issubclass(kind, Struct):
        return _struct(kind)
    if kind in (int, float):
        return _number(kind, kind, msgspec.Meta())
    return {str: text_of, bool: _switch}[kind]


def _switch(node: Node) -> bool:
    switch = _SWITCHES.get(text_of(node).strip().lower())
    if switch is None:
        raise ValueError(f"expected true or false, got {_shape(node)}")
    return switch


def _number(kind: Any, base: type, bounds: msgspec.Meta) -> Reader:
    words = {"at least": bounds.ge, "greater than": bounds.gt, "at most": bounds.le, "less than": bounds.lt}
    limits = " and ".join(f"{word} {bound}" for word, bound in words.items() if bound is not None)
    expected = ("a whole number" if base is int else "a number") + (f" that is {limits}" if limits else "")

    def read(node: Node) -> Any:
        try:
            number = float(text_of(node))
            if abs(number) < 2**53:
                return msgspec.convert(number, kind, strict=False)
        except ValueError:
            pass
        raise ValueError(f"expected {expected}, got {_shape(node)}")

    return read


def _choice(choices: tuple[str, ...]) -> Reader:
    by_spelling = {_spelling(choice): choice for choice in choices}

    def read(node: Node) -> str:
        text = text_of(node)
        if choice := by_spelling.get(_spelling(text)):
            return choice
        raise ValueError(f"{quoted(text)} is not one of {', '.join(choices)}{did_you_mean(text, choices)}")

    return read


def _spelling(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "").replace(" ", "")


def _items(read: Reader) -> Reader:
    def read_items(node: Node) -> tuple[Any, ...]:
        if not isinstance(node.value, list):
            return () if node.value is None else (read(node),)
        return tuple([_read(read, item, "") for item in node.value if item.value is not None])

    return read_items


def _struct(kind: type[Struct]) -> Reader:
    fields = msgspec.structs.fields(kind)
    origins = [field.name for field in fields if field.type == Origin]
    keys = {field.encode_name: (field.name, reader_for(field.type)) for field in fields if field.name not in origins}
    required = [field for field in fields if field.required and field.name not in origins]
    clearable = {field.encode_name for field in fields if {NoneType, UnsetType} <= set(get_args(field.type))}
    strict = kind.__struct_config__.forbid_unknown_fields

    def read(node: Node) -> Struct:
        if len(required) == 1 and isinstance(node.value, str):
            name, reader = keys[required[0].encode_name]
            return kind(**{name: reader(node)})
        values: dict[str, Any] = dict.fromkeys(origins, node.origin)
        for key, value in entries_of(node).items():
            if key not in keys:
                refuse_key(key, value, list(keys), strict)
            elif value.value is not None:
                name, reader = keys[key]
                values[name] = _read(reader, value, key)
            elif key in clearable:
                values[keys[key][0]] = None
        for field in required:
            if field.name not in values:
                raise ValueError(f"{quoted(field.encode_name)} is missing")
        return kind(**values)

    return read


def refuse_key(key: str, node: Node, known: list[str], strict: bool) -> None:
    """Where other programs' keys are welcome (not `strict`), refuses only what looks like a slip for one of ours."""
    if strict or closest(key, known, _TYPO_LIKENESS):
        advice = did_you_mean(key, known) or f"; the keys here are {', '.join(known)}"
        raise node.error(f"unknown key {quoted(key)}{advice}")
