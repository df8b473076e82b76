"""Excerpts of public reports, through the real `logwatch scan`, and the grading itself."""

from pathlib import Path

import pytest

from benchmarks.accuracy import Result, report_successful, run_cases
from tests.support import ECC

FIXTURES = Path(__file__).parent.parent / "fixtures"
MISSED = {
    "failure": [],
    "second": [],
    "third": [],
    # The trainer's hooks log after the error, and the excerpt ends before it is raised again.
    "fourth": ["detectron2-oom-then-hooks"],
    "fifth": [],
}


@pytest.mark.parametrize("name", MISSED)
def test_no_action_is_wrong_and_only_the_known_ones_are_missed(name):
    results = run_cases(FIXTURES / f"{name}-cases.jsonl")
    assert results
    assert {r.case["id"]: r.verdict["reason"] for r in results if r.grade == "wrong"} == {}
    assert [r.case["id"] for r in results if r.grade == "missed"] == MISSED[name]


@pytest.mark.parametrize(
    ("case", "retry", "excluded", "grade"),
    [
        ({"expect": "none"}, True, [], "right"),
        ({"expect": "none"}, False, [], "wrong"),
        ({"expect": "exclude_node"}, True, [], "missed"),
        ({"expect": "exclude_node"}, False, ["node01"], "wrong"),
        ({"expect": "exclude_node", "forbid": ["cancel_retries"]}, True, [], "tolerated"),
        ({"expect": "none", "forbid": ["exclude_node"]}, True, ["node01"], "wrong"),
    ],
)
def test_grading(case, retry, excluded, grade):
    assert Result(case, {"retry": retry, "exclude_nodes": excluded}).grade == grade


def test_an_alarm_among_successful_logs_fails_the_benchmark(tmp_path):
    (tmp_path / "clean.log").write_text("step 1 loss 2.5\n")
    assert report_successful(tmp_path)
    (tmp_path / "faulty.log").write_text(ECC)
    assert not report_successful(tmp_path)
