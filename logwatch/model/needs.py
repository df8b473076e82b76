"""What a trial asks for, and what nodes offer. Whatever is unknown is left out, and then rules no node out."""

from typing import Literal

from msgspec import Struct

NODE_NAME = "metadata.name"
"""The label that every node has, whose value is its name."""

GANG_ID = "armadaproject.io/gangId"
GANG_CARDINALITY = "armadaproject.io/gangCardinality"

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]


class Label(Struct, frozen=True, tag="label"):
    """A test of one node label, with Kubernetes' meaning. A Slurm feature is `Label(feature, "Exists")`."""

    key: str
    operator: Operator
    values: tuple[str, ...] = ()


class AllOf(Struct, frozen=True, tag="and"):
    parts: "tuple[Constraint, ...]" = ()


class AnyOf(Struct, frozen=True, tag="or"):
    parts: "tuple[Constraint, ...]" = ()


Constraint = Label | AllOf | AnyOf
"""An `AllOf` or `AnyOf` without parts says nothing: alone it allows every node, and as a part it is passed over."""


class Taint(Struct, frozen=True):
    """Keeps off every trial that does not tolerate it. Only lasting taints belong here."""

    key: str
    value: str = ""
    effect: str = "NoSchedule"


class Toleration(Struct, frozen=True):
    """None tolerates any key, value or effect."""

    key: str | None = None
    value: str | None = None
    effect: str | None = None


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    slots: int | None = None
    """All its GPUs, busy or not."""
    labels: dict[str, str] = {}
    pools: tuple[str, ...] = ()
    schedulable: bool = True
    """False while it is drained, cordoned or down. That may pass, so it never stops a trial."""
    amounts: dict[str, float] = {}
    """What else it has in all, such as `cpu` and `memory`."""
    taints: tuple[Taint, ...] = ()


class Needs(Struct, frozen=True, omit_defaults=True):
    slots: int = 0
    """GPUs, over all its nodes."""
    node_count: int = 1
    """How many different nodes it takes; 0 for as many as its slots need. Pods that may share a node take one."""
    pool: str | None = None
    """Several, with commas between them, if any one will do."""
    constraint: Constraint = AllOf()
    """Every one of its nodes meets this. It holds the user's own exclusions: see `placement.exclude`."""
    required_nodes: tuple[str, ...] = ()
    """All of these must be among its nodes, as with `sbatch -w`."""
    hints: tuple[str, ...] = ()
    """Nodes that it prefers."""
    priority: int | None = None
    """Lower goes first, as in Determined: negate a Slurm or Kubernetes priority."""
    queue: str = ""
    preemptible: bool = False
    amounts: tuple[tuple[str, float], ...] = ()
    """What else it needs on each node, by the names in `Node.amounts`."""
    tolerations: tuple[Toleration, ...] = ()


ONE_SLOT = Needs(slots=1, node_count=0)
"""The needs of a trial whose layers set none and that no scheduler describes."""


class Gang(Struct, frozen=True, omit_defaults=True):
    """One owner's trials that have the same `id` fail and retry as one."""

    id: str
    cardinality: int
    error: str | None = None
    """What is wrong with the annotations. The trial is then judged alone, and its verdict tells why."""
