"""The `nodes:` list, which says what there is to run on where no scheduler does."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace

from logwatch.documents import node as document
from logwatch.documents.convert import ReadBy, reader_for
from logwatch.documents.values import Count
from logwatch.model.needs import Node

MAX_NODES = 100_000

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


def _spelled_out(entries: tuple[ListedNode, ...]) -> Iterator[ListedNode]:
    """A name may stand for several nodes, as in slurm.conf: `gpu-[1-8]`, or `a, b`."""
    from hostlist import BadHostlist, expand_hostlist

    for entry in entries:
        try:
            names = expand_hostlist(",".join(entry.name.replace(",", " ").split()), allow_duplicates=True)
        except BadHostlist as error:
            raise ValueError(f"{document.quoted(entry.name)} is no list of nodes like gpu-[1-8]: {error}") from None
        if not names:
            raise ValueError("a node has no name")
        yield from (replace(entry, name=name) for name in names)


def _read(node: document.Node) -> Any:
    nodes = tuple(islice(_spelled_out(reader_for(tuple[ListedNode, ...])(node)), MAX_NODES + 1))
    if len(nodes) > MAX_NODES:
        raise ValueError(f"more than {MAX_NODES:,} nodes are listed")
    for name, count in Counter(listed.name for listed in nodes).most_common(1):
        if count > 1:
            raise ValueError(f"{document.quoted(name)} is listed {count} times")
    return nodes


NodeList = Annotated[tuple[ListedNode, ...], ReadBy(_read)]
