"""Slurm's nodes."""

import re

from msgspec import Struct

from logwatch.model.needs import Node
from logwatch.schedulers.slurm.client import table

GPUS = re.compile(r"\bgpu(?::(?!\d+(?:[,(]|$))([^:,=(]+))?(?:[:=](\d+))?(?=[,(]|$)")
"""A type and a count, both optional, in `gpu:a100:8(S:0)`, `gres:gpu:2` or `gres/gpu=2`."""
_OUT = ("down", "drain", "fail", "future", "inval", "maint")


class SlurmNode(Struct, frozen=True):
    node: Node
    host: str
    drained: bool
    reason: str


def gpu_label(kind: str) -> str:
    return f"gpu:{kind}"


def read_slurm_nodes() -> list[SlurmNode]:
    by_name: dict[str, list[dict[str, str]]] = {}
    for row in table(["sinfo", "--all", "--Node"], ("%N", "%n", "%R", "%T", "%G", "%f", "%c", "%E")):
        by_name.setdefault(row["%N"], []).append(row)
    return [_node_of(rows) for rows in by_name.values()]


def read_nodes() -> list[Node]:
    return [one.node for one in read_slurm_nodes()]


def _node_of(rows: list[dict[str, str]]) -> SlurmNode:
    """There is a row for each of its partitions."""
    row, gpus = rows[0], GPUS.findall(rows[0]["%G"])
    labels = [*row["%f"].split(","), *(gpu_label(kind) for kind, _ in gpus if kind)]
    node = Node(
        name=row["%N"],
        slots=sum(int(count or 1) for _, count in gpus),
        labels=dict.fromkeys(filter(None, labels), ""),
        pools=tuple(one["%R"] for one in rows),
        schedulable=not row["%T"].startswith(_OUT),
        amounts={"cpu": int(row["%c"])},
    )
    return SlurmNode(node, row["%n"], row["%T"].startswith("drain"), "" if row["%E"] == "none" else row["%E"])
