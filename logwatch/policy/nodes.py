"""The `nodes:` list, which says what there is to run on where no scheduler does."""

from collections import Counter
from typing import Annotated, Any

from msgspec import Struct

from logwatch.documents import node as document
from logwatch.documents.convert import ReadBy, reader_for
from logwatch.documents.values import Count
from logwatch.model.needs import Node

Pairs = Annotated[tuple[tuple[str, str], ...], ReadBy(lambda node: tuple(reader_for(dict[str, str])(node).items()))]


class ListedNode(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    slots: Count | None = None
    pool: tuple[str, ...] = ()
    pools: tuple[str, ...] = ()
    labels: Pairs = ()
    schedulable: bool = True

    @property
    def node(self) -> Node:
        return Node(self.name, self.slots, dict(self.labels), self.pool + self.pools, self.schedulable)


def _read(node: document.Node) -> Any:
    nodes = reader_for(tuple[ListedNode, ...])(node)
    for name, count in Counter(listed.name for listed in nodes).most_common(1):
        if count > 1:
            raise ValueError(f"{document.quoted(name)} is listed {count} times")
    return nodes


NodeList = Annotated[tuple[ListedNode, ...], ReadBy(_read)]
