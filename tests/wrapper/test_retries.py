import json
import os
import time
from pathlib import Path

import pytest

from logwatch.ledger.files import FileStore
from logwatch.model.trial import Attempt, Trial
from tests.support import ECC, OOM, json_lines, logwatch

ONCE = "--max-restarts", 0
TELL = "print(os.environ['LOGWATCH_ATTEMPT'], os.environ['LOGWATCH_EXCLUDE_NODES'])\n"
DIE_OF_OOM = f"{TELL}sys.exit({OOM.strip()!r})"


def verdicts(result):
    return [json.loads(line) for line in result.stderr.splitlines() if line.startswith(b"{")]


def test_a_doomed_command_runs_once_and_the_verdict_points_at_its_saved_log(run):
    result = run(DIE_OF_OOM, "--json", "--trial", "t7", "--experiment", "sweep")
    (verdict,) = verdicts(result)
    assert (result.returncode, result.stdout) == (1, b"0 \n")
    assert (verdict["trial"], verdict["retry"], verdict["final"]) == ("sweep/t7", False, True)
    evidence = verdict["cancellation"]
    assert Path(evidence["file"]).read_text().splitlines()[evidence["line"] - 1] == OOM.strip()


def test_a_json_verdict_in_a_log_is_no_evidence(run):
    (line,) = [line for line in run(DIE_OF_OOM, "--json").stderr.splitlines() if line.startswith(b"{")]
    Path("job.log").write_bytes(line + b"\n")
    (verdict,) = json_lines(logwatch("scan", "--json", "--exit-code", 1, "job.log"))
    assert (verdict["findings"], verdict["retry"]) == ([], True)
    assert "memory" not in verdict["reason"]


def test_every_line_of_ours_is_marked_even_after_an_unfinished_one(run):
    first, *ours = run("os.write(2, b'50%'); sys.exit(3)", *ONCE).stderr.splitlines()
    assert first == b"50%"
    assert ours
    assert all(line.startswith(b"logwatch: ") for line in ours)


def test_retries_end_at_the_layers_limit_and_each_reads_a_file_on_stdin_anew(run):
    Path("layer.yaml").write_text("max_restarts: 1")
    with open("layer.yaml") as stdin:
        result = run("print(input()); os.kill(os.getpid(), 9)", "-p", "layer.yaml", stdin=stdin)
    assert (result.returncode, result.stdout) == (137, b"max_restarts: 1\n" * 2)


def test_no_retry_on_the_node_just_excluded(run):
    result = run(f"{TELL}sys.exit({ECC!r})", "--node", "gpu-3")
    assert (result.returncode, result.stdout) == (1, b"0 \n")
    assert b"not retrying: this node, gpu-3, is excluded" in result.stderr


@pytest.mark.parametrize("when", ["seen", "fatal"])
def test_another_nodes_fault_is_retried_without_it_and_outlasts_a_fresh_start(run, when):
    Path("layer.yaml").write_text(f"- {{pattern: 'dead GPU on (?P<node>\\S+)', action: exclude_node, when: {when}}}")
    flags = "-p", "layer.yaml", "--trial", "t"
    result = run(f"{TELL}os.environ['LOGWATCH_EXCLUDE_NODES'] or sys.exit('dead GPU on gpu-7')", *flags)
    assert (result.returncode, result.stdout) == (0, b"0 \n1 gpu-7\n")
    assert run(TELL, *flags).stdout == b"2 gpu-7\n"


@pytest.mark.parametrize("error", [OOM, ECC, "bad shard"])
def test_a_stopped_trial_runs_again_after_a_fix_with_fresh_restarts(run, error):
    Path("layer.yaml").write_text("- {pattern: bad shard, action: cancel_retries}")
    flags = "-p", "layer.yaml", "--trial", "t", "--max-restarts", 1
    assert run(f"{TELL}sys.exit({error!r})", *flags).stdout == b"0 \n"
    result = run(f"{TELL}sys.exit(os.environ['LOGWATCH_ATTEMPT'] == '1')", *flags)
    assert (result.returncode, result.stdout) == (0, b"1 \n2 \n")


def test_without_a_name_each_run_is_a_new_trial(run):
    assert [run(TELL).stdout for _ in range(2)] == [b"0 \n"] * 2


def test_the_pause_before_a_retry_doubles(run):
    clock = """
        import sys, types, logwatch.wrapper.site as site
        class Inbox:
            stopped_by, now = None, 0
            def wait(self, seconds):
                self.now += seconds
                print(seconds)
        inbox, retry = Inbox(), site.Site.retry
        site.time = types.SimpleNamespace(monotonic=lambda: inbox.now)
        site.Site.retry = lambda self, verdict, attempt, _: retry(self, verdict, attempt, inbox)
        site.FIRST_BACK_OFF, site.MAX_BACK_OFF = 1, 3
    """
    result = run("os.kill(os.getpid(), 9)", "--trial", "t", "--max-restarts", 3, sabotage=clock)
    assert result.stdout.split() == [b"1", b"2", b"3"]


def test_a_signal_during_the_back_off_ends_the_run(start):
    process = start(f"{TELL}sys.exit(5)", sabotage="import logwatch.wrapper.site as s; s.FIRST_BACK_OFF = 600")
    assert b"logwatch: retrying\n" in iter(process.stderr.readline, b"")
    process.terminate()
    assert (process.communicate()[0], process.returncode) == (b"0 \n", 5)


@pytest.mark.parametrize(("program", "status"), [("./missing", 127), ("./plain", 126)])
def test_a_command_that_cannot_start_is_not_retried(program, status):
    Path("plain").touch()
    result = logwatch("exec", "--", program)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, line.startswith(f"logwatch: cannot run {program}")) == (status, True)


@pytest.mark.parametrize("flags", [("-p", "bad.yaml"), ("--stall", "soon"), ("--max-restarts", -1), ("--trial", "")])
def test_bad_usage_is_refused_before_the_command_starts(run, flags):
    Path("bad.yaml").write_text("- pattern: '('")
    result = run(TELL, *flags)
    assert (result.returncode, result.stdout) == (2, b"")


def test_an_unwritable_state_folder_warns_once_and_the_verdict_stands(run):
    Path("file").touch()
    result = run(DIE_OF_OOM, "--state", "file/state", "--json")
    assert (result.returncode, verdicts(result)[0]["retry"]) == (1, False)
    assert result.stderr.count(b"state folder") == 1


def test_a_broken_decider_leaves_the_exit_status_alone(run):
    result = run("sys.exit(6)", sabotage="import logwatch.wrapper.history as h; h.decide = None")
    assert result.returncode == 6
    assert b"there is no verdict" in result.stderr


def test_old_trials_age_out(run):
    store, old = FileStore("state"), Trial("old")
    store.put_attempt(Attempt(old))
    os.utime(store.log_path(old, 0).parent, (0, time.time() - 31 * 86400))
    run("pass", "--state", "state", "--trial", "new")
    assert [trial.id for trial in store.trials()] == ["new"]
