"""Whether a job carried on after some line, or only died."""

import re
from typing import NamedTuple

from logwatch.model.ending import After
from logwatch.pipeline.ending.progress import bar_count, is_progress
from logwatch.pipeline.ending.tail import Tail

FLUSH_BYTES = 20 << 10
"""The most that one dying process flushes after its traceback: Python buffers 8 KiB twice."""
_REACH = 400

_LAUNCHER = re.compile(
    r"srun: |slurmstepd|wandb: |torch[./]distributed[./]|launch\.py:\d+|pdsh@|mpirun|mpiexec|prterun|NCCL |"
    r"^\s*(?:File \"|time +:|host +:|rank +:|exitcode +:|error_file:|traceback +:|frame #\d)"
)
_TEARDOWN = re.compile(
    r"^\W*$|^\s|^[│╭╰]|^\[\d+\]:$|^Failures:|^Root Cause|^Process \S+:$|^-- Process|^\*\*\* |^Stack trace|^\[\S+\] \[ ?\d+\]|"
    r"^(?:Current t|T)hread 0x|^Extension modules|^During handling|^The above exception|^terminate called|"
    r"^Primary job|^a non-zero exit|^the job to be|^Set the environment variable|^usage: |"
    r"Traceback|(?i:error|exception|warn|fail|fatal|abort|kill|terminat|signal|core dumped|exit|shut(?:ting)? ?down|"
    r"clean(?:ing|ed)? ?up|destroy)|^(?:real|user|sys)\s+\d|^\[?[WE]\d{3,4} "
)
_TROUBLE = re.compile(r"Traceback|(?:Error|Exception)\b|NCCL")


class Aftermath(NamedTuple):
    after: After
    lines: int
    """How many ordinary lines follow, up to the first progress."""


def aftermath(tail: Tail, index: int, end: int | None = None, skip: frozenset[int] = frozenset()) -> Aftermath:
    """What follows a line, up to `end`. The lines in `skip` are known to belong to errors."""
    end = len(tail) if end is None else end
    near = range(index + 1, min(end, index + 1 + _REACH))
    lines, counts = 0, set()
    for other in (*near, *range(max(near.stop, end - _REACH), end)):
        text = tail[other].text
        if other in skip or not text or _LAUNCHER.search(text):
            continue
        if (count := bar_count(text)) is not None:
            # A bar is drawn once more as its process dies. One that moves is progress.
            counts.add(count)
            if len(counts) > 1:
                return Aftermath("progress", lines)
        elif is_progress(text) and not _TROUBLE.search(text) and not _is_source(tail, other):
            return Aftermath("progress", lines)
        elif not _TEARDOWN.search(text):
            lines += 1
    return Aftermath("text" if lines else "nothing", lines)


def _is_source(tail: Tail, index: int) -> bool:
    """Whether it is code that a traceback or a warning quotes."""
    return tail[index].text.startswith("  ") and any(".py" in text for _, text in tail.beside(index, -3))
