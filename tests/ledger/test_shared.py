from itertools import permutations

from msgspec.structs import replace

from logwatch.ledger.local import LocalLedger
from logwatch.ledger.shared import merged
from logwatch.ledger.unpublished import Unpublished
from logwatch.model.trial import Attempt
from tests.ledger.store_suite import TRIAL, report


def test_file_sets_unite_their_nodes_and_an_end_is_never_undone():
    parts = Attempt(TRIAL, nodes=("a",)), Attempt(TRIAL, 0, "failed", 1, nodes=("b",)), Attempt(TRIAL, nodes=("c",))
    for first, second, third in permutations(parts):
        attempt = merged(merged(first, second), third)
        assert (attempt.outcome, attempt.exit_code, sorted(attempt.nodes)) == ("failed", 1, ["a", "b", "c"])


def test_a_schedulers_word_wins_and_it_may_amend_it():
    told, guessed = Attempt(TRIAL, scheduler="slurm", nodes=("a",)), Attempt(TRIAL, 0, "failed", nodes=("b",))
    assert merged(told, guessed) == merged(guessed, told) == told
    ended = replace(told, outcome="failed", ended=10.002)
    amended = replace(ended, ended=10.001, stop="no node is left")
    assert (merged(ended, told), merged(ended, amended)) == (ended, amended)


def test_a_change_made_while_a_trial_is_being_published_stays_marked(tmp_path):
    unpublished = Unpublished(ledger := LocalLedger(str(tmp_path)))
    ledger.touch([TRIAL], 1)
    ledger.put_report(report(1))
    sent = unpublished.next(10)
    ledger.put_report(report(2))
    unpublished.clear(sent)
    sent = unpublished.among([TRIAL])
    assert list(sent) == [TRIAL]
    unpublished.clear(sent)
    assert unpublished.backlog() == (0, 0)
