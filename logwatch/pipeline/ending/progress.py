"""How far training had come."""

import re

from logwatch.pipeline.ending.tail import Tail

_NUMBER = r"""["']?\s*[:=#]?\s*["'\[(]?\s*(\d{1,15}(?:,\d{3})*(?:\.\d{1,9})?)"""
_EPOCH = re.compile(r"epoch(?:_num)?" + _NUMBER)
_STEP = re.compile(r"(?:step(?:s|_num)?|iter(?:ation)?|updates|\bit|\bbatch(?:_idx)?|samples_count)" + _NUMBER)
_BAR = re.compile(r"\| *(\d{1,15})/\d+ \[|\b(\d{1,15})it \[\d")
_METRIC = re.compile(r"""loss\w*["']?\s*[:= ]\s*["']?-?\d|:::mllog""")
_FINISHED = re.compile(r"(?:training|run|job) (?:is |has )?(?:complete|finished|done|succeeded)|exits successfully")
_WORDS = (b"step", b"iter", b"epoch", b'"it"', b"batch", b"updates", b"it/s", b"s/it", b"samples_count")
_LOOK_BYTES = 4096
_LOOK_LINES = 8


def is_progress(text: str) -> bool:
    """Whether the line tells of a step, a metric or the end of training. A bar alone does not."""
    text = text.lower()
    return any(pattern.search(text) for pattern in (_STEP, _METRIC, _EPOCH, _FINISHED))


def bar_count(text: str) -> int | None:
    return int(bar[1] or bar[2]) if (bar := _BAR.search(text)) else None


def last_progress(tail: Tail) -> tuple[float, float]:
    """The highest epoch and step in the last few lines that tell one: ranks print out of order."""
    marks: list[tuple[float, float]] = []
    end, size = len(tail.block), _LOOK_BYTES
    while end > 0 and not marks:
        start = tail.block.rfind(b"\n", 0, max(0, end - size)) + 1
        block = tail.block[start:end].lower()
        if words := [word for word in _WORDS if word in block]:
            for line in reversed(block.split(b"\n")):
                if any(word in line for word in words) and (mark := _mark(line[:1000].decode(errors="replace"))):
                    marks.append(mark)
                    if len(marks) == _LOOK_LINES:
                        break
        end, size = start, size * 4
    return max(marks, default=(-1.0, -1.0))


def _mark(text: str) -> tuple[float, float] | None:
    if "slurmstepd" in text or "srun: " in text:
        return None
    epoch, step = (
        float(found[1].replace(",", "")) if (found := pattern.search(text)) else -1.0 for pattern in (_EPOCH, _STEP)
    )
    if step < 0 and (count := bar_count(text)) is not None:
        step = float(count)
    return (epoch, step) if max(epoch, step) >= 0 else None
