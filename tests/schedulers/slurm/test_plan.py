import pytest
from msgspec.structs import replace

from logwatch.model.finding import Finding
from logwatch.model.verdict import Verdict
from logwatch.schedulers.slurm.commands import update
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.plan import plan_for
from logwatch.schedulers.slurm.settings import Settings

OLD = Settings(version=(22, 5), requeue_exit=frozenset({42}), requeue_exit_hold=frozenset({43}))
JOB = Job(id="5_3", number=5, cluster="c", uid=1, state="FAILED", exit_code=1, completing=True)
ECC = Finding(policy="ECC", action="exclude_node", node="n1", file="f", line=1, text="")
RETRY = Verdict(trial="t", attempt=0, outcome="failed", final=True, retry=True, reason="why")
MOVE = replace(RETRY, exclude_nodes=("n1",), cause=ECC, findings=(ECC,))
STOP = replace(MOVE, retry=False)


def steps(verdict, settings=OLD, **job):
    plan = plan_for(replace(JOB, **job), verdict, settings)
    return plan and [command[1] for command in plan.commands]


@pytest.mark.parametrize(
    ("verdict", "job", "expected"),
    [
        (MOVE, {}, ["requeue", "update"]),
        (MOVE, {"exit_code": 42}, ["requeue", "update"]),
        (MOVE, {"exit_code": 43}, ["requeuehold", "update"]),
        (MOVE, {"state": "PENDING"}, ["update"]),
        (MOVE, {"state": "PENDING", "excluded": ("n1",)}, None),
        (MOVE, {"requeue": False}, None),
        (MOVE, {"priority": 0}, None),
        *((MOVE, {"state": state, "exit_code": 42}, None) for state in ("CANCELLED", "TIMEOUT", "COMPLETED")),
        (RETRY, {}, None),
        (RETRY, {"exit_code": 42}, None),
        (STOP, {}, None),
        (STOP, {"exit_code": 42}, ["requeue", "update", "--state=PENDING"]),
        (STOP, {"exit_code": 43}, ["requeuehold", "update"]),
        (STOP, {"state": "PENDING", "priority": 0}, ["update"]),
    ],
)
def test_a_plan_changes_only_what_slurm_would_retry_or_a_node_fault_ended(verdict, job, expected):
    assert steps(verdict, **job) == expected


def test_requeue_exit_ignores_no_requeue_only_on_the_older_slurm():
    job = replace(JOB, exit_code=42, requeue=False)
    assert plan_for(job, STOP, OLD).once_requeued
    assert plan_for(job, STOP, replace(OLD, version=(24, 11))) is None


def test_a_fault_that_excludes_nothing_earns_one_requeue():
    first, second = replace(ECC, node=None), replace(ECC, node=None, attempt=1)
    assert steps(replace(RETRY, cause=first, findings=(first,))) == ["requeue", "update"]
    assert steps(replace(RETRY, attempt=1, cause=second, findings=(first, second))) is None


def test_an_earlier_attempts_fault_does_not_requeue_a_later_failure():
    assert steps(replace(MOVE, attempt=1, cause=None), excluded=("n1",)) is None


def test_an_update_keeps_what_the_user_and_the_site_wrote_and_stays_one_short_line():
    job = replace(JOB, excluded=("n2",), admin_comment="billing=7 logwatch: before")
    *head, comment = update(job, ["n1"], 'a\n"b"|' + "é" * 2000)
    assert head == ["scontrol", "update", "JobId=5_3", "ExcNodeList=n[1-2]"]
    assert comment.startswith("AdminComment=billing=7 logwatch: a\\n'b'/é")
    assert len(comment.encode()) < 1024
