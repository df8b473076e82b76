"""A batch job in a container that lacks Slurm's commands. tests/integration/slurm has the rest."""

import pytest

from logwatch.schedulers.slurm.settings import Settings
from logwatch.wrapper.slurm.requeue import final_status
from logwatch.wrapper.slurm.srun import labels_tasks
from tests.support import ECC, OOM

TELL = "print(os.environ['LOGWATCH_ATTEMPT'])\n"


@pytest.fixture(autouse=True)
def in_a_batch_job(monkeypatch, tmp_path):
    job = {"SLURM_JOB_ID": "15", "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_CLUSTER_NAME": "c", "ENVIRONMENT": "BATCH"}
    for name, value in (job | {"PATH": str(tmp_path), "SLURMD_NODENAME": "n1"}).items():
        monkeypatch.setenv(name, value)
    for name in ("SLURM_STEP_ID", "SLURM_ARRAY_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_LABELIO"):
        monkeypatch.delenv(name, raising=False)


def test_it_retries_in_place_says_why_and_does_not_blame_the_batch_host(run):
    result = run(f"{TELL}os.environ['LOGWATCH_ATTEMPT'] == '1' or sys.exit({ECC!r})")
    assert (result.returncode, result.stdout) == (0, b"0\n1\n")
    assert result.stderr.startswith(b"logwatch: slurm/c/15 runs under exec\n")
    assert b"cannot be requeued (cannot run squeue" in result.stderr


def test_a_job_id_that_comes_back_is_a_new_trial(run):
    assert run(f"{TELL}sys.exit({OOM!r})").stdout == b"0\n"
    assert run(TELL, sabotage="import logwatch.wrapper.slurm.batch as b; b.CLOCK_SKEW = 0").stdout == b"0\n"


@pytest.mark.parametrize(("codes", "status"), [((), 42), ((1, 42), 2), (range(1, 256), -9)])
def test_a_stopped_job_exits_with_a_status_that_slurm_does_not_requeue(codes, status):
    assert final_status(42, Settings(version=(22, 5), requeue_exit=frozenset(codes))) == status


@pytest.mark.parametrize(
    ("line", "labelled"),
    [
        ("srun -l x", True),
        ("/bin/srun -ul x", True),
        ("srun --label x", True),
        ("srun x -lr 1", False),
        ("ls -l", False),
    ],
)
def test_labels_are_on_only_where_srun_is_told_so(line, labelled):
    assert labels_tasks(line.split()) == labelled
