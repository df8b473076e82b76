import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.decisions.decide import decide
from logwatch.model.report import Release
from logwatch.model.trial import Attempt, Limits
from logwatch.policy.policy import Policy
from tests.decisions.logs import ECC, OOM, RESET, TRIAL, on_nodes, report, steps, summary, traceback, verdict

SEEN = (Policy(name="Bad", pattern="bad config", action="cancel_retries"), Policy(pattern="ECC", action="exclude_node"))
ODD = traceback("KeyError: 'label'")
PREEMPTED = "slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO PREEMPTION ***\n"
SIGTERM = traceback("torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15")


def decided(reports, attempts=None, releases=()):
    return decide(reports, [Attempt(TRIAL)] if attempts is None else attempts, releases, Limits())


@pytest.mark.parametrize("outcome", ["running", "succeeded", "failed", "preempted", "killed", "unknown"])
def test_nothing_in_the_logs_forbids_nothing(outcome):
    result = decided([], [Attempt(TRIAL, 0, outcome)])
    assert (result.trial, result.outcome, result.retry, result.final) == ("t", outcome, True, outcome != "running")


@pytest.mark.parametrize(
    ("outcome", "retry"), [("running", False), ("failed", False), ("succeeded", True), ("preempted", True)]
)
def test_a_seen_cancellation_lasts_but_spares_success_and_preemption(outcome, retry):
    result = verdict("bad config\n" + steps(1, 9), steps(1, 20), outcome=outcome, policies=SEEN)
    assert (result.retry, result.cancellation is None) == (retry, retry)


def test_a_node_fault_does_not_override_a_seen_cancellation():
    result = verdict(f"{ECC}\nbad config\n", exit_code=1, policies=SEEN)
    assert (result.retry, result.exclude_nodes) == (False, ("here",))


def test_count_needs_its_matches_in_one_attempt():
    policies = (Policy(pattern="nan", action="cancel_retries", count=3),)
    assert not verdict(on_nodes(n1="nan\nnan", n2="nan"), policies=policies).retry
    result = verdict("nan\nnan\n", "nan\nnan\n", policies=policies)
    assert result.retry
    assert result.guards[-1] == "nan has 2 of the 3 matches that it needs"


def test_count_excludes_only_a_node_that_reaches_it():
    policies = (Policy(pattern="link down", action="exclude_node", count=2),)
    assert verdict(on_nodes(n1="link down\nlink down", n2="link down"), policies=policies).exclude_nodes == ("n1",)


def test_terminate_is_for_the_running_attempt_that_matched():
    policies = (Policy(pattern="stuck", terminate=True),)
    assert verdict("stuck\n", outcome="running", policies=policies).terminate
    assert not verdict("stuck\n", outcome="failed", policies=policies).terminate
    assert not verdict("stuck\n", "fine\n", outcome="running", policies=policies).terminate


def test_a_storm_is_one_finding_with_a_count():
    [finding] = verdict("".join(f"[rank{number % 8}]: {ECC}\n" for number in range(800))).findings
    assert (finding.count, finding.rank, finding.line, finding.last_line) == (800, 0, 1, 800)


@pytest.mark.parametrize(
    ("first", "second", "retry"),
    [
        (steps(1, 9) + ODD, steps(1, 9) + ODD, False),
        (steps(1, 9) + ODD, steps(1, 10) + ODD, True),
        ("Epoch 1, step 90\n" + ODD, "Epoch 2, step 10\n" + ODD, True),
        ("Epoch: [1][ 20/500]\n" + ODD, "Epoch: [1][ 40/500]\n" + ODD, True),
        ("\r9%|#| 9/99 [00:19<50:33]\n" + ODD, "\r19%|#| 19/99 [00:19<50:33]\n" + ODD, True),
        (traceback("OSError: pid 812 at 0x7f01", 1), traceback("OSError: pid 4077 at 0x7fe2", 3), False),
        (ODD, traceback("KeyError: 'image'"), True),
        ("it broke\n", "it broke\n", False),
        ("it broke\n", "something else\n", True),
        (summary(0, -11), summary(1, -11), False),
        (summary(0, -9), summary(0, -9), True),
        (traceback(RESET), traceback(RESET), True),
        (traceback("TimeoutError: slow"), traceback("TimeoutError: slow"), True),
        ("collective operation timeout\n", "collective operation timeout\n", True),
        (PREEMPTED, PREEMPTED, True),
        (traceback(ECC), traceback(ECC), True),
    ],
)
def test_an_unexplained_failure_gets_one_retry(first, second, retry):
    assert verdict(first, exit_code=1).retry
    result = verdict(first, second, exit_code=1)
    assert (result.retry, "same way twice" in result.reason) == (retry, not retry)


