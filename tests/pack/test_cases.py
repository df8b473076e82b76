"""Excerpts of public reports, through the real `logwatch scan`, and the grading itself."""

from pathlib import Path

import pytest

from benchmarks.accuracy import Result, report_successful, run_cases
from tests.support import ECC

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize("name", ["failure-cases.jsonl", "second-cases.jsonl", "third-cases.jsonl"])
def test_no_action_is_wrong_or_missed(name):
    results = run_cases(FIXTURES / name)
    assert results
    assert {r.case["id"]: r.verdict["reason"] for r in results if r.grade in ("wrong", "missed")} == {}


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
