import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import ECC, LOGWATCH

ONCE = "--max-restarts", 0
ECHO_SIGNALS = """
    watched = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2]
    signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    print('up')
    while True:
        print(signal.sigwait(watched).name)
"""


def layer(**policy):
    Path("layer.json").write_text(json.dumps({"log_policies": [policy]}))
    return "-p", "layer.json"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once_whether_sent_to_us_or_to_the_group(start, send):
    process = start(ECHO_SIGNALS)
    process.stdout.readline()
    for name in ("SIGUSR1", "SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"):
        send(process.pid, signal.Signals[name])
        assert process.stdout.readline().decode().strip() == name
        process.send_signal(signal.SIGUSR2)
        assert process.stdout.readline() == b"SIGUSR2\n"


def test_a_signalled_run_is_not_retried_and_leaves_nothing_behind(start):
    process = start("print(subprocess.Popen(['sleep', '600']).pid); signal.pause()")
    grandchild = int(process.stdout.readline())
    process.terminate()
    stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (143, b"")
    assert b"logwatch: retrying" not in stderr
    assert not Path(f"/proc/{grandchild}").exists()


def test_usr1_is_no_reason_to_stop_retrying(start):
    process = start("print('up'); os.environ['LOGWATCH_ATTEMPT'] == '0' and time.sleep(600)")
    process.stdout.readline()
    process.send_signal(signal.SIGUSR1)
    assert (process.communicate()[0], process.returncode) == (b"up\n", 0)


def test_a_hangup_stays_ignored_under_nohup(start):
    script = "print(signal.getsignal(signal.SIGHUP).name); sys.stdin.read(); sys.exit(1)"
    process = start(script, "--max-restarts", 1, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert process.stdout.readline() == b"SIG_IGN\n"
    process.send_signal(signal.SIGHUP)
    assert process.communicate()[0] == b"SIG_IGN\n"


def test_a_stalled_attempt_is_wholly_gone_before_the_retry(run):
    script = """
        if os.environ['LOGWATCH_ATTEMPT'] == '0':
            os.system("trap '' TERM; setsid sleep 60 & echo $! > orphan")
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            time.sleep(600)
        print(os.path.exists('/proc/' + open('orphan').read().strip()))
    """
    result = run(script, "--stall", "2s", sabotage="import logwatch.wrapper.supervisor as s; s.GRACE = 0.5")
    assert (result.returncode, result.stdout) == (0, b"False\n")
    assert b"no output for 2 s" in result.stderr


def test_a_signal_just_after_the_command_ends_loses_no_finding(run):
    late = """
        import os, time, logwatch.wrapper.watcher as watcher
        watch = watcher.Watcher.run
        watcher.Watcher.run = lambda *a: time.sleep(1) or os.kill(os.getppid(), 15) or time.sleep(0.5) or watch(*a)
    """
    result = run(f"sys.exit({ECC!r})", "--node", "gpu-3", sabotage=late)
    assert b"exclude gpu-3" in result.stderr


def test_unflushed_prints_are_no_stall(run):
    result = run("for _ in range(30): print('step'); time.sleep(0.1)", "--stall", "2s", *ONCE)
    assert (result.returncode, result.stderr) == (0, b"")


def test_background_jobs_of_the_shell_that_became_us_are_spared():
    script = f"sleep 600 >&- 2>&- & echo $!; exec '{LOGWATCH}' exec --max-restarts 0 -- false"
    result = subprocess.run(["sh", "-c", script], capture_output=True)
    command = Path(f"/proc/{int(result.stdout)}/cmdline").read_bytes()
    os.kill(int(result.stdout), signal.SIGKILL)
    assert (result.returncode, command) == (1, b"sleep\x00600\x00")


def test_terminate_ends_the_attempt_even_on_an_unfinished_line(run):
    flags = layer(pattern="loss is nan", action="cancel_retries", terminate=True)
    result = run("print('loss is nan', end=''); time.sleep(600)", *flags, "--json")
    verdict = json.loads(next(line for line in result.stderr.splitlines() if line.startswith(b"{")))
    assert (result.returncode, result.stdout, verdict["retry"]) == (143, b"loss is nan", False)
    assert [finding["count"] for finding in verdict["findings"] if finding["policy"] == "loss is nan"] == [1]


def test_stalled_for_fires_amid_other_output_and_spares_the_next_attempt(run):
    script = """
        print('step 1')
        while os.environ['LOGWATCH_ATTEMPT'] == '0':
            print('waiting')
            time.sleep(0.05)
    """
    result = run(script, *layer(name="No steps", pattern=r"step \d", stalled_for="1s", terminate=True))
    assert (result.returncode, result.stdout.count(b"step 1")) == (0, 2)
    assert b"No steps" in result.stderr


def test_a_stall_uses_a_restart_though_the_launcher_reports_a_signal(run):
    script = """
        last_words = 'torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15'
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(last_words))
        print('up')
        time.sleep(600)
    """
    result = run(script, "--stall", "1s", *ONCE)
    assert (result.returncode, result.stdout) == (1, b"up\n")
    assert b"max_restarts (0) is used up" in result.stderr
