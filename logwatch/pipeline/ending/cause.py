"""Chooses, among the ranks' last errors, the one that best explains a failure."""

import re

from logwatch.model.ending import After
from logwatch.pipeline.ending.aftermath import FLUSH_BYTES, aftermath
from logwatch.pipeline.ending.errors import Candidate, Errors
from logwatch.pipeline.ending.exits import Exit
from logwatch.pipeline.ending.tail import Tail

_MAX_READ = 600
_COLLECTIVE = re.compile(r"(?i)gloo|nccl|c10d|tcpstore|torch\.distributed")
_TORCH_PREFIX = re.compile(rb"\[rank\d+\]:")
_IMPORT = re.compile(r"ImportError|ModuleNotFoundError")
_COMPLAINT = re.compile(r"(?i)\b(?:error|fatal|failed|aborting|giving up|diverged)\b")


def last_errors(tail: Tail, errors: Errors, start: int) -> list[Candidate]:
    """Each writer's last error of its own and the fallout after it, last first."""
    found, settled = [], set()
    for index in reversed(errors.indexes[-_MAX_READ:]):
        if index < start:
            break
        line = tail[index]
        if line.writer not in settled and (candidate := errors.read(index)):
            found.append(candidate)
            # Lines without a rank may come from many processes, so there a peer's complaint hides nothing.
            if not is_fallout(candidate) or (candidate.raised and line.rank is not None):
                settled.add(line.writer)
    return found


def is_fallout(candidate: Candidate) -> bool:
    return candidate.kind is not None and not candidate.fatal and (candidate.kind == "victim" or not candidate.raised)


def choose(tail: Tail, candidates: list[Candidate], exits: list[Exit]) -> tuple[Candidate, After] | None:
    known = frozenset(line for candidate in candidates for line in candidate.lines)
    fallout = [candidate for candidate in candidates if is_fallout(candidate)]
    own = [candidate for candidate in candidates if not is_fallout(candidate)]
    roots = _blamed_ranks(exits)
    tasks = [found.tasks for found in exits if found.event == "task"][:1]
    named = [one for one in own if tail[one.index].rank in roots or str(tail[one.index].task) in tasks]
    preempted = [one for one in fallout if one.kind == "preemption" and not (own and own[0].index > one.index)]
    for candidate in preempted[:1]:
        if (after := aftermath(tail, candidate.index, skip=known).after) != "progress":
            return candidate, after
    for candidate in (named or own)[:1]:
        after, talkative = aftermath(tail, candidate.lines[-1], skip=known)
        if not _outlived(tail, candidate, after, talkative, exits, bool(named)) and not any(
            _hides(tail, later, candidate, exits) for later in fallout[:8] if later.index > candidate.index
        ):
            return candidate, after
    for candidate in sorted(fallout, key=lambda one: not one.raised)[:1]:
        after = aftermath(tail, candidate.lines[-1], skip=known).after
        if candidate.raised or after != "progress":
            return candidate, after
    return None


def _blamed_ranks(exits: list[Exit]) -> set[int]:
    return {found.rank for found in exits if found.event != "peer" and found.rank is not None}


def _outlived(tail: Tail, error: Candidate, after: After, talkative: bool, exits: list[Exit], named: bool) -> bool:
    """Whether more follows the error than a dying job can have flushed, or the job ended in some other way."""
    if named and error.raised and not error.caught and _has_torch_prefix(tail, error):
        return False
    text = tail[error.index].text
    # An uncaught exception makes Python exit with 1.
    codes = {found.code for found in exits if found.event == "root" and not found.signal}
    if error.raised and "Error" in text and codes and 1 not in codes:
        return True
    if after == "nothing":
        return False
    if error.caught or not error.raised:
        return after == "progress" or (talkative and not exits)
    # Imports fail before training starts, so steps that follow one were not waiting in a buffer.
    if after == "progress" and _IMPORT.search(text):
        return True
    if tail.bytes_after(error.index) > FLUSH_BYTES * (1 + len(exits)):
        return True
    last = next(index for index in range(len(tail) - 1, -1, -1) if tail[index].text.strip())
    return not exits and after == "progress" and bool(_COMPLAINT.search(tail[last].text))


def _hides(tail: Tail, later: Candidate, error: Candidate, exits: list[Exit]) -> bool:
    """Whether a later complaint about a peer shows that the job survived the error."""
    if _has_torch_prefix(tail, error):
        return False
    # A lone line may still be the last word of another process, if a launcher saw one fail.
    another_failed = bool(exits) and _blamed_ranks(exits) != {tail[later.index].rank}
    if _has_torch_prefix(tail, later) and ((error.raised and later.raised) or not another_failed):
        return True
    if tail[error.index].writer != tail[later.index].writer:
        return False
    if later.raised and not exits and not _COLLECTIVE.search(tail[later.index].text):
        return True
    return aftermath(tail, error.lines[-1], later.index).after == "progress"


def _has_torch_prefix(tail: Tail, error: Candidate) -> bool:
    """Once the ranks have met, PyTorch puts `[rankN]:` before every uncaught traceback, and before no caught one."""
    return bool(_TORCH_PREFIX.search(tail.raw[error.index], 0, 200))
