"""Whether a job carried on after some line, or only died."""

import re
from itertools import islice
from typing import NamedTuple

from logwatch.model.ending import After
from logwatch.pipeline.ending.progress import bar_count, progressed
from logwatch.pipeline.ending.tail import Tail

FLUSH_BYTES = 20 << 10
"""The most that one dying process flushes after its traceback: Python buffers 8 KiB twice."""
LAST_WORDS = 3
"""How many ordinary lines a program may print between an error that it handled and its exit."""
_REACH = 100

_TEARDOWN_START = re.compile(
    # Frames, summaries and rules are indented or hold no word.
    r"\W*$|\s|[│╭╰]|\[\d+\]:$|Root Cause|Process \S+:$|-- Process|\*\*\* |Stack trace|frame #|\[\S+\] \[ ?\d+\]|"
    r"File \"|(?:Current t|T)hread 0x|Extension modules|Primary job|the job to be|usage: |(?:real|user|sys)\s+\d|"
    r"\[?[WE]\d{3,4} |<function |\++ |WARNING:torch|(?:return|raise) \S+|\w+ = [\w.]+\(.*\)$"
)
_TEARDOWN = re.compile(
    r"srun: |slurmstepd|wandb: |torch[./]distributed[./]|launch\.py:\d+|pdsh@|mpirun|mpiexec|prterun|NCCL |Traceback"
)
_LAST_RITES = re.compile(
    r"error|exception|warning:(?<=\wwarning:)|fail|fatal|abort|kill|terminat|signal|core dumped|exit|"
    r"shut(?:ting)? ?down|clean(?:ing|ed)? ?up|destroy|oom\b(?<!\woom)|:$"
)


class Aftermath(NamedTuple):
    after: After
    talkative: bool
    """More follows than a program's last words."""


def aftermath(tail: Tail, index: int, end: int | None = None, skip: frozenset[int] = frozenset()) -> Aftermath:
    """What follows a line, up to `end`. The lines in `skip` are known to belong to errors."""
    start, end = index + 1, len(tail) if end is None else end
    if progressed(tail, start, end, skip):
        return Aftermath("progress", talkative=True)
    near = range(start, min(end, start + _REACH))
    texts = (tail[line].text for line in (*near, *range(max(near.stop, end - _REACH), end)) if line not in skip)
    ordinary = len(list(islice(filter(_is_ordinary, texts), LAST_WORDS + 1)))
    return Aftermath("text" if ordinary else "nothing", talkative=ordinary > LAST_WORDS)


def _is_ordinary(text: str) -> bool:
    dying = _TEARDOWN_START.match(text) or _TEARDOWN.search(text) or _LAST_RITES.search(text.lower())
    return not dying and bar_count(text) is None
