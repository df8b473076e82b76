"""Container runtimes' records, as they write them."""

import json


def cri(text, stream="stdout", whole=True):
    return f"2024-05-01T10:00:00.123456789Z {stream} {'F' if whole else 'P'} ".encode() + text + b"\n"


def docker(text, stream="stdout", whole=True):
    record = {"log": text.decode() + "\n" * whole, "stream": stream, "time": "2024-05-01T10:00:00.123456789Z"}
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
