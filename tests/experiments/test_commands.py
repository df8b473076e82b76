import json
import signal

from logwatch.ledger.experiments import experiment_keys, put_waiting
from logwatch.ledger.history import History
from logwatch.ledger.local import LocalLedger
from logwatch.model.experiment import Waiting
from logwatch.model.trial import Attempt, Trial
from tests.daemon import Daemon, append
from tests.experiments.manifests import manifest, sweep
from tests.support import eventually, json_lines, logwatch

MISSING = """Traceback (most recent call last):
  File "train.py", line 1, in <module>
ModuleNotFoundError: No module named 'x'
"""


def experiments(state):
    return {one["experiment"]: one for one in json_lines(logwatch("experiments", "--json", "--state", state))}


def test_values_outlast_a_crash_and_are_read_without_a_daemon(tmp_path):
    append(tmp_path / "m.yaml", manifest("another", objective={"goal": 0.9}, parameters=[{"name": "lr"}]))
    append(tmp_path / "runs/e/a.log", "lr=0.1\nacc=0.5\nacc=0.25\n")
    append(tmp_path / "runs/f/a.log", "acc=nan\n")
    with Daemon(tmp_path, tmp_path / "runs/{experiment}/{trial}.log", "-p", tmp_path / "m.yaml") as daemon:
        append(tmp_path / "runs/e/b.log", "acc=0.")
        found = experiments(daemon.state)
        assert found["e"]["best"] == {"trial": "e/a", "value": 0.5, "parameters": {"lr": "0.1"}}
        assert found["e"]["trials"] == {"pending": 0, "running": 2, "succeeded": 0, "failed": 0, "killed": 0}
        assert (found["e"]["status"], found["f"]["best"]) == ("running", None)
        eventually(lambda: daemon.metric("experiment_trials", experiment="(other)", state="running") == 3)
        assert daemon.metric("experiments", status="running") == 2
        assert daemon.get("/api/v1/experiments")[0] == 401
        page = json.loads(daemon.get("/api/v1/experiments?limit=1", daemon.token)[1])
        assert page["items"] == [found["e"]]
        assert page["next"]
        daemon.stop(signal.SIGKILL)
    append(tmp_path / "runs/e/b.log", "9")
    after = experiments(daemon.state)["e"]
    assert (after["reason"], after["best"]["trial"], after["best"]["value"]) == ("ExperimentGoalReached", "e/b", 0.9)


def test_a_failed_experiment_cancels_retries_until_a_trial_is_released(tmp_path):
    runs = tmp_path / "runs"
    append(runs / "e/config.yaml", manifest(maxFailedTrialCount=2))
    for trial, text in (("a", MISSING), ("b", MISSING), ("c", "acc=1\n"), ("d", "acc=2\n")):
        append(runs / f"e/{trial}.log", text)
    source = {"path": f"{runs}/{{experiment}}/{{trial}}.log", "config": f"{runs}/{{experiment}}/config.yaml"}
    append(tmp_path / "config.yaml", json.dumps({"sources": [source]}))
    with Daemon(tmp_path, "-c", tmp_path / "config.yaml") as daemon:
        daemon.verdict("e/a", "--exit-code", 1)
        assert daemon.verdict("e/c")["retry"]
        daemon.verdict("e/b", "--exit-code", 1)
        assert daemon.status()["e/d"]["reason"].startswith("its experiment e has failed: 2 trials failed")
        assert daemon.metric("retry_cancellations_total") == 4
        assert not daemon.verdict("e/c", "--exit-code", 1)["retry"]
        daemon.command("release", "e/c")
        assert {trial for trial, verdict in daemon.status().items() if verdict["retry"]} == {"e/c"}
        shown = daemon.command("experiments", "e").stdout
        assert "ExperimentFailed" in shown
        assert "2 of 4 trials: Missing module" in shown


def test_raising_the_trial_count_resumes_an_experiment(tmp_path):
    append(tmp_path / "m.yaml", manifest(maxTrialCount=1, resumePolicy="LongRunning"))
    append(tmp_path / "runs/a.log", "acc=1\n")
    with Daemon(tmp_path, tmp_path / "runs/{trial}.log", "-p", tmp_path / "m.yaml") as daemon:
        daemon.verdict("a", "--exit-code", 0)
        assert experiments(daemon.state)["sweep"]["reason"] == "ExperimentMaxTrialsReached"
        (tmp_path / "m.yaml").write_text(manifest(maxTrialCount=2, resumePolicy="LongRunning"))
        eventually(lambda: experiments(daemon.state)["sweep"]["reason"] == "ExperimentRestarting")


def test_exec_retries_until_its_experiment_has_failed(tmp_path):
    append(tmp_path / "m.yaml", manifest(maxFailedTrialCount=1, parameters=[{"name": "lr"}]))

    def run(trial, script):
        flags = ["--state", tmp_path, "-p", tmp_path / "m.yaml", "--experiment", "e", "--max-restarts", 1]
        return logwatch("exec", *flags, "--trial", trial, "--", "sh", "-c", script, "sh", "--lr", "0.1")

    assert run("a", 'printf acc=0.$((7 - LOGWATCH_ATTEMPT)); [ "$LOGWATCH_ATTEMPT" = 1 ]').returncode == 0
    assert run("b", "echo ran; exit 1").stdout == "ran\nran\n"
    stopped = run("c", "echo ran; exit 1")
    assert stopped.stdout == "ran\n"
    assert "its experiment e has failed" in stopped.stderr
    found = experiments(tmp_path)["e"]
    assert (found["status"], found["trials"]["succeeded"], found["trials"]["failed"]) == ("failed", 1, 2)
    assert found["best"] == {"trial": "e/a", "value": 0.7, "parameters": {"lr": "0.1"}}


def test_owners_have_experiments_of_their_own(tmp_path):
    ledger, config = LocalLedger(str(tmp_path)), sweep(manifest(maxFailedTrialCount=1))
    attempts = [
        Attempt(Trial(id, owner), 0, outcome, experiment="e", sweep=config)
        for id, owner, outcome in (("a", "1", "failed"), ("b", "1", "running"), ("b", "2", "running"))
    ]
    ledger.touch([attempt.trial for attempt in attempts], 0)
    ledger.put_attempts(attempts)
    put_waiting([Waiting("queued", "2", 5)], ledger)
    assert [History.of(attempt.trial, ledger).verdict().retry for attempt in attempts[1:]] == [False, True]
    assert experiment_keys(ledger, "", 9, "2") == ['["e","2"]', '["queued","2"]']
    assert experiment_keys(ledger, '["e","1"]', 1) == ['["e","2"]']
    ledger.database.close()


def test_a_verdict_reads_no_other_trial_where_no_failure_limit_is_set(tmp_path):
    ledger, attempt = LocalLedger(str(tmp_path)), Attempt(Trial("a"), experiment="e", sweep=sweep(manifest()))
    ledger.put_attempts([attempt])
    assert History.of(attempt.trial, ledger).experiment is None
    ledger.database.close()
