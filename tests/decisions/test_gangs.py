import pytest
from msgspec.structs import replace

from logwatch.decisions.faults import faults_in
from logwatch.decisions.gangs import decide_gang, gang_of
from logwatch.ledger.history import History
from logwatch.model.needs import GANG_CARDINALITY, GANG_ID, Gang, Needs, Node
from logwatch.model.trial import Attempt, Trial, outcome_of
from logwatch.pipeline.tally import Origin
from logwatch.placement import Cluster
from tests.decisions.logs import ECC, IMPORT, OOM, report, steps, traceback

FINE = steps(1, 3)


def member(name, *logs, exit_code=1, size=2, **record):
    """One attempt for each of `logs`, each on a node of its own: a0, a1 and so on."""
    trial, attempts, reports = Trial(name), [], []
    for number, text in enumerate(logs):
        node = f"{name}{number}"
        attempt = Attempt(trial, number, outcome_of(exit_code), exit_code, nodes=(node,), gang=Gang("g", size))
        attempts.append(replace(attempt, **record))
        reports.append(replace(report({Origin(f"{node}.log", node, "path"): text}, number), trial=trial))
    return History(trial, attempts, reports, [])


def answers(*members, nodes=None):
    verdicts = decide_gang(members, nodes and (lambda: Cluster(nodes)))
    assert decide_gang(members[::-1], nodes and (lambda: Cluster(nodes))) == verdicts[::-1]
    return [(verdict.retry, verdict.exclude_nodes) for verdict in verdicts]


def test_annotations_make_a_gang():
    assert gang_of({GANG_ID: "g", GANG_CARDINALITY: "3"}) == Gang("g", 3)
    assert gang_of({}) is gang_of({GANG_CARDINALITY: "x"}) is gang_of({GANG_ID: "g", GANG_CARDINALITY: "1"}) is None


@pytest.mark.parametrize("text", ["0", "-2", "two", "2.5", "", "1_0", "²", "9" * 5000])
def test_a_cardinality_must_be_a_positive_integer(text):
    assert "must be a positive integer" in gang_of({GANG_ID: "g", GANG_CARDINALITY: text}).error


def test_a_missing_cardinality_and_an_empty_id_are_errors():
    assert "missing" in gang_of({GANG_ID: "g"}).error
    assert "empty" in gang_of({GANG_ID: "", GANG_CARDINALITY: "2"}).error


def test_one_members_cancellation_stops_all_but_those_that_succeeded():
    members = member("a", traceback(IMPORT)), member("b", FINE), member("c", FINE, exit_code=0)
    assert answers(*members) == [(False, ()), (False, ()), (True, ())]
    told = decide_gang(members)[1]
    assert told.reason == "a stops the gang g: Import at a0.log:4 forbids a retry"
    assert (told.trial, told.gang, told.cancellation.file) == ("b", "g", "a0.log")


def test_a_node_fault_binds_all_and_explains_the_others_errors():
    assert answers(member("b", traceback(OOM))) == [(False, ())]
    assert answers(member("a", traceback(ECC)), member("b", traceback(OOM))) == [(True, ("a0",))] * 2


def test_an_earlier_fault_does_not_explain_a_later_error():
    later = member("b", FINE, traceback(IMPORT))
    assert answers(member("a", traceback(ECC), FINE), later) == [(False, ("a0",))] * 2
    assert answers(member("a", traceback(ECC)), later) == [(False, ("a0",))] * 2


def test_a_fault_explains_a_member_that_has_been_restarted_less_often():
    assert answers(member("a", FINE, traceback(ECC)), member("b", traceback(OOM))) == [(True, ("a1",))] * 2


def test_failing_the_same_way_twice_is_no_repeat_when_other_members_nodes_broke():
    twice = member("b", *[traceback("ValueError: no data")] * 2)
    assert answers(twice) == [(False, ())]
    assert answers(member("a", *[traceback(ECC)] * 2), twice) == [(True, ("a0", "a1"))] * 2


def test_a_fault_on_most_of_a_large_gang_is_a_shared_cause():
    faulty = [member(name, traceback(ECC), size=4) for name in "abc"]
    assert answers(*faulty[:2]) == [(True, ("a0", "b0"))] * 2
    assert answers(*faulty, member("d", traceback(OOM), size=4)) == [(True, ())] * 4


def test_one_fault_counts_once_against_its_node():
    members = member("a", traceback(ECC)), member("b", FINE)
    faults = [list(faults_in(v, m.attempts, m.reports)) for m, v in zip(members, decide_gang(members), strict=True)]
    assert list(map(len, faults)) == [1, 0]


def test_a_gang_that_the_listed_nodes_can_no_longer_hold_is_stopped():
    members = member("a", traceback(ECC), needs=Needs(8)), member("b", FINE, needs=Needs(8))
    nodes = [Node("a0", 8), Node("b0", 8)]
    assert answers(*members, nodes=nodes) == [(False, ("a0",))] * 2
    assert answers(*members, nodes=[*nodes, Node("spare", 8)]) == [(True, ("a0",))] * 2


def test_a_schedulers_word_stands_over_the_listed_nodes():
    scheduled = {"scheduler": "slurm", "gang": None}
    assert answers(member("a", traceback(ECC), **scheduled), nodes=[Node("a0")]) == [(True, ("a0",))]
    (verdict,) = decide_gang([member("a", traceback(ECC), stop="no room", **scheduled)])
    assert (verdict.retry, verdict.reason) == (False, "no room")
