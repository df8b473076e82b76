"""`logwatch exec` in the jobs of a user with no rights. The jobs that need no one's help all run at once."""

import json
import shlex

import pytest

from tests.integration.slurm.cluster import OWNER, REQUEUE_EXIT, REQUEUE_EXIT_HOLD
from tests.support import ECC, OOM, eventually

NOTE = '[ "${SLURM_PROCID:-0}" = 0 ] && echo $SLURM_JOB_NODELIST >>runs-$SLURM_JOB_ID'
SAY_ECC, SAY_OOM = (f"echo {shlex.quote(error.strip())} >&2" for error in (ECC, OOM))
FIRST = '[ "${SLURM_RESTART_COUNT:-0}" = 0 ]'
ONE_RETRY = "--max-restarts 1"
GATE = "until [ -e go ]; do sleep 1; done; "
MAX_ROUNDS = 5
REQUEUE = "scontrol requeue Incomplete $SLURM_JOB_ID"
RACES = 50
# On a busy machine, exec may need this long to finish after a requeue.
SLURM_CONF = "KillWait=60"


def bash(body):
    return f"bash -c {shlex.quote(f'{NOTE}; {body}')}"


def wrapped(body, srun="srun", flags=""):
    return f"exec logwatch exec {flags} -- {srun} {bash(body)}"


def broken(node, peers="true"):
    """A task body with a bad GPU on `node`. In the first attempt, the other nodes' tasks run `peers`."""
    return f'if [ "$SLURMD_NODENAME" = {node} ]; then {SAY_ECC}; exit 1; elif {FIRST}; then {peers}; fi'


def shimmed(program, body, script=None):
    """A job in which `program` runs `body`. There `real` is the real one, and `die` kills exec, once."""
    shim = (
        f'#!/bin/bash\nargs=("$@")\nreal() {{ PATH=${{PATH#*:}} {program} "${{args[@]}}"; }}\n'
        "die() { if [ -e runs-$SLURM_JOB_ID ] && mkdir killed-$SLURM_JOB_ID 2>&-; then kill -9 $PPID; exit; fi; }\n"
        + body
    )
    setup = f"D=$PWD/shim-$SLURM_JOB_ID; mkdir -p $D; echo {shlex.quote(shim)} >$D/{program}; chmod +x $D/*"
    return f"{setup}; PATH=$D:$PATH; {script or wrapped(broken('n1'))}"


def labelled(options):
    """Task 2 tells of a fault and exits with 0. Task 0 fails once the layout is known, and srun names only that one."""
    wait = "until [ -e asked-$SLURM_JOB_ID ] || [ $SECONDS -gt 120 ]; do sleep 0.5; done"
    body = f"case $SLURM_PROCID in 0) {wait}; exit 1;; 2) {SAY_ECC}; {wait};; esac"
    return shimmed("sattach", "real; touch asked-$SLURM_JOB_ID", wrapped(body, f"srun -K0 -m cyclic {options}"))


