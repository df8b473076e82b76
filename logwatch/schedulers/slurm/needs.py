"""What a job asks for."""

import re
from collections.abc import Iterator

from logwatch.model.needs import AllOf, AnyOf, Constraint, Label, Needs
from logwatch.placement import exclude
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.nodes import GPUS, gpu_label

_MAX_FEATURE_CHARS = 256


def needs_of(job: Job) -> Needs:
    """Of a job that has started, Slurm tells how many nodes it got, and no longer how few would do."""
    node_count = len(job.nodes) or job.node_count
    per_node, per_job = GPUS.findall(job.tres_per_node), GPUS.findall(job.tres_per_job)
    in_all = [int(count or 1) for kind, count in GPUS.findall(job.tres) if not kind]
    slots = sum(int(count or 1) for _, count in per_node) * node_count or sum(int(count or 1) for _, count in per_job)
    kinds = (Label(gpu_label(kind), "Exists") for kind, _ in (*per_node, *per_job) if kind)
    return Needs(
        slots=slots or sum(in_all),
        node_count=node_count,
        pool=job.partition,
        constraint=exclude(AllOf((features_of(job.features), *kinds)), job.excluded),
        required_nodes=job.required,
        priority=-job.priority,
        amounts=(("cpu", job.cpus_per_node),),
    )


def features_of(text: str) -> Constraint:
    """`--constraint`. A count, as in `a*2`, speaks of only some of the nodes, so it rules none out."""
    if "*" in text or len(text) > _MAX_FEATURE_CHARS:
        return AllOf()
    return _group(iter(re.findall(r"[][()&|,]|[^][()&|,]+", text)))


def _group(tokens: Iterator[str]) -> Constraint:
    """Slurm reads `&` and `|` from left to right, with no precedence."""
    tree: Constraint | None = None
    join: type[AllOf | AnyOf] = AllOf
    for token in tokens:
        if token in (")", "]"):
            break
        if token in ("&", ",", "|"):
            join = AnyOf if token == "|" else AllOf
        else:
            part = _group(tokens) if token in ("(", "[") else Label(token, "Exists")
            tree = part if tree is None else join((tree, part))
    return tree or AllOf()
