"""The daemon and the hook on a real Slurm. A requeue takes 6 s, so the jobs of all these tests run side by side."""

import pytest

from tests.integration.slurm.cluster import OWNER, SLURM_USER
from tests.integration.slurm.operating import HOOK_CONF, TYPO, Operator, doomed, faulty, first_time, says
from tests.support import ECC, eventually, json_lines

SLURM_CONF = HOOK_CONF
GATE = "until [ -e go ]; do sleep 0.2; done\n"
SECRET = "root-only " + ECC
POLICIES = """
log_policies:
  - {name: Hung, pattern: watchdog says hung, action: exclude_node, terminate: true}
  - {name: Bad shard, pattern: corrupt shard, action: cancel_retries}
"""


FORGED = "x\n7 UserId=root(0)\n   StdOut=/etc/shadow\n|%j|"
ON_N2 = f"[ $SLURMD_NODENAME = n2 ] && {says(ECC)}"
SPREAD = ("-N2", "-n4", "--ntasks-per-node=2")
JOBS = {
    "fault": (faulty(),),
    "control": (faulty(), "--comment=team=a logwatch=off"),
    "control requeued": (
        f'{faulty(":")}; [ $SLURMD_NODENAME = n1 -a -n "$SLURM_RESTART_COUNT" ] || exit 42',
        "--comment=logwatch=off",
    ),
    "not enforced": (f"{says(ECC)}; exit 1", "-p", "other", "-x", "n1"),
    "own excludes": (faulty(), "-x", "n2", "--comment=mine"),
    "requeue exit": (faulty("exit 42"),),
    "self requeue": (faulty("scontrol requeue $SLURM_JOB_ID; sleep 60"),),
    "no requeue": (faulty(), "--no-requeue"),
    "no requeue doomed": (doomed(42), "--no-requeue"),
    "doomed": (doomed(42),),
    "doomed self requeue": ("srun sh step-typo || scontrol requeue $SLURM_JOB_ID; sleep 60",),
    "plain failure": (doomed(1),),
    "survived": (says(ECC),),
    "cancelled": (f"trap 'exit 1' TERM; {says(ECC)}; scancel $SLURM_JOB_ID; sleep 60 & wait",),
    "special exit": (faulty("exit 43"),),
    "held": (faulty("scontrol hold $SLURM_JOB_ID; exit 42"),),
    "pinned": (faulty("exit 42"), "-w", "n1"),
    "only node": (faulty(), "-C", "fast"),
    "array": (f"[ $SLURM_ARRAY_TASK_ID = 3 ] || exit 0\n{faulty()}", "--array=1-3"),
    "array in one file": (f"{faulty()}", "--array=1-2", "-o", "all.out"),
    "appends": (f"{faulty('exit 42')}; {says(TYPO)}; exit 42", "--open-mode=append"),
    "same again": (f"[ 0$SLURM_RESTART_COUNT = 02 ] || {{ {says(ECC)}; exit 1; }}",),
    "error file": (f"({faulty()}) >&2", "-J", "run", "-o", "/dev/null", "-e", "%x-%u-%N-%5j.err"),
    "checkpoints": ('echo "RuntimeError: saved"; [ "$SLURM_RESTART_COUNT" = 3 ] || exit 42',),
    "checkpoints itself": (first_time("echo corrupt shard; echo saved; scontrol requeue $SLURM_JOB_ID; sleep 60"),),
    "block": (first_time("srun -l sh step-lives; exit 1"), *SPREAD),
    "cyclic": (first_time("srun -l -m cyclic sh step-lives; exit 1"), *SPREAD),
    "subset": (first_time("srun -l -N1 -n1 -r1 sh step-dies"), *SPREAD),
    "no label": (first_time("srun sh step-lives; exit 1"), *SPREAD),
    "terminate": ("[ $SLURMD_NODENAME = n1 ] || exit 0; echo watchdog says hung; sleep 600",),
    "exec": (f'echo "logwatch: slurm/t/$SLURM_JOB_ID runs under exec"; {faulty()}',),
    "forged name": (faulty(), "-J", FORGED, f"--comment={FORGED}"),
    "symlink": ("rm link.out; ln -s ../secret link.out; exit 1", "-o", "link.out"),
    "fifo": ("rm fifo.out; mkfifo fifo.out; exit 1", "-o", "fifo.out"),
    "device": ("rm zero.out; ln -s /dev/zero zero.out; exit 1", "-o", "zero.out"),
    "another's log": ("exit 1", "-o", "../public"),
}