CHILD = shlex.quote(GATE + wrapped(broken("n1")))
OTHER_STEP = "srun --overlap sleep 600 & "
JOBS = {
    "ecc": (wrapped(broken("n1")), "-J", "a\nJobId=1 Requeue=0"),
    "append": (wrapped(broken("n1")), "--open-mode=append", "--exclude=n2"),
    "control": (f"srun {bash(broken('n1'))} || {{ {FIRST} && exit {REQUEUE_EXIT}; exit 1; }}",),
    "doomed": (wrapped(f"{SAY_OOM}; exit 1"),),
    "doomed with a requeue code": (wrapped(f"{SAY_OOM}; exit {REQUEUE_EXIT}"),),
    "doomed with a hold code": (wrapped(f"{SAY_OOM}; exit {REQUEUE_EXIT_HOLD}"),),
    "repeats": (wrapped("echo 'KeyError: 7'; exit 1"),),
    "limit": (wrapped("kill -9 $$", flags=ONE_RETRY),),
    "limit, no state": (wrapped("kill -9 $$", flags="--max-restarts 1 --state /dev/null/state"),),
    "limit, two calls": (f"logwatch exec -- true; {wrapped('kill -9 $$', flags=ONE_RETRY)}",),
    "unlabelled": (wrapped(broken("n2", peers="sleep 600")), "-N2"),
    "nccl": (wrapped(f"if {FIRST}; then echo n2:71:98 [0] x.cc:1 NCCL WARN {ECC.strip()}; exit 1; fi", ""), "-N2"),
    "cyclic": (labelled("--label"), "-N3", "--ntasks-per-node=2"),
    "subset": (OTHER_STEP + labelled("-l --overlap -N2 -n4 -w n2,n3"), "-N3", "--ntasks-per-node=2"),
    "no node": (wrapped(f"if {FIRST}; then {SAY_ECC}; exit 1; fi", ""), "-N2"),
    "required": (wrapped(broken("n1")), "-w", "n1"),
    "feature": (wrapped(broken("n1")), "-C", "fast"),
    "last node": (wrapped(broken("n1")), "--exclude=n[2-3]"),
    "array": (wrapped(f"[ $SLURM_ARRAY_TASK_ID = 0 ] && exit; {broken('n1')}"), "--array=0-2"),
    "not the shell": (wrapped(broken("n1")).removeprefix("exec ") + "; s=$?; echo $s >>after-$SLURM_JOB_ID; exit $s",),
    "self": (wrapped(f"{FIRST} || exit 0; {SAY_ECC}; {REQUEUE}; exit 1", ""),),
    "checkpoints": (wrapped(f"[ 0$SLURM_RESTART_COUNT -ge 2 ] || exit {REQUEUE_EXIT}", flags="--max-restarts 0"),),
    "stalls": (wrapped(f"if {FIRST}; then sleep 600; fi", flags=f"--stall $({FIRST} && echo 3s || echo 1h)"),),
    "no requeue": (wrapped("[ $LOGWATCH_ATTEMPT = 1 ]"), "--no-requeue"),
    "no requeue, ecc": (wrapped(f"{SAY_ECC}; exit {REQUEUE_EXIT}"), "--no-requeue"),
    "in a step": (f"srun logwatch exec -- {bash('exit 1')}", "-N2"),
    "submitted by a step": (f"srun sbatch --parsable --wrap {CHILD} >child", "--array=7"),
    "killed while running": (wrapped("kill -9 $PPID", ""),),
    "killed before saving": (shimmed("squeue", "die; real"),),
    "killed before placing": (shimmed("sinfo", "die; real"),),
    "killed before requeue": (shimmed("scontrol", '[ $1 = requeue ] && die; real'),),
    "killed before update": (shimmed("scontrol", '[ $1 = update ] && die; real'),),
    "killed after update": (shimmed("scontrol", 'real || exit; [ $1 != update ] || die'),),
    "update refused": (shimmed("scontrol", "[ $1 != update ] && real", wrapped(broken("n1"), flags=ONE_RETRY)),),
    "no sinfo": (shimmed("sinfo", f"! {FIRST} && real"),),
    "requeued while it asks": (shimmed("squeue", f"[ -e runs-$SLURM_JOB_ID ] && {FIRST} && {REQUEUE}; real"),),
    "cancelled at the last moment": (shimmed("scontrol", "[ $1 = requeue ] && scancel $SLURM_JOB_ID; real"),),
}  # fmt: skip


def run_in_rounds(slurm):
    """Slurm passes over a node on which a job is ending, so here none ends while others start."""

    def states():
        return set(slurm.run("squeue", "-h", "-o", "%T").split())

    for _ in range(MAX_ROUNDS):
        if not states():
            return
        eventually(lambda: states() == {"RUNNING"}, 120)
        slurm.run("scontrol", "update", "PartitionName=p", "State=DOWN")
        (slurm.out / "go").touch()
        try:
            eventually(lambda: states() <= {"PENDING"}, 300)
        finally:
            (slurm.out / "go").unlink()
            slurm.run("scontrol", "update", "PartitionName=p", "State=UP")


@pytest.fixture(scope="module")
def jobs(slurm):
    slurm.run("logwatch", "exec", "--", "true", user=OWNER)  # The policies are compiled once.
    ids = {name: slurm.submit(GATE + script, *options) for name, (script, *options) in JOBS.items()}
    run_in_rounds(slurm)
    return ids


