import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest

HURRY = "from logwatch.wrapper import relay, site; site.FIRST_BACK_OFF, relay.LINGER = 0.01, 0.5"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture
def start():
    """Starts `logwatch exec` on a Python script, in a session of its own that ends with the test.

    `sabotage` is Python code that runs inside logwatch first.
    """
    started = []

    def start(script, *flags, sabotage="", **options):
        script = "import os, signal, subprocess, sys, time\n" + textwrap.dedent(script)
        code = HURRY, textwrap.dedent(sabotage), "from logwatch.cli.main import main; main()"
        program = [sys.executable, "-c", "\n".join(code)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = [*program, "exec", *map(str, flags), "--", sys.executable, "-c", script]
        started.append(subprocess.Popen(argv, bufsize=0, start_new_session=True, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def run(start):
    def run(*args, **options):
        process = start(*args, **options)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    return run
