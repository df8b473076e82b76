"""A job array is an experiment."""

from tests.experiments.manifests import manifest
from tests.integration.slurm.operating import HOOK_CONF, Operator, doomed, faulty, first_time
from tests.support import eventually, json_lines

SLURM_CONF = HOOK_CONF
FAST = {"enforce": ["p"], "poll": 0.2}


def standing(daemon, array, **trials):
    """The array's experiment, once it has these counts."""

    def probe():
        found = json_lines(daemon.command("experiments", array, "--json"))
        return found and trials.items() <= found[0]["trials"].items() and found[0]

    return eventually(probe, 90)


def test_an_array_rolls_up_with_no_manifest(slurm):
    slurm.install_hook(patient=True)
    with Operator(slurm, slurm=FAST) as daemon:
        # Too irregular for the 64 characters in which squeue lists tasks by default.
        held = slurm.submit("true", "--hold", f"--array={','.join(str(n * n) for n in range(30))}%2")
        array = slurm.submit(f"[ $SLURM_ARRAY_TASK_ID = 0 ] && exit 0; {doomed(1)}", "--array=0-2")
        assert standing(daemon, held, pending=30)["status"] == "running"
        found = standing(daemon, array, succeeded=1, failed=2, pending=0)
        assert found["reason"] == "ExperimentSuggestionEndReached"
        assert found["failures"] == [{"policy": "Missing module", "trials": 2}]
    slurm.cancel_all()


def test_a_task_of_a_failed_array_is_not_requeued(slurm):
    slurm.install_hook(patient=True)
    (layer := slurm.folder / "sweep.yaml").write_text(manifest(maxFailedTrialCount=1))
    with Operator(slurm, slurm=FAST, policies=[str(layer)]) as daemon:
        script = (
            f"if [ $SLURM_ARRAY_TASK_ID = 0 ]; then echo acc=0.5; {doomed(1)}; fi; {faulty(node='$SLURMD_NODENAME')}"
        )
        array = slurm.submit(script, "--array=0-1", "--hold")
        slurm.run("scontrol", "release", f"{array}_0")
        daemon.ended(f"{array}_0")
        slurm.run("scontrol", "release", f"{array}_1")
        assert "has failed" in daemon.ended(f"{array}_1")["reason"]
        assert slurm.wait(f"{array}_1", "FAILED").restarts == 0
        found = standing(daemon, array, failed=2)
        assert (found["status"], found["best"]["value"]) == ("failed", 0.5)


def test_tasks_that_one_node_takes_down_together_are_all_requeued(slurm):
    slurm.install_hook(patient=True)
    (layer := slurm.folder / "sweep.yaml").write_text(manifest(maxFailedTrialCount=1))
    with Operator(slurm, policies=[str(layer)]) as daemon:
        script = first_time(faulty(node="$SLURMD_NODENAME"))
        array = slurm.submit(script, "--array=0-3")
        for task in range(4):
            assert daemon.enforcement(f"{array}_{task}").endswith(": done")
        assert standing(daemon, array, failed=0)["status"] != "failed"
        plain = slurm.submit("exit 1", "--array=0")
        assert standing(daemon, plain, failed=1)["status"] == "failed"
