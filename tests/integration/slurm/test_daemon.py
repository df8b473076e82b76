"""The daemon and the hook when one of them is missing, late or killed; and what else talks to the controller."""

import shutil
import signal

import pytest

from logwatch.config.schema import Config
from logwatch.errors import LogwatchError
from logwatch.model.quarantine import NodeState
from logwatch.placement import excluded_nodes
from logwatch.schedulers.slurm.inventory import inventory
from logwatch.schedulers.slurm.quarantine import SlurmNodes
from tests.integration.slurm.operating import HOOK_CONF, Operator, doomed, faulty, first_time, says
from tests.support import ECC, eventually

SLURM_CONF = HOOK_CONF
FAST = {"enforce": ["p"], "poll": 0.2}


@pytest.fixture(autouse=True)
def clean(slurm):
    slurm.install_hook(patient=True)
    yield
    slurm.cancel_all()


def wrapped(slurm, before):
    """A PATH on which Slurm's commands first run `before`."""
    (folder := slurm.folder / "wrapped").mkdir(exist_ok=True)
    for name in ("scontrol", "scancel", "squeue", "sinfo", "sattach"):
        (folder / name).write_text(f'#!/bin/sh\n{before}\nexec {shutil.which(name)} "$@"\n')
        (folder / name).chmod(0o755)
    return f"{folder}:{slurm.env['PATH']}"


def test_with_no_daemon_a_job_ends_as_ever_and_is_judged_at_the_next_start(slurm):
    id = slurm.submit(faulty())
    assert slurm.wait(id, "FAILED").restarts == 0
    with Operator(slurm) as daemon:
        assert daemon.enforcement(id) == "would requeue it without n1, but no hook was waiting for the verdict"
        assert slurm.job(id).state == "FAILED"


def test_a_late_answer_never_acts(slurm):
    slurm.install_hook()
    with Operator(slurm, slurm=FAST) as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        with slurm.together():
            plain, requeued = slurm.submit(faulty()), slurm.submit(first_time(faulty("exit 42")))
        slurm.wait(plain, "FAILED")
        eventually(lambda: slurm.job(requeued).restarts)
        daemon.process.send_signal(signal.SIGCONT)
        assert daemon.enforcement(plain).startswith("would requeue it without n1, but ")
        job = slurm.wait(requeued, "COMPLETED")
        assert (job.restarts, job.excluded, slurm.job(plain).state) == (1, (), "FAILED")


def test_a_hook_that_is_killed_before_any_step_strands_no_job(slurm):
    kill = f'[ "$(id -un)" = slurm ] && echo "$*" | grep -qEf {slurm.out}/steps && kill -9 $PPID && exit'
    with Operator(slurm, wrapped(slurm, kill), slurm=FAST) as daemon:
        with slurm.together():
            ids = [slurm.submit(first_time(script)) for script in (doomed(42), doomed(42), doomed(42), faulty())]
            steps = [f"requeue {ids[0]}$", f"JobId={ids[1]} ", f"PENDING {ids[2]}$", f"JobId={ids[3]} "]
            (slurm.out / "steps").write_text("\n".join(steps))
        for id in ids:
            assert slurm.wait(id, "COMPLETED").restarts == 1
            assert daemon.enforcement(id).endswith("but the hook ran out of time or did not report")


def test_a_daemon_that_is_killed_takes_up_a_running_job_again(slurm):
    id = slurm.submit(faulty("until [ -e go ]; do sleep 0.1; done; exit 1"))
    with Operator(slurm, slurm=FAST) as daemon:
        eventually(lambda: (daemon.explain(id) or {}).get("findings"))
    with Operator(slurm, slurm=FAST) as daemon:
        (slurm.out / "go").touch()
        assert daemon.enforcement(id) == "requeue it without n1: done"
        assert [one["count"] for one in daemon.explain(id)["findings"]] == [1]


def test_a_job_that_starts_and_dies_between_two_polls_is_judged(slurm):
    with Operator(slurm, slurm={"enforce": ["p"], "poll": "1h"}):
        assert slurm.wait(slurm.submit(doomed(42)), "CANCELLED").restarts == 1


def test_a_preempted_job_is_moved_and_never_stopped(slurm):
    (slurm.folder / "strict.yaml").write_text("max_restarts: 0")
    with Operator(slurm, slurm=FAST, policies=["strict.yaml"]) as daemon:
        id = slurm.submit(f"{says(ECC)}; sleep 600")
        eventually(lambda: (daemon.explain(id) or {}).get("findings"))
        slurm.submit("true", "-p", "urgent", "-w", "n1", "-c", "64")
        assert daemon.enforcement(id) == "keep it off n1: done"
        assert daemon.explain(id)["attempts"][0]["outcome"] == "preempted"
        assert slurm.wait(slurm.submit("exit 42"), "CANCELLED").admin_comment.startswith("logwatch: stop: max_restarts")


def test_calls_to_the_controller_do_not_grow_with_the_jobs(slurm):
    slurm.submit("echo up; sleep 600", "--array=1-20")
    eventually(lambda: slurm.run("squeue", "-h", "-t", "R").count("\n") == 20)
    calls = slurm.out / "calls"
    with Operator(slurm, wrapped(slurm, f"basename $0 >> {calls}"), slurm={"poll": "1h"}) as daemon:
        eventually(lambda: daemon.metric("slurm_jobs") == 20 and daemon.metric("read_bytes_total") >= 60)
        assert sorted(calls.read_text().split()) == ["scontrol", "sinfo", "squeue", "squeue"]


def test_the_inventory_holds_nodes_and_what_jobs_need(slurm):
    running = slurm.wait(slurm.submit("sleep 600", "-N2", "-x", "n2"), "RUNNING")
    slurm.submit("true", "--hold")
    found = inventory(Config())
    assert [(node.name, list(node.labels)) for node in found.nodes] == [("n1", ["fast"]), ("n2", []), ("n3", [])]
    assert set(found.nodes[0].pools) == {"p", "other", "urgent"}
    claim, waiting = sorted(found.claims, key=lambda claim: not claim.nodes)
    assert (claim.trial, claim.nodes, waiting.nodes) == (running.trial, ("n1", "n3"), ())
    assert (claim.needs.node_count, claim.needs.pool, excluded_nodes(claim.needs.constraint)) == (2, "p", ("n2",))


async def test_quarantine_drains_and_lifts_only_its_own_drain(slurm):
    control = SlurmNodes()
    slurm.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    for node in ("n1", "n1", "n2"):
        await control.take_out(node, 'Xid 79\n"State=DOWN"')
    assert await control.nodes() == [NodeState("n1", True, True), NodeState("n2", True), NodeState("n3")]
    reasons = slurm.run("sinfo", "-h", "-N", "-p", "p", "-n", "n[1-2]", "-o", "%E").splitlines()
    assert reasons == ["logwatch: Xid 79\\n'State=DOWN'", "fan"]
    with pytest.raises(LogwatchError, match="no node ALL"):
        await control.take_out("ALL", "everything")
    for node in ("n1", "n1", "n2", "n3"):
        await control.put_back(node)
    assert await control.nodes() == [NodeState("n1"), NodeState("n2", True), NodeState("n3")]
    slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME")
