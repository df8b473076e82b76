import pytest
from msgspec.structs import replace

from logwatch.model.needs import Node
from logwatch.placement import why_unplaceable
from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.jobs import Job, exit_code_of, expand
from logwatch.schedulers.slurm.marks import opts_out
from logwatch.schedulers.slurm.needs import needs_of
from logwatch.schedulers.slurm.nodes import GPUS
from logwatch.schedulers.slurm.paths import output_paths
from logwatch.schedulers.slurm.settings import settings_of
from logwatch.schedulers.slurm.steps import agreed, layout_of

JOB = Job(id="7", number=7, cluster="c", uid=1000, user="u", name="a%jb", state="RUNNING", folder="/w", batch_host="n1")
TASK = replace(JOB, id="5_13", array=5, task=13)


@pytest.mark.parametrize(
    ("job", "stdout", "stderr", "paths"),
    [
        (JOB, "", "", ["/w/slurm-7.out"]),
        (TASK, "/w/slurm-7.out", "/w/slurm-7.out", ["/w/slurm-5_13.out"]),
        (TASK, "/w/%x-%A_%4a.%b", "/e/%u/%N.%J.%s", ["/w/a%jb-5_0013.3", "/e/u/n1.7.batch"]),
        (JOB, "/w/%A_%a%%j%q%99t", "", ["/w/7_4294967294%j%q0000000000"]),
        (JOB, r"/w/x\\%j\y", "", [r"/w/x\%jy"]),
        (JOB, "/dev/null", "/w/./logs//*[{e}", ["/w/logs/*[{e}"]),
    ],
)
def test_output_patterns_expand_as_in_slurm(job, stdout, stderr, paths):
    assert list(output_paths(replace(job, stdout=stdout, stderr=stderr))) == paths


def test_an_array_task_is_a_trial_of_its_arrays_experiment():
    assert (TASK.trial.id, TASK.trial.owner, TASK.experiment) == ("slurm/c/5_13", "1000", "slurm/c/5")


def test_host_lists_keep_their_order_and_padding():
    assert expand("z1,gpu-[09-10] a") == ("z1", "gpu-09", "gpu-10", "a")


def test_a_wait_status_gives_an_exit_code_or_a_signal():
    assert [exit_code_of(status) for status in (0, 768, 9, 139)] == [0, 3, -9, -11]


@pytest.mark.parametrize(
    ("comment", "out"), [("logwatch=off", True), ("a,logwatch=off b", True), ("logwatch=office", False)]
)
def test_opting_out_takes_a_whole_word(comment, out):
    assert opts_out(replace(JOB, comment=comment)) == out


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("gpu:8(S:0-1)", [("", "8")]),
        ("gpu:a100:4(S:0),gpu:1g.5gb:7,shard:9", [("a100", "4"), ("1g.5gb", "7")]),
        ("gres:gpu", [("", "")]),
        ("gres/gpu:2080ti", [("2080ti", "")]),
        ("cpu=4,gres/gpu=2,gres/gpu:v100=2,gres/gpumem=9", [("", "2"), ("v100", "2")]),
    ],
)
def test_gpus_are_read_in_each_spelling(text, found):
    assert GPUS.findall(text) == found


@pytest.mark.parametrize(
    ("asks", "placeable"),
    [
        ({}, True),
        ({"features": "ib&big"}, False),
        ({"features": "[big|ib]"}, True),
        ({"features": "(big|ib)&new"}, False),
        ({"features": "big*1"}, True),
        ({"tres_per_node": "gres:gpu:4"}, True),
        ({"tres_per_node": "gres/gpu:8"}, False),
        ({"tres_per_job": "gres/gpu:h100:1"}, False),
        ({"excluded": ("n2",)}, False),
        ({"nodes": ("n1", "n2")}, False),
    ],
)
def test_what_a_job_asks_for_decides_whether_it_fits_elsewhere(asks, placeable):
    nodes = [Node("n1", 8, dict.fromkeys(["ib", "big", "new", "gpu:h100"], "")), Node("n2", 4, {"ib": ""})]
    assert (why_unplaceable(needs_of(replace(JOB, **asks)), ["n1"], nodes) is None) == placeable


def test_a_task_that_two_steps_put_on_different_nodes_is_unknown():
    layout = layout_of("Job step layout:\n\tNode 0 (n1), 3 task(s): 0 2 3 \n\tNode 1 (n2), 1 task(s): 1 \n")
    assert layout == ("n1", "n2", "n1", "n1")
    assert agreed([layout, ("n1", "n1")]) == ("n1", "", "n1", "n1")


def test_settings_hold_ranges_of_exit_codes_and_every_epilog():
    settings = settings_of(
        "EpilogSlurmctld[0]  = /a\nEpilogSlurmctld[1]  = /b\nRequeueExit = 1-3,9\nRequeueExitHold = (null)\n"
        "SlurmUser = slurm(450)\nSLURM_VERSION = 24.11.5\n"
    )
    assert (settings.epilogs, settings.requeue_exit, settings.requeue_exit_hold) == (("/a", "/b"), {1, 2, 3, 9}, set())
    assert (settings.version, settings.slurm_uid, settings.requeue_delay) == ((24, 11), 450, 121)


def test_a_users_own_filters_do_not_reach_slurms_commands(monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "other")
    assert "SQUEUE_USERS" not in run(["env"])


def test_a_missing_command_is_one_clear_error():
    with pytest.raises(SlurmError, match="cannot run no-such-squeue: No such file"):
        run(["no-such-squeue"])