@pytest.fixture(scope="module")
def daemon(slurm):
    slurm.install_hook(patient=True)
    (slurm.folder / "policies.yaml").write_text(POLICIES)
    with Operator(slurm, policies=["policies.yaml"], slurm={"enforce": ["p"], "poll": 1}) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def ids(slurm, daemon):
    (slurm.folder / "public").write_text(SECRET)
    (slurm.folder / "secret").write_text(SECRET)
    (slurm.folder / "secret").chmod(0o600)
    (slurm.out / "step-typo").write_text(doomed(1))
    (slurm.out / "step-dies").write_text(f"{ON_N2}; exit 1")
    (slurm.out / "step-lives").write_text(f"{ON_N2}; sleep 8")
    with slurm.together():
        ids = {name: slurm.submit(GATE + script, *options) for name, (script, *options) in JOBS.items()}
    # Slurm passes over a node on which a job is ending, so none may end before all have started.
    eventually(lambda: set(slurm.run("squeue", "-h", "-o", "%T").split()) == {"RUNNING"}, 120)
    (slurm.out / "go").touch()
    return ids


@pytest.mark.parametrize("name", ["fault", "requeue exit", "self requeue", "error file", "terminate", "forged name"])
def test_a_job_comes_back_on_another_node(slurm, daemon, ids, name):
    job = slurm.wait(ids[name], "COMPLETED")
    assert (job.restarts, job.excluded) == (1, ("n1",))
    assert job.admin_comment.startswith("logwatch: ")
    assert daemon.enforcement(job.id).endswith("n1: done")
    explained = daemon.ended(job.id, 1)
    assert (explained["outcome"], explained["owner"]) == ("succeeded", str(OWNER.pw_uid))


def test_a_job_that_opts_out_fails_or_returns_to_the_broken_node(slurm, daemon, ids):
    assert slurm.wait(ids["control"], "FAILED").restarts == 0
    job = slurm.wait(ids["control requeued"], "COMPLETED")
    assert (job.nodes, job.excluded, job.admin_comment) == (("n1",), (), "")
    assert daemon.explain(job.id) is None


@pytest.mark.parametrize(
    ("name", "why"),
    [("not enforced", "partition other is not under slurm.enforce"), ("exec", "the job is left to logwatch exec")],
)
def test_what_is_not_applied_is_recorded(slurm, daemon, ids, name, why):
    job = slurm.wait(ids[name], "FAILED")
    assert (job.restarts, job.admin_comment) == (0, "")
    assert daemon.enforcement(job.id) == (note := f"would requeue it without {job.batch_host}, but {why}")
    assert f"slurm: {note}" in daemon.command("explain", f"t/{job.id}").stdout


def test_the_users_exclude_list_and_comment_are_kept(slurm, ids):
    job = slurm.wait(ids["own excludes"], "COMPLETED")
    assert (job.nodes, job.excluded, job.comment) == (("n3",), ("n1", "n2"), "mine")


@pytest.mark.parametrize("name", ["doomed", "doomed self requeue"])
def test_a_doomed_job_does_not_come_back(slurm, daemon, ids, name):
    job = slurm.wait(ids[name], "CANCELLED", restarts=1)
    assert job.admin_comment.startswith("logwatch: stop: ")
    assert daemon.enforcement(job.id) == "cancel its requeue: done"
    explained = daemon.explain(job.id)
    assert (explained["retry"], len(explained["attempts"])) == (False, 1)


def test_a_doomed_job_stops_though_requeue_exit_may_ignore_no_requeue(slurm, ids):
    state, restarts = ("CANCELLED", 1) if slurm.version == "22.05" else ("FAILED", 0)
    assert slurm.wait(ids["no requeue doomed"], state).restarts == restarts


@pytest.mark.parametrize(
    ("name", "state", "outcome"),
    [
        ("no requeue", "FAILED", "failed"),
        ("plain failure", "FAILED", "failed"),
        ("survived", "COMPLETED", "succeeded"),
        ("cancelled", "CANCELLED", "killed"),
    ],
)
def test_a_job_that_is_over_stays_over(slurm, daemon, ids, name, state, outcome):
    explained = daemon.ended(ids[name])
    assert explained["outcome"] == outcome
    assert explained["findings"]
    assert slurm.wait(ids[name], state).restarts == 0


@pytest.mark.parametrize(("name", "state"), [("special exit", "SPECIAL_EXIT"), ("held", "PENDING")])
def test_a_hold_stays_and_the_released_job_moves(slurm, ids, name, state):
    job = slurm.wait(ids[name], state, restarts=1)
    assert (job.priority, job.excluded) == (0, ("n1",))
    slurm.run("scontrol", "release", job.id)


def test_a_job_that_could_not_be_placed_is_stopped(slurm, daemon, ids):
    job = slurm.wait(ids["pinned"], "CANCELLED", restarts=1)
    assert "cannot be placed" in job.admin_comment
    assert job.excluded == ()
    assert slurm.wait(ids["only node"], "FAILED").restarts == 0
    explained = daemon.ended(ids["only node"])
    assert (explained["retry"], explained["reason"][:16]) == (False, "cannot be placed")


