import os
import random
import socket
import subprocess
from pathlib import Path

import pytest

from logwatch.wrapper.relay import GAP, Backlog
from tests.support import LOGWATCH, OOM

ONCE = "--max-restarts", 0
BROKEN = "from logwatch.pipeline.reader import LogReader\nimport os, time\nLogReader.feed = lambda *_: "


def test_streams_stay_separate_and_exact(run):
    data = random.Random(1).randbytes(3_000_000) + b"\r\n\x1b[31m\0no line end"
    Path("data").write_bytes(data)
    result = run("data = open('data', 'rb').read(); open(1, 'wb').write(data); open(2, 'wb').write(data[::-1])")
    assert (result.returncode, result.stdout == data, result.stderr == data[::-1]) == (0, True, True)


def test_streams_that_share_a_file_keep_their_order(run):
    result = run("for n in range(2000): os.write(1 + n % 2, b'%d,' % n)", stderr=subprocess.STDOUT)
    assert result.stdout == b"".join(b"%d," % n for n in range(2000))


def test_an_unflushed_prompt_arrives_and_stdin_reaches_the_command(start):
    process = start("print('name?', end=''); print(os.read(0, 9).decode())")
    assert process.stdout.read(5) == b"name?"
    assert process.communicate(b"ada") == (b"ada\n", b"")


def test_a_closed_reader_ends_the_command_as_it_would_without_us():
    script = f"'{LOGWATCH}' exec -- yes | head -1; exit ${{PIPESTATUS[0]}}"
    result = subprocess.run(["bash", "-c", script], capture_output=True)
    assert (result.returncode, result.stdout) == (141, b"y\n")
    assert b"logwatch: retrying" not in result.stderr


def test_a_closed_stderr_leaves_the_exit_status_alone(start):
    process = start("sys.stdin.read(); sys.exit(7)", *ONCE)
    process.stderr.close()
    process.stdin.close()
    assert process.wait() == 7


def test_a_full_disk_is_reported_and_the_command_runs_on(run):
    with open("/dev/full", "wb") as full:
        result = run("print('x' * 500_000); print('done', file=sys.stderr)", stdout=full)
    assert result.returncode == 0
    assert result.stderr.count(b"output is lost") == 1
    assert b"done" in result.stderr


def test_a_non_blocking_stdout_loses_nothing(start):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    start("print('x' * 2_000_000)", stdout=writer)
    os.close(writer)
    with open(reader, "rb") as output:
        assert len(output.read()) == 2_000_001


def test_a_grandchild_that_holds_the_pipe_does_not_hold_us_and_outlives_a_success(run):
    result = run("print(subprocess.Popen(['sleep', '600']).pid)")
    assert result.returncode == 0
    assert Path(f"/proc/{int(result.stdout)}/cmdline").read_bytes() == b"sleep\x00600\x00"


@pytest.mark.parametrize("fault", ["1 / 0", "os.kill(os.getpid(), 9)", "time.sleep(600)"])
def test_a_broken_matcher_costs_neither_output_nor_status(run, fault):
    impatient = "\nimport logwatch.wrapper.supervisor as s; s.REPORT_WAIT = 1"
    result = run(f"print({OOM!r} * 50_000, end=''); sys.exit(4)", *ONCE, sabotage=BROKEN + fault + impatient)
    assert (result.returncode, result.stdout == OOM.encode() * 50_000) == (4, True)
    assert b"the verdict may miss errors" in result.stderr
    assert b"Traceback" not in result.stderr


def test_the_command_and_its_output_outlive_a_killed_supervisor(start):
    process = start("print('up'); sys.stdin.read(); print('x' * 200_000)")
    process.stdout.readline()
    process.kill()
    process.wait()
    process.stdin.close()
    assert len(process.stdout.read()) == 200_001


def test_a_full_backlog_drops_its_oldest_output_and_marks_the_gap():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        backlog = Backlog(ours, limit=2500)
        for letter in b"abc":
            backlog.add(1, bytes([letter]) * 1000)
        backlog.send()
        assert [theirs.recv(2000)[:2] for _ in range(3)] == [bytes([GAP]), b"\x01b", b"\x01c"]


def test_a_slow_matcher_skips_to_the_ending(run):
    slow = """
        import time, logwatch.wrapper.relay as relay, logwatch.wrapper.watcher as watcher
        relay.CATCH_UP, take = 0, watcher.Watcher._take
        watcher.Watcher._take = lambda *args: time.sleep(0.1) or take(*args)
    """
    script = f"print('step\\n' * 10_000_000); sys.exit({OOM!r})"
    result = run(script, sabotage=slow, stdout=subprocess.DEVNULL)
    assert b"skipped some output" in result.stderr
    assert b": stop" in result.stderr
