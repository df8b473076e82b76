"""Whole logs of real jobs, through `logwatch scan` and the built-in pack."""

import json
from functools import cache
from pathlib import Path

import pytest

from tests.support import json_lines, logwatch

FIXTURES = Path(__file__).parent.parent / "fixtures"
LABELS = json.loads((FIXTURES / "jobs" / "labels.json").read_text())
TORCHRUN = [json.loads(line) for line in (FIXTURES / "torchrun-cases.jsonl").read_text().splitlines()]


def actions(*args):
    taken = {}
    for verdict in json_lines(logwatch("scan", "--json", "--node", "node01", *args)):
        held = {"exclude_node": verdict["exclude_nodes"], "cancel_retries": not verdict["retry"]}
        taken[Path(verdict["trial"]).stem] = "+".join(action for action in held if held[action]) or "none"
    return taken


@cache
def job_actions(exit_code):
    logs = [FIXTURES / "jobs" / f"{name}.log" for name in LABELS if exit_code in (None, LABELS[name]["exit_code"])]
    return actions(*logs, *([] if exit_code is None else ["--exit-code", exit_code]))


@pytest.mark.parametrize("name", LABELS)
def test_a_job_gets_its_action_with_and_without_its_exit_code(name):
    label = LABELS[name]
    assert job_actions(None)[name] == job_actions(label["exit_code"])[name] == label["expect"], label["why"]


@pytest.mark.parametrize("flags", [(), ("--exit-code", 1)])
def test_every_torchrun_case_gets_its_action(tmp_path, flags):
    cases = [case for case in TORCHRUN if not (flags and case["kind"] == "success")]
    for case in cases:
        (tmp_path / f"{case['id']}.log").write_text(case["log"])
    assert actions(tmp_path, *flags) == {case["id"]: case["expect"] for case in cases}
