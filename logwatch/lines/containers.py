"""The records in which container runtimes wrap output: CRI (Kubernetes) and Docker's JSON.

Each record gives exactly one `\\n`, so that line numbers stay those of the file. A line that the runtime cut into
fragments appears at the record that finishes it. A line that is no record passes through.
"""

import re
from itertools import repeat
from typing import Literal

import msgspec
from msgspec import Struct
from stringzilla import contains, count, find

from logwatch.lines.controls import without_nuls

_CRI_TIME = rb"\d\d\d\d-\d\d-\d\dT[\d:.+Z-]++"
_CRI_HEAD = _CRI_TIME + rb" (stdout|stderr) ([FP])(?::\S*)?"
_DOCKER_HEAD = rb'\{(?:"(?:stream|time)": ?"[^"\n]*", ?){0,2}"log": ?"'
_CRI = re.compile(_CRI_HEAD + rb"(?: |\r?$)")
_DOCKER = re.compile(_DOCKER_HEAD)
_ANY = re.compile(rb"(?<![^\r\n])(?:" + _CRI_HEAD + rb"(?: |\r?\n)|" + _DOCKER_HEAD + b")")
_WHOLE_CRI = re.compile(rb"\n" + _CRI_TIME + rb" std(?:out|err) F ")
_DOCKER_FRAGMENT = re.compile(rb'stream"(?:(?<=[^n]","stream")|(?<=[^n]", "stream")|(?<=[^\\]n","stream"))')
_JSON_ESCAPE = re.compile(rb'\\(?:["\\/bfnrt]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})')


class Fragment(Struct, frozen=True, array_like=True):
    """The start of a line that its stream has not finished yet."""

    stream: str
    text: bytes
    line: int


class _DockerRecord(Struct, gc=False):
    log: str
    stream: Literal["stdout", "stderr"]


_docker = msgspec.json.Decoder(_DockerRecord)


def holds_record(data: bytes) -> bool:
    hinted = contains(data, b" stdout ") or contains(data, b" stderr ") or contains(data, b'"log":')
    return bool(hinted and _ANY.search(data))


def unwrap(block: bytes, line: int, fragments: tuple[Fragment, ...]) -> tuple[bytes, tuple[Fragment, ...]]:
    """The text of `block`, which starts at `line` and ends with `\\n`, and the fragments that are left over."""
    held = {fragment.stream: fragment for fragment in fragments}
    texts = []
    start = 0
    is_docker = block.startswith(b"{")
    stops = iter([*(_docker_fragments(block) if is_docker else _cri_fragments(block)), len(block)])
    stop = -1
    while start < len(block):
        while stop < start:
            stop = next(stops)
        # Up to the next fragment, records are unwrapped in one step. From there until all is joined, one by one.
        end = 0 if held else block.rfind(b"\n", start, stop) + 1
        run = block[start : end or block.index(b"\n", start) + 1]
        lines = count(run, b"\n")
        text = (_whole_docker(run, lines) if is_docker else _whole_cri(run, lines)) if end else None
        if text is None:
            text = b"".join([_join(one, at, held) + b"\n" for at, one in enumerate(run[:-1].split(b"\n"), line)])
        texts.append(text)
        start, line = start + len(run), line + lines
    return b"".join(texts), tuple(held.values())


def _cri_fragments(block: bytes) -> list[int]:
    """An offset in each record that seems to be a fragment. A wrong guess only costs time."""
    offsets = []
    for tag in (b"stdout P", b"stderr P"):
        at = -1
        while (at := find(block, tag, at + 1)) >= 0:
            offsets.append(at)
    return sorted(offsets)


def _docker_fragments(block: bytes) -> list[int]:
    if count(block, b'\\n","stream"') == count(block, b"\n"):
        return []
    return [found.start() for found in _DOCKER_FRAGMENT.finditer(block)]


def _whole_cri(run: bytes, lines: int) -> bytes | None:
    """None unless every record is one whole line."""
    text, records = _WHOLE_CRI.subn(b"\n", b"\n" + run)
    return text[1:] if records == lines else None


def _whole_docker(run: bytes, lines: int) -> bytes | None:
    try:
        logs = [record.log for record in _docker.decode_lines(run)]
    except (ValueError, RecursionError):
        return None
    text = "".join(logs).encode()
    whole = len(logs) == lines == count(text, b"\n") and all(map(str.endswith, logs, repeat("\n")))
    return without_nuls(text) if whole else None


def _join(record: bytes, line: int, held: dict[str, Fragment]) -> bytes:
    """The whole lines that one record adds to its stream. What is left of the stream goes into `held`."""
    if found := _CRI.match(record):
        stream, text, finished = found[1].decode(), record[found.end() :], found[2] == b"F"
    elif decoded := _decode_docker(record):
        stream, text, finished = decoded.stream, _one_line(decoded.log.encode()), decoded.log.endswith("\n")
    elif found := _DOCKER.match(record):  # torn, or not UTF-8
        return _one_line(_JSON_ESCAPE.sub(_unescape, record[found.end() :]))
    elif b"\r" in record and (found := _ANY.search(record + b"\n", 1)):  # after a hole
        return record[: found.start()] + _join(record[found.start() :], line, held)
    else:
        return record
    if stream in held:
        text = held.pop(stream).text + text
    if finished:
        return text
    cut = text.rfind(b"\r") + 1
    if cut < len(text):
        held[stream] = Fragment(stream, text[cut:], line)
    return text[:cut]


def _decode_docker(record: bytes) -> _DockerRecord | None:
    try:
        return _docker.decode(record)
    except (ValueError, RecursionError):
        return None


def _one_line(text: bytes) -> bytes:
    return without_nuls(text.replace(b"\n", b"\r"))


def _unescape(escape: re.Match[bytes]) -> bytes:
    return msgspec.json.decode(b'"' + escape[0] + b'"', type=str).encode()