def test_a_preemption_between_two_failures_does_not_hide_the_repeat():
    assert not verdict(ODD, PREEMPTED, ODD, exit_code=1).retry


def test_max_restarts_counts_failures_and_no_preemption():
    failed, limits = traceback(RESET), Limits(max_restarts=2)
    assert verdict(failed, PREEMPTED, PREEMPTED, failed, exit_code=1, limits=limits).retry
    assert "max_restarts (2)" in verdict(failed, PREEMPTED, failed, failed, exit_code=1, limits=limits).reason
    assert verdict(*[failed] * 9, exit_code=1, limits=Limits(max_restarts=None)).retry
    assert verdict(*[failed] * 9, outcome="running", limits=limits).retry


def test_a_bare_sigterm_is_free_only_while_training_advances():
    limits = Limits(max_restarts=1)
    assert verdict(*(steps(1, last) + SIGTERM for last in range(1, 6)), exit_code=1, limits=limits).retry
    assert not verdict(*[steps(1, 5) + SIGTERM] * 3, exit_code=1, limits=limits).retry


def test_a_report_without_a_record_is_an_attempt_that_has_ended():
    result = decided([report(traceback(OOM), attempt=2)], [Attempt(TRIAL, 1)])
    assert (result.attempt, result.outcome, result.final, result.retry) == (2, "failed", True, False)


def test_the_newest_report_of_a_reader_wins():
    assert decided([report(traceback(OOM) + steps(1, 9), sequence=2), report(traceback(OOM), sequence=1)]).retry


def test_a_file_that_two_readers_follow_counts_once():
    result = decided([report(on_nodes(n1=ECC), reader="a"), report(on_nodes(n1=f"{ECC}\n{ECC}"), reader="b")])
    assert [finding.count for finding in result.findings] == [2]


def test_readers_of_a_shared_file_do_not_each_exclude_themselves():
    result = decided([report(ECC, reader=node, node=node) for node in ("n1", "n2")])
    assert (result.exclude_nodes, result.findings[0].count) == ((), 1)


@given(st.data())
def test_order_and_repeated_delivery_change_nothing(data):
    reports = data.draw(st.permutations(MANY)) + data.draw(st.lists(st.sampled_from(MANY)))
    assert decided(reports) == decided(MANY)


MANY = [
    report(on_nodes(n1=ECC), reader="a", sequence=1),
    report(on_nodes(n1=f"{ECC}\n{ECC}", n2=ECC), reader="a", sequence=2),
    report(on_nodes(n2=ECC), reader="b"),
    report(on_nodes(n3=traceback(OOM)), attempt=1, reader="a"),
    report(on_nodes(n4=traceback(OOM)), attempt=1, reader="b"),
]


@pytest.mark.parametrize("line", [ECC + "\n", traceback(OOM)])
def test_only_new_lines_undo_a_release(line):
    def holds(log, reader="r"):
        result = decided([report(log, reader=reader)], releases=[Release(at=0, by="op", reports=(report(line),))])
        return bool(result.exclude_nodes) or not result.retry

    assert not holds(line)
    assert not holds(line + "wandb: synced\n")
    assert not holds(line, reader="another")
    assert holds(line + steps(1, 2) + line)


def test_released_attempts_count_against_no_limit():
    reports = [report(ODD, number) for number in range(9)]
    attempts = [Attempt(TRIAL, number, "failed", 1) for number in range(9)]
    releases = [Release(at=0, by="op", reports=tuple(reports[:7]), ended_attempts=tuple(range(7)))]
    assert [decided(reports[:end], attempts[:end], releases).retry for end in (7, 8, 9)] == [True, True, False]
