"""The node of each `srun --label` task. Only Slurm knows it, and only while the step runs."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from msgspec import Struct

from logwatch.schedulers.slurm.client import run, table
from logwatch.schedulers.slurm.jobs import Job


class Step(Struct, frozen=True):
    number: int
    """They count up from 0 in each attempt."""
    started: int


def read_steps(job: Job) -> list[Step]:
    """The job's running `srun` steps."""
    rows = table(["squeue", "--all", "--steps", f"--jobs={job.id}"], ("%i", "%S"))
    steps = ((row["%i"].rpartition(".")[2], row["%S"]) for row in rows)
    return [Step(int(number), int(started)) for number, started in steps if number.isdigit() and started.isdigit()]


def read_layout(job: Job, step: Step) -> tuple[str, ...]:
    """The nodes by task number. Raises `SlurmError` if the step has ended."""
    return layout_of(run(["sattach", "--layout", f"{job.number}.{step.number}"]))


def layout_of(text: str) -> tuple[str, ...]:
    found = re.findall(r"Node \d+ \((\S+)\), \d+ task\(s\):([\d ]*)", text)
    nodes = {int(task): node for node, tasks in found for task in tasks.split()}
    return tuple(nodes.get(task, "") for task in range(max(nodes, default=-1) + 1))


def agreed(layouts: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """A label does not name its step. So a task that these steps put on different nodes gets "", for unknown."""
    by_task = ({node for node in nodes if node is not None} for nodes in zip_longest(*layouts))
    return tuple(nodes.pop() if len(nodes) == 1 else "" for nodes in by_task)
