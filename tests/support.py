"""Running the real command, and waiting for what it does."""

import json
import subprocess
import sys
import time
from pathlib import Path

LOGWATCH = str(Path(sys.executable).with_name("logwatch"))
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 56.00 MiB.\n"


def logwatch(*args, **options):
    return subprocess.run([LOGWATCH, *map(str, args)], capture_output=True, text=True, **options)


def json_lines(result):
    assert "Traceback" not in result.stderr, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def eventually(probe, timeout=30):
    """The first true value of `probe`, for events in another process that can only be polled."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.02)
    return value
