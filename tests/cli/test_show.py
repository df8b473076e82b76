from logwatch.cli.show import describe
from logwatch.model.finding import Finding
from logwatch.model.verdict import Verdict


def finding(**fields):
    return Finding(**{"policy": "ECC Error", "file": "/runs/a.log", "line": 812, "text": "ECC error"} | fields)


def verdict(**fields):
    return Verdict(
        **{"trial": "t7", "attempt": 0, "outcome": "failed", "final": True, "retry": True} | fields, reason="why"
    )


def test_the_answer_comes_first_then_evidence_and_hint():
    fault = finding(node="gpu-3", rank=3, count=4, hint="Reset\nthe GPU.")
    shown = verdict(
        exclude_nodes=("gpu-3",), exclusions=(fault,), cause=fault, findings=(finding(policy="Other"), fault)
    )
    assert describe(shown) == [
        "t7: retry, and exclude gpu-3 (failed)",
        "  why",
        "  ECC Error (gpu-3, rank 3, 4 times) at /runs/a.log:812",
        "    | ECC error",
        "    hint: Reset the GPU.",
        "  also seen: Other at /runs/a.log:812",
        "    | ECC error",
    ]


def test_a_verdict_that_may_still_change_says_so():
    assert describe(verdict(retry=False, final=False, outcome="running", attempt=2))[0] == (
        "t7: stop (attempt 2, running, provisional)"
    )


def test_many_findings_are_cut_short():
    lines = describe(verdict(findings=tuple(finding(node=f"n{node}") for node in range(100))))
    assert lines[-1] == "  and 95 more, which --json lists"


def test_users_text_cannot_move_the_cursor_or_forge_a_line():
    hostile = "a\x1b[2J\nb\r"
    lines = describe(verdict(trial=hostile, findings=(finding(text=hostile, file=hostile),), guards=(hostile,)))
    assert all(line.isprintable() for line in lines)
