"""Bytes to trees of nodes. JSON is read as the YAML that it is.

The trees are built from libyaml's events, because PyYAML's own loader forgets lines, lets a repeated key win in
silence, and overflows the stack on deep nesting.
"""

import json
import re
from typing import Any

import yaml

from logwatch.documents.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from logwatch.documents.node import Node, quoted
from logwatch.documents.syntax import QUOTE_IT, TOO_DEEP, explain
from logwatch.errors import UsageError

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "timestamp", "map", "seq"))


def read_file(path: str) -> bytes:
    """Enough of the file for `parse` to read or refuse it."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def parse(data: bytes, file: str) -> list[Node]:
    """Every document in the file that is not empty."""
    if len(data) > MAX_BYTES:
        raise UsageError(f"{file}: the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    data = _join_surrogates(data)
    try:
        return _Builder(data, file).documents()
    except yaml.YAMLError as error:
        raise explain(error, data, file) from None


def _join_surrogates(data: bytes) -> bytes:
    """JSON spells an emoji as two escapes, which YAML refuses."""
    if not re.match(rb"(?:\xef\xbb\xbf)?\s*[{\[]", data):
        return data
    pair = rb"(?i)\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
    return re.sub(pair, lambda found: json.loads(b'"%s"' % found[1].lower()).encode() if found[1] else found[0], data)


class _Builder:
    def __init__(self, data: bytes, file: str) -> None:
        self._next: Any = yaml.CBaseLoader(data).get_event
        self._file = file
        self._values = 0
        self._characters = 0
        self._anchors: dict[str, tuple[Node, int, int]] = {}

    def documents(self) -> list[Node]:
        found = []
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                found.append(self._node(self._next(), 0))
        return [node for node in found if node.value is not None]

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(None, self._file, event.start_mark.line + 1)
        values, characters = self._values, self._characters
        kind = type(event)
        if kind is yaml.AliasEvent:
            self._expand(event.anchor, node)
        elif event.tag and event.tag not in _TAGS:
            raise node.error(f"the YAML tag {quoted(event.tag)} is not supported. {QUOTE_IT}")
        elif kind is yaml.ScalarEvent:
            self._characters += len(event.value)
            if event.style or event.tag or event.value not in _NULLS:
                node.value = event.value
        elif depth == MAX_DEPTH:
            raise node.error(TOO_DEEP)
        elif kind is yaml.SequenceStartEvent:
            node.value = self._sequence(depth + 1)
        else:
            node.value = self._mapping(depth + 1)
        self._values += 1
        if self._values > MAX_VALUES:
            raise node.error(f"more than the limit of {MAX_VALUES:,} values, counting what aliases expand to")
        if event.anchor and kind is not yaml.AliasEvent:
            self._anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _expand(self, anchor: str, node: Node) -> None:
        if anchor not in self._anchors:
            raise node.error(f"the alias {quoted('*' + anchor)} names no anchor that ends before it. {QUOTE_IT}")
        target, values, characters = self._anchors[anchor]
        node.value = target.value
        self._values += values
        self._characters += characters
        if self._characters > MAX_BYTES:
            raise node.error(f"aliases expand to more than the limit of {MAX_BYTES >> 20} MiB")

    def _sequence(self, depth: int) -> list[Node]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, depth)
            value = self._node(self._next(), depth)
            value.line = key.line
            if not isinstance(key.value, str):
                raise key.error(f"a key must be text. {QUOTE_IT}")
            if key.value == "<<":
                merged = _merged(value) | merged
            elif key.value in entries:
                first = entries[key.value].line
                raise key.error(f"duplicate key {quoted(key.value)}, first on line {first}")
            else:
                entries[key.value] = value
        return merged | entries


def _merged(node: Node) -> dict[str, Node]:
    """What a merge key (`<<`) brings in. Of several mappings, the first wins."""
    entries: dict[str, Node] = {}
    for source in reversed(node.value) if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            raise source.error("'<<' takes a mapping or a list of mappings")
        entries |= source.value
    return entries