@pytest.fixture
def idle(slurm):
    slurm.cancel_all()
    return slurm


def ended(slurm, id, state):
    """The job once it is in `state`, and the nodes of each run of its command."""
    job = slurm.wait(id, state)
    return job, (slurm.out / f"runs-{job.number}").read_text().split()


def verdict(slurm, id):
    return json.loads(slurm.run("logwatch", "verdict", "--json", f"slurm/t/{id}", user=OWNER, check=False))


def test_a_job_with_a_bad_gpu_comes_back_elsewhere_and_the_control_job_does_not(slurm, jobs):
    job, runs = ended(slurm, jobs["ecc"], "COMPLETED")
    assert (runs, job.restarts, job.excluded) == (["n1", "n2"], 1, ("n1",))
    assert ended(slurm, jobs["control"], "FAILED")[1] == ["n1", "n1"]


def test_the_verdict_and_its_evidence_outlive_the_truncated_output(slurm, jobs):
    ended(slurm, jobs["ecc"], "COMPLETED")
    output = slurm.output(jobs["ecc"])
    assert "retry, and exclude n1" in output and ECC.strip() in output
    assert all(line.startswith("logwatch: ") for line in output.splitlines())
    (evidence,) = verdict(slurm, jobs["ecc"])["exclusions"]
    assert (slurm.out / evidence["file"]).read_text().splitlines()[evidence["line"] - 1] == ECC.strip()


def test_the_users_exclude_list_is_kept_and_an_appended_log_counts_once(slurm, jobs):
    job, runs = ended(slurm, jobs["append"], "COMPLETED")
    assert (runs, job.excluded) == (["n1", "n3"], ("n1", "n2"))
    assert [(one["attempt"], one["count"]) for one in verdict(slurm, job.id)["findings"]] == [(0, 1)]


@pytest.mark.parametrize("name", ["doomed", "doomed with a requeue code", "doomed with a hold code"])
def test_a_doomed_job_stays_failed_with_the_reason_in_its_log(slurm, jobs, name):
    job, runs = ended(slurm, jobs[name], "FAILED")
    assert (runs, job.restarts, job.exit_code) == (["n1"], 0, 1)
    assert "forbids a retry" in slurm.output(job.id)


@pytest.mark.parametrize("name", ["repeats", "limit", "limit, no state", "limit, two calls"])
def test_requeues_come_to_an_end(slurm, jobs, name):
    job, runs = ended(slurm, jobs[name], "FAILED")
    assert runs == ["n1", "n1"]
    assert ("the same way twice" if name == "repeats" else "max_restarts (1) is used up") in slurm.output(job.id)


@pytest.mark.parametrize("name", ["unlabelled", "nccl"])
def test_the_node_is_the_one_that_the_log_names_and_its_peers_are_not_waited_for(slurm, jobs, name):
    job, runs = ended(slurm, jobs[name], "COMPLETED")
    assert (runs, job.excluded) == (["n[1-2]", "n[1,3]"], ("n2",))


@pytest.mark.parametrize(("name", "node"), [("cyclic", "n3"), ("subset", "n2")])
def test_a_label_is_placed_by_the_real_layout_of_its_own_step(slurm, jobs, name, node):
    ended(slurm, jobs[name], "FAILED")
    found = verdict(slurm, jobs[name])
    assert (found["exclude_nodes"], found["retry"]) == ([node], False)
    assert "cannot be placed" in found["reason"]


def test_a_line_from_an_unknown_node_excludes_none(slurm, jobs):
    job, runs = ended(slurm, jobs["no node"], "COMPLETED")
    assert (runs, job.excluded) == (["n[1-2]"] * 2, ())


@pytest.mark.parametrize("name", ["required", "feature", "last node"])
def test_a_job_with_nowhere_left_to_go_stops(slurm, jobs, name):
    job, runs = ended(slurm, jobs[name], "FAILED")
    assert runs == ["n1"] and "n1" not in job.excluded
    assert "cannot be placed" in slurm.output(job.id)


