import pytest

from logwatch.errors import LogwatchError
from logwatch.ledger.history import resolve
from logwatch.model.trial import Trial

TRIALS = [Trial("t1"), Trial("e/t1"), Trial("e/17"), Trial("e/7"), Trial("k8s/a/j", "a", "old")]
TRIALS += [Trial("k8s/a/j", "a", "new"), Trial("same", "1"), Trial("same", "2")]


@pytest.mark.parametrize(("name", "index"), [("t1", 0), ("/t1", 1), ("7", 3), ("17", 2), ("j", 5), ("same@1", 6)])
def test_a_suffix_names_a_trial(name, index):
    assert resolve(name, TRIALS) == TRIALS[index]


@pytest.mark.parametrize(("name", "message"), [("same", "same@1, same@2"), ("x", "unknown"), ("", "unknown")])
def test_any_other_name_is_refused(name, message):
    with pytest.raises(LogwatchError, match=message):
        resolve(name, TRIALS)


def test_a_suffix_never_splits_a_number():
    job = Trial("slurm/c/123")
    with pytest.raises(LogwatchError, match="unknown"):
        resolve("23", [job])
    assert resolve("123", [job]) == job
    assert resolve("7", [Trial("t7"), Trial("t17")]) == Trial("t7")
