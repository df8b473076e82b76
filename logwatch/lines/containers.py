"""The records in which container runtimes wrap output: CRI (Kubernetes) and Docker's JSON.

Each record gives exactly one `\\n`, so that line numbers stay those of the file. A line that the runtime cut into
fragments appears at the record that finishes it. A line that is no record passes through.
"""

import re
from typing import Literal

import msgspec
from msgspec import Struct
from stringzilla import contains, count

from logwatch.lines.controls import without_nuls

_CRI_TIME = rb"\d\d\d\d-\d\d-\d\dT[\d:.+Z-]++"
_CRI_HEAD = _CRI_TIME + rb" (stdout|stderr) ([FP])(?::\S*)?(?: |(?=\r?$))"
_DOCKER_HEAD = rb'\{(?:"(?:stream|time)": ?"[^"\n]*", ?){0,2}"log": ?"'
_CRI = re.compile(_CRI_HEAD)
_DOCKER = re.compile(_DOCKER_HEAD)
_ANY = re.compile(rb"(?<![^\r\n])(?:" + _CRI_HEAD + b"|" + _DOCKER_HEAD + b")", re.MULTILINE)
_WHOLE_CRI = re.compile(rb"\n" + _CRI_TIME + rb" std(?:out|err) F ")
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
    while held and start < len(block):
        end = block.index(b"\n", start)
        texts.append(_join(block[start:end], line, held))
        start, line = end + 1, line + 1
    if rest := block[start:]:
        if (text := _whole_docker(rest) if rest.startswith(b"{") else _whole_cri(rest)) is not None:
            return b"\n".join([*texts, text]), ()
        texts += [_join(record, number, held) for number, record in enumerate(rest[:-1].split(b"\n"), line)]
    return b"\n".join([*texts, b""]), tuple(held.values())


def _whole_cri(block: bytes) -> bytes | None:
    """The usual block, in which every record is one whole line, in one step."""
    text, records = _WHOLE_CRI.subn(b"\n", b"\n" + block)
    return text[1:] if records == count(block, b"\n") else None


def _whole_docker(block: bytes) -> bytes | None:
    try:
        logs = [log for record in _docker.decode_lines(block) if (log := record.log)[-1:] == "\n"]
    except (ValueError, RecursionError):
        return None
    text = "".join(logs).encode()
    return without_nuls(text) if len(logs) == count(block, b"\n") == count(text, b"\n") else None


def _join(record: bytes, line: int, held: dict[str, Fragment]) -> bytes:
    """The whole lines that one record adds to its stream. What is left of the stream goes into `held`."""
    if found := _CRI.match(record):
        stream, text, finished = found[1].decode(), record[found.end() :], found[2] == b"F"
    elif found := _DOCKER.match(record):
        try:
            decoded = _docker.decode(record)
        except (ValueError, RecursionError):
            return _one_line(_JSON_ESCAPE.sub(_unescape, record[found.end() :]))
        stream, text, finished = decoded.stream, _one_line(decoded.log.encode()), decoded.log.endswith("\n")
    elif b"\r" in record and (found := _ANY.search(record, 1)):  # after a hole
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


def _one_line(text: bytes) -> bytes:
    return without_nuls(text.replace(b"\n", b"\r"))


def _unescape(escape: re.Match[bytes]) -> bytes:
    return msgspec.json.decode(b'"' + escape[0] + b'"', type=str).encode()