def test_each_array_task_is_its_own_trial_and_the_array_is_their_experiment(slurm, jobs):
    tasks = [ended(slurm, f"{jobs['array']}_{task}", "COMPLETED") for task in range(3)]
    assert [(runs, job.excluded) for job, runs in tasks] == [(["n1"], ()), *[(["n1", "n2"], ("n1",))] * 2]
    (saved,) = slurm.out.glob(f".local/state/logwatchd/exec/slurm_t_{jobs['array']}_2-*/attempt-0.json")
    assert json.loads(saved.read_text())["value"]["experiment"] == f"slurm/t/{jobs['array']}"


def test_a_script_that_goes_on_after_exec_does_so_only_in_its_last_run(slurm, jobs):
    job, runs = ended(slurm, jobs["not the shell"], "COMPLETED")
    assert (runs, (slurm.out / f"after-{job.id}").read_text()) == (["n1", "n2"], "0\n")


@pytest.mark.parametrize("name", ["self", "requeued while it asks"])
def test_a_job_that_is_being_requeued_is_not_requeued_again_and_still_moves(slurm, jobs, name):
    job, runs = ended(slurm, jobs[name], "COMPLETED")
    assert (runs, job.restarts) == (["n1", "n2"], 1)


def test_a_clean_exit_with_a_requeue_code_uses_no_restart(slurm, jobs):
    assert ended(slurm, jobs["checkpoints"], "COMPLETED")[1] == ["n1"] * 3


def test_a_stalled_step_is_ended_and_requeued(slurm, jobs):
    job = slurm.wait(jobs["stalls"], "COMPLETED")
    assert job.restarts == 1 and "no output for 3 s" in slurm.output(job.id)


def test_under_no_requeue_it_retries_in_place_but_not_on_an_excluded_node(slurm, jobs):
    job, runs = ended(slurm, jobs["no requeue"], "COMPLETED")
    assert (runs, job.restarts) == (["n1"] * 2, 0) and "--no-requeue" in slurm.output(job.id)
    job, runs = ended(slurm, jobs["no requeue, ecc"], "FAILED")
    assert runs == ["n1"] and "--exclude=n1" in slurm.output(job.id)


def test_the_tasks_of_a_step_neither_requeue_nor_restart_alone(slurm, jobs):
    job, runs = ended(slurm, jobs["in a step"], "FAILED")
    assert (len(runs), job.restarts) == (1, 0)
    assert slurm.output(job.id).count("one of a step's tasks") == 2


def test_variables_that_a_job_inherits_from_its_submitter_mislead_nothing(slurm, jobs):
    parent = slurm.wait(f"{jobs['submitted by a step']}_7", "COMPLETED")
    job, runs = ended(slurm, (slurm.out / "child").read_text().strip(), "COMPLETED")
    assert (runs, parent.restarts, verdict(slurm, job.id)["exclude_nodes"]) == (["n1", "n2"], 0, ["n1"])


@pytest.mark.parametrize("step", ["while running", "before saving", "before placing", "before requeue"])
def test_killed_before_the_requeue_the_job_just_fails(slurm, jobs, step):
    job, runs = ended(slurm, jobs[f"killed {step}"], "FAILED")
    assert (runs, job.exit_code) == (["n1"], -9)


@pytest.mark.parametrize(("step", "restarts"), [("before update", 2), ("after update", 1)])
def test_killed_after_the_requeue_the_command_still_keeps_off_the_node(slurm, jobs, step, restarts):
    job, runs = ended(slurm, jobs[f"killed {step}"], "COMPLETED")
    assert (slurm.out / f"killed-{job.id}").exists()
    assert (runs, job.restarts) == (["n1", "n2"], restarts)
    assert "exclude n1" in slurm.output(job.id)


def test_an_exclude_list_that_cannot_be_changed_is_no_endless_loop(slurm, jobs):
    job, runs = ended(slurm, jobs["update refused"], "FAILED")
    assert (runs, job.restarts) == (["n1"] * 2, 3)


