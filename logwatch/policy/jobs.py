"""What a job's own file says of its gang, queue and labels, and what an operator's says of the nodes.

Training configs use these words for other things (`nodes: 4`, `annotations: coco.json`), so a key that has another
shape is passed over.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from logwatch.documents.convert import convert, reader_for
from logwatch.documents.node import Node
from logwatch.model.needs import GANG_CARDINALITY, GANG_ID, AllOf, AnyOf, Label
from logwatch.policy.nodes import NodeList


def job_keys(document: Node, operator: bool) -> dict[str, Any]:
    """Fields of a `Layer`."""
    keys: dict[str, Any] = {}
    if annotations := dict(_annotations(document)):
        keys["annotations"] = tuple(annotations.items())
    if isinstance(queue := below(document, "queue").value, str):
        keys["queue"] = queue
    with suppress(ValueError):
        keys["preemptible"] = reader_for(bool)(below(document, "preemptible"))
    if isinstance((selector := below(document, "node_selector")).value, dict | list):
        terms = convert(selector, tuple[dict[str, tuple[str, ...]], ...], "node_selector")
        keys["constraint"] = AnyOf(tuple(AllOf(tuple(Label(k, "In", v) for k, v in term.items())) for term in terms))
    if operator and isinstance((nodes := below(document, "nodes")).value, list):
        keys["nodes"] = convert(nodes, NodeList, "nodes")
    return keys


def _annotations(document: Node) -> Iterator[tuple[str, str]]:
    for place in (below(below(document, "metadata"), "annotations"), below(document, "annotations"), document):
        for key in (GANG_ID, GANG_CARDINALITY):
            if (value := below(place, key).value) is not None:
                yield key, value if isinstance(value, str) else ""


def below(node: Node, key: str) -> Node:
    return (node.value.get(key) if isinstance(node.value, dict) else None) or node.with_value(None)
