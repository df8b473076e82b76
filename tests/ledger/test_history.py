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