def test_only_the_failed_task_of_an_array_moves(slurm, daemon, ids):
    tasks = [slurm.wait(f"{ids['array']}_{task}", "COMPLETED") for task in (1, 2, 3)]
    assert [(job.restarts, job.excluded) for job in tasks] == [(0, ()), (0, ()), (1, ("n1",))]
    assert daemon.ended(tasks[2].id)["attempts"][0]["experiment"] == f"slurm/t/{ids['array']}"


def test_a_file_that_several_jobs_write_to_blames_none_of_them(slurm, daemon, ids):
    job = slurm.wait(f"{ids['array in one file']}_1", "FAILED")
    assert "not read" in daemon.enforcement(job.id)
    assert (job.restarts, daemon.explain(job.id)["findings"]) == (0, [])


def test_appended_lines_belong_to_the_attempt_that_wrote_them(slurm, daemon, ids):
    job = slurm.wait(ids["appends"], "CANCELLED", restarts=2)
    found = [(one["attempt"], one["node"], one["line"]) for one in daemon.explain(job.id)["findings"]]
    assert (found, job.excluded) == ([(0, "n1", 2), (1, job.batch_host, 5)], ("n1",))


def test_a_truncated_file_that_gets_the_same_lines_is_read_again(slurm, ids):
    job = slurm.wait(ids["same again"], "COMPLETED")
    assert (job.restarts, len(job.excluded)) == (2, 2)


@pytest.mark.parametrize(("name", "restarts"), [("checkpoints", 3), ("checkpoints itself", 1)])
def test_a_job_that_saves_and_goes_on_is_never_stopped(slurm, ids, name, restarts):
    job = slurm.wait(ids[name], "COMPLETED")
    assert (job.restarts, job.admin_comment) == (restarts, "")


@pytest.mark.parametrize("name", ["block", "cyclic", "subset"])
def test_a_label_tells_the_node(slurm, ids, name):
    job = slurm.wait(ids[name], "COMPLETED")
    assert (job.excluded, job.nodes) == (("n2",), ("n1", "n3"))


def test_a_fault_on_no_known_node_is_retried_once_and_excludes_nothing(slurm, ids):
    job = slurm.wait(ids["no label"], "COMPLETED")
    assert (job.restarts, job.excluded) == (1, ())


@pytest.mark.parametrize("name", ["symlink", "fifo", "device", "another's log"])
def test_an_output_path_reveals_nothing_and_blocks_nothing(slurm, daemon, ids, name):
    assert daemon.ended(ids[name])["findings"] == []
    assert slurm.wait(ids[name], "FAILED").restarts == 0
    assert "root-only" not in daemon.log
    assert daemon.get("/healthz")[0] == 200


def test_a_job_name_stays_text(slurm, ids):
    job = slurm.job(ids["forged name"])
    assert (job.name, job.comment, job.uid) == (FORGED, FORGED, OWNER.pw_uid)


def test_released_jobs_keep_off_the_node(slurm, ids):
    assert [slurm.wait(ids[name], "COMPLETED").restarts for name in ("special exit", "held")] == [1, 1]


def test_only_slurms_own_user_may_speak_for_the_hook(slurm, daemon):
    assert "403" in slurm.run(slurm.hook, "--check", user=OWNER)
    assert slurm.run(slurm.hook, "--check", user=SLURM_USER) == "ok\n"


def test_doctor_passes_a_good_set_up_and_names_what_is_wrong_with_a_bad_one(slurm, daemon):
    def doctor(config):
        result = daemon.command("doctor", "-c", config, "--json")
        return result.returncode, {one["check"]: one["detail"] for one in json_lines(result) if one["status"] != "ok"}

    slurm.cancel_all()
    id = slurm.submit("echo up; sleep 600")
    eventually((slurm.out / f"slurm-{id}.out").exists)
    assert doctor(daemon.config) == (0, {})
    (bad := slurm.folder / "bad.yaml").write_text("slurm: {enforce: [a100]}")
    daemon.state.chmod(0o700)
    code, problems = doctor(bad)
    daemon.state.chmod(0o711)
    assert code == 1
    assert "no partition is called a100" in problems["slurm.enforce"]
    assert "Permission denied" in problems["hook"]


def test_fifty_jobs_that_exit_as_they_print_their_fault_all_move(slurm, daemon):
    script = first_time(f"echo $SLURMD_NODENAME > first-$SLURM_ARRAY_TASK_ID; {says(ECC)}; exit 42")
    array = slurm.submit(script, "--array=1-50")
    for task in range(1, 51):
        job, first = slurm.wait(f"{array}_{task}", "COMPLETED"), (slurm.out / f"first-{task}").read_text().strip()
        assert (job.restarts, job.excluded) == (1, (first,))
        assert job.nodes != (first,)
