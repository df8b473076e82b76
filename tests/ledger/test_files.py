import os
import time

import pytest
from msgspec.structs import replace

from logwatch.errors import LogwatchError
from logwatch.ledger.files import FileStore
from logwatch.model.finding import Finding
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial

TRIAL = Trial("sweep/t7", owner="1000")
REPORT = Report(trial=TRIAL, attempt=0, reader="exec", findings=(Finding(policy="p", file="f", line=1, text="é"),))


@pytest.fixture
def store(tmp_path):
    return FileStore(str(tmp_path / "state"))


def test_reading_an_empty_store_creates_nothing(store, tmp_path):
    assert store.trials() == store.attempts(TRIAL) == store.reports(TRIAL) == store.releases(TRIAL) == []
    assert not list(tmp_path.iterdir())


def test_what_is_put_comes_back_in_order_and_the_latest_wins(store):
    attempts = [Attempt(TRIAL, number) for number in range(12)]
    release = Release(at=1.5, by="ada", reports=(REPORT,))
    for attempt in attempts:
        store.put_attempt(attempt)
    store.put_report(REPORT)
    store.put_report(newer := replace(REPORT, sequence=1))
    store.put_release(TRIAL, release)
    assert (store.trials(), store.attempts(TRIAL)) == ([TRIAL], attempts)
    assert (store.reports(TRIAL), store.releases(TRIAL)) == ([newer], [release])


def test_any_name_is_a_trial_of_its_own_inside_the_store_and_private(store, tmp_path):
    trials = {Trial(name) for name in ("../../x", "a/b", "a_b", "é" * 500)} | {Trial("a/b", owner="2")}
    for trial in trials:
        store.put_attempt(Attempt(trial, store.claim(trial, 0)))
    assert set(store.trials()) == trials
    assert len(list(tmp_path.glob("state/exec/*/attempt-0.json"))) == len(trials)
    assert not [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077]


def test_no_attempt_number_is_claimed_twice(store):
    assert [store.claim(TRIAL, 0) for _ in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(("text", "error"), [('{"version": 2}', "another version"), ('{"vers', "damaged")])
def test_an_unreadable_file_is_named(store, text, error):
    store.put_attempt(Attempt(TRIAL))
    store.log_path(TRIAL, 0).with_suffix(".json").write_text(text)
    with pytest.raises(LogwatchError, match=rf"attempt-0\.json .*{error}"):
        store.attempts(TRIAL)


def test_only_trials_past_the_retention_age_out(store):
    for trial in (TRIAL, old := Trial("old")):
        store.put_attempt(Attempt(trial))
    os.utime(store.log_path(old, 0).parent, (0, time.time() - 200))
    store.age_out(100, time.time())
    assert store.trials() == [TRIAL]