def test_an_exclusion_waits_until_placement_can_be_checked(slurm, jobs):
    job, runs = ended(slurm, jobs["no sinfo"], "COMPLETED")
    assert (runs, job.restarts) == (["n1", "n2"], 2)


def test_a_job_cancelled_just_before_the_requeue_stays_cancelled(slurm, jobs):
    job, runs = ended(slurm, jobs["cancelled at the last moment"], "CANCELLED")
    assert (runs, job.restarts) == (["n1"], 0)


def test_a_stopped_job_that_its_owner_requeues_starts_afresh(idle):
    id = idle.submit(wrapped(f"if {FIRST}; then {SAY_OOM}; exit 1; fi"))
    ended(idle, id, "FAILED")
    idle.run("scontrol", "requeue", id, user=OWNER)
    assert len(ended(idle, id, "COMPLETED")[1]) == 2 and "lifts that" in idle.output(id)


def test_anothers_hold_is_not_released(idle):
    id = idle.submit(wrapped(f"until [ -e held ]; do sleep 0.2; done; {broken('n1')}"))
    idle.wait(id, "RUNNING")
    idle.run("scontrol", "hold", id)
    (idle.out / "held").touch()
    job = idle.wait(id, "PENDING", restarts=1)
    assert (job.priority, job.excluded) == (0, ("n1",))


@pytest.mark.parametrize("state", ["CANCELLED", "TIMEOUT"])
def test_a_job_that_is_cancelled_or_times_out_does_not_come_back(idle, state):
    id = idle.submit(wrapped(f"trap 'exit 1' TERM; {SAY_ECC}; sleep 600 & wait"))
    eventually((idle.out / f"runs-{id}").exists, 60)
    idle.run(*(("scancel", id) if state == "CANCELLED" else ("scontrol", "update", f"JobId={id}", "EndTime=now")))
    job, runs = ended(idle, id, state)
    assert (runs, job.restarts) == (["n1"], 0) and "not retrying: Slurm is ending the job" in idle.output(id)


def test_a_preemption_uses_no_restart_and_leaves_the_tasks_their_grace(idle):
    # Under proctrack/cgroup, Slurm signals the batch script and not its children. setsid does the same here.
    srun = idle.out / "apart/srun"
    srun.parent.mkdir()
    srun.write_text('#!/bin/sh\nexec setsid srun "$@"\n')
    srun.chmod(0o755)
    checkpoint = "trap 'sleep 1; touch saved-$SLURM_JOB_ID; exit 1' TERM; touch up-$SLURM_JOB_ID; sleep 600 & wait"
    body = f"if {FIRST}; then {checkpoint}; fi; [ $SLURM_RESTART_COUNT = 2 ]"
    id = idle.submit(wrapped(body, srun, ONE_RETRY), "-w", "n1")
    eventually((idle.out / f"up-{id}").exists, 60)
    idle.submit("true", "-p", "urgent", "-w", "n1", "--exclusive")
    assert ended(idle, id, "COMPLETED")[1] == ["n1"] * 3
    assert (idle.out / f"saved-{id}").exists()


def test_under_salloc_it_retries_in_place_and_says_what_it_cannot_do(idle):
    def salloc(body):
        return idle.run("sh", "-c", f"salloc -N2 logwatch exec -- srun {bash(body)} 2>&1; echo exit $?", user=OWNER)

    assert salloc("[ $LOGWATCH_ATTEMPT = 1 ]").endswith("exit 0\n")
    output = salloc(broken("n2", peers="sleep 600"))
    assert "cannot leave n2; start a new one with --exclude=n2" in output and not output.endswith("exit 0\n")


def test_the_race_between_exit_and_verdict_is_never_lost(idle):
    """Each task's last act is to print the fault, with no line end."""
    body = f"printf %s {shlex.quote(ECC.strip())}; exit 1"
    array = idle.submit(f"{GATE}{FIRST} || {{ {NOTE}; exit; }}; {wrapped(body)}", f"--array=1-{RACES}")
    run_in_rounds(idle)
    for task in range(1, RACES + 1):
        job, runs = ended(idle, f"{array}_{task}", "COMPLETED")
        assert (runs, job.restarts, job.excluded) == (["n1", "n2"], 1, ("n1",))
