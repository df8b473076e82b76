"""Where an error's message ends and the program's next output begins."""

import re
from collections.abc import Container, Iterator
from itertools import chain, pairwise

from logwatch.pipeline.ending.progress import bar_count, is_progress
from logwatch.pipeline.ending.tail import Tail

HEADER = "Traceback (most recent call last)"
_MAX_LINES = 200
_MAX_BARE = 2

_SENTENCE = re.compile(
    r"(?:Make sure|Please|Try|See|For|To|If|You|Your|Set|Check|Compile with|Hint|Note|This|Use|Either|Consider|Search|"
    r"Did you|Available|Cannot|Access|Invalid|Missing|Unexpected|Key|Last error|CUDA kernel|HIP kernel|Usage|NOTE|"
    r"Parameter indices|https?)\b|- |---|[A-Z](?![a-z]*ing\b)\w*(?: \S+){4,}(?<!\.\.)\.$"
)
# A logger's record, a program telling what it does or has done, or the start of an object that it prints.
_NEW_OUTPUT = re.compile(
    r"\d\d:\d\d:\d\d|\b(?:DEBUG|INFO|WARN|WARNING)\b|Warning: |(?:\.\.\.|[({])$|"
    r"^(?:\[[^]]*\]:? ?)*\W*(?:[A-Za-z]+ing|(?!Expected)[A-Z][a-z]+ed) "
)
_UNFINISHED = re.compile(
    r"(?:[ :,]| (?:the|an?|and|or|of|to|for|in|by|with|from|that|is|are|be|can|you|try)|\([^()]*)$"
)
_FIELD = re.compile(r"[a-z]+_[a-z_]+: \S+$")


def message_lines(tail: Tail, index: int, errors: Container[int]) -> list[int]:
    """The lines of the error that starts at `index`. Those in `errors` start others.

    A message goes on through sentences, indented lines and headings. Once it has shown that it is a report of many
    lines, it also takes the bare words that reports hold: a field's name, a function's, `key: value`.
    """
    lines, previous = [index], tail[index].text
    report = any(text.endswith(":") and HEADER not in text for _, text in tail.beside(index, -1))
    bare = 0
    written = (line for line in _below(tail, index) if line[1].strip())
    for (below, text), (_, following) in pairwise(chain(written, [(0, "")])):
        if _starts_traceback(text) or below in errors or bar_count(text) is not None:
            break
        if _SENTENCE.match(text):
            bare = 0
        elif is_progress(text):
            break
        elif text[0] in " \t:" or _UNFINISHED.search(previous[-200:]):
            report, bare = report or text[0] in " \t" or previous.endswith(":"), 0
        elif _NEW_OUTPUT.search(text):
            break
        elif _is_heading(text, following):
            report, bare = True, 0
        elif not (report or _FIELD.match(text)) or (bare := bare + 1) > _MAX_BARE:
            break
        lines.append(below)
        previous = text
    return lines


def _below(tail: Tail, index: int) -> Iterator[tuple[int, str]]:
    """The writer's next lines. PyTorch's C++ logger puts the rank before the first line of a message only."""
    after = tail[min(index + 1, len(tail) - 1)]
    if tail[index].rank is not None and after.rank is None and _SENTENCE.match(after.text):
        return chain([(index + 1, after.text)], tail.beside(index + 1, _MAX_LINES))
    return tail.beside(index, _MAX_LINES)


def _starts_traceback(text: str) -> bool:
    return HEADER in text or 'File "' in text


def _is_heading(text: str, following: str) -> bool:
    body = following.startswith((" ", "\t")) and bar_count(following) is None and not is_progress(following)
    return text.endswith(":") or (body and not _starts_traceback(following))
