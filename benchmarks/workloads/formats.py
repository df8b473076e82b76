"""Wrapped, coloured and progress-bar text, beside syslog-ng on the plain text. MB are of the plain text."""

import shutil
from collections.abc import Callable, Iterator

import msgspec

from benchmarks.bench import MB, Bench, Row
from benchmarks.followers import SyslogNg, catch_up
from benchmarks.inputs import sample, write_logs
from benchmarks.tools import scan

COPIES = 15
_TIME = "2024-05-10T09:15:42.123456789Z"


def _docker(line: bytes) -> bytes:
    return msgspec.json.encode({"log": line.decode(errors="replace") + "\n", "stream": "stdout", "time": _TIME}) + b"\n"


FORMATS: dict[str, Callable[[bytes], bytes]] = {
    "CRI": lambda line: b"%s stdout F %s\n" % (_TIME.encode(), line),
    "Docker JSON": _docker,
    "Every line coloured": lambda line: b"\x1b[1;32m%s\x1b[0m\n" % line,
    "Every line a `\\r` progress bar": lambda line: line + b"\r",
}


def rows(bench: Bench) -> Iterator[Row]:
    text = sample(bench, bench.scaled(100 * MB))
    plain = write_logs(bench, [text])
    peer = catch_up(SyslogNg(bench, plain), plain)
    lines = text.split(b"\n")[:-1]
    for name, wrap in FORMATS.items():
        logs = write_logs(bench, [b"".join(map(wrap, lines))] * COPIES)
        ours = scan(logs)
        shutil.rmtree(logs.folder)
        yield Row(
            f"{name}, {COPIES * len(text) / MB:,.0f} MB, `scan`",
            ours.speed(COPIES * len(text)),
            "MB/CPU-s",
            peer.speed(len(text)),
            f"syslog-ng, {len(text) / MB:.0f} MB plain",
            at_least=15,
            peak=ours.peak,
            peer_peak=peer.peak,
        )
