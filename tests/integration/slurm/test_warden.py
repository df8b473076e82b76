"""Quarantine on a real Slurm: from users' jobs to a drain, and back."""

import pwd

from tests.integration.slurm.cluster import OWNER
from tests.integration.slurm.operating import HOOK_CONF, Operator
from tests.support import ECC, eventually, json_lines

SLURM_CONF = HOOK_CONF
OTHER = pwd.getpwnam("daemon")


def test_faults_of_two_users_drain_a_node_until_it_is_released_or_resumed(slurm):
    def fail_on(node, *users):
        options = ("-w", node, "--no-requeue")
        for job in [slurm.submit(f'printf %s "{ECC}"; exit 1', *options, user=user) for user in users]:
            operator.ended(job)

    def drained():
        lines = slurm.run("sinfo", "-h", "-N", "-p", "p", "-t", "drain", "-o", "%N %E").splitlines()
        return dict(line.split(" ", 1) for line in lines)

    def nodes():
        return {node["node"]: node for node in json_lines(operator.command("nodes", "--json"))}

    with Operator(slurm, quarantine={"trials": 2}) as operator:
        bystander = slurm.submit("sleep 600", "-w", "n1")
        slurm.wait(bystander, "RUNNING")
        fail_on("n2", OWNER, OWNER)
        fail_on("n1", OWNER, OTHER)
        assert eventually(drained) == {"n1": "logwatch: ECC Error in 2 trials of 2 owners"}
        assert slurm.job(bystander).state == "RUNNING"

        fail_on("n2", OTHER)
        assert eventually(lambda: nodes()["n2"]["quarantine"])["guard"] == "max_share (0.1) is reached"
        assert operator.metric("quarantined_nodes") == 1

        assert operator.command("nodes", "release", "n1").returncode == 0
        eventually(lambda: list(drained()) == ["n2"], 60)
        eventually(lambda: nodes()["n2"]["quarantine"]["stage"] == "out")

        slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME")
        eventually(lambda: not nodes(), 60)
        assert drained() == {}
