"""Which lines tell of training, and how far it had come."""

import re
from itertools import islice

from logwatch.pipeline.ending.tail import Tail

_NUMBER = r"""["']?\s*+[:=#]?\s*+["'\[(]?\s*+(\d{1,15}(?:,\d{3})*(?:\.\d{1,9})?)"""
# `re` searches many times faster if every branch starts with a literal, so what precedes a word is checked after it.
_EPOCH = re.compile(r"epoch(?<!max_epoch)(?<!num_epoch)(?:_num)?" + _NUMBER)
_STEP = re.compile(
    r"(?:step(?:_num)?|steps(?<!\wsteps)|iter(?:ation)?|updates|it(?<!\wit)|batch(?<!\wbatch)(?:_idx)?|samples_count)"
    + _NUMBER
)
_FRACTION = re.compile(r"(?:^|\[) *(\d{1,15}) ?/ ?\d+(?:\]| \[| ━)")
_BAR = re.compile(r"\| *(\d{1,15})/\d+ \[|\b(\d{1,15})it \[\d")
_METRIC = re.compile(r"""loss\w{0,20}["']?[:= ]{1,9}["']?-?\d|:::mllog""")
_FINISHED = re.compile(r"(?:training|run|job) (?:is |has )?(?:complete|finished|done|succeeded)|exits successfully")
_NOT_TRAINING = re.compile(r"Traceback|Error\b|Exception\b|NCCL|srun: |slurmstepd|wandb: ")
_FRAME = re.compile(r'\s*(?:File "|│)')

# Every line that the patterns above match holds one of these, or is of no weight without one.
_COUNTER_WORDS = ("step", "iter", "epoch", '"it"', "batch", "updates", "samples_count", "%|", "it [", "loss")
_PROGRESS_WORDS = (*_COUNTER_WORDS, ":::mllog", "complete", "finished", " done", "succe")
_LOOK_LINES = 8


def is_progress(text: str) -> bool:
    """Whether the line tells of a step, a metric or the end of training. A bar alone does not."""
    text = text.lower()
    return any(pattern.search(text) for pattern in (_STEP, _METRIC, _EPOCH, _FINISHED))


def bar_count(text: str) -> int | None:
    return int(bar[1] or bar[2]) if (bar := _find_bar(text)) else None


def _find_bar(text: str) -> re.Match[str] | None:
    return _BAR.search(text) if " [" in text and ("|" in text or "it [" in text) else None


def progressed(tail: Tail, start: int, end: int, skip: frozenset[int]) -> bool:
    """Whether training went on in a range of lines."""
    counts = set()
    for index in tail.find_words(_PROGRESS_WORDS, start, end):
        if index in skip or not (text := _own_words(tail, index)):
            continue
        if (count := bar_count(text)) is not None:
            # A bar is drawn once more as its process dies. One that moves is progress.
            counts.add(count)
            if len(counts) > 1:
                return True
        elif is_progress(text):
            return True
    return False


def last_progress(tail: Tail) -> tuple[float, float]:
    """The highest epoch and step in the last few lines that tell one: ranks print out of order."""
    texts = (_own_words(tail, index) for index in tail.find_words(_COUNTER_WORDS, 0, len(tail)))
    marks = (_mark(text.lower()) for text in texts if text)
    return max(islice(filter(None, marks), _LOOK_LINES), default=(-1.0, -1.0))


def _own_words(tail: Tail, index: int) -> str:
    """The line, unless it is an error, a launcher's, or code that a traceback or a warning quotes."""
    text = tail[index].text
    quoted = text.startswith("  ") and not bar_count(text) and any(".py" in line for _, line in tail.beside(index, -3))
    return "" if quoted or _FRAME.match(text) or _NOT_TRAINING.search(text) else text


def _mark(text: str) -> tuple[float, float] | None:
    epoch, step = _EPOCH.search(text), _STEP.search(text) or _find_bar(text) or _FRACTION.search(text)
    return (_number(epoch), _number(step)) if epoch or step else None


def _number(found: re.Match[str] | None) -> float:
    return float(found[found.lastindex or 0].replace(",", "")) if found else -1.0
