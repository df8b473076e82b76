"""Quarantine on a real API server: from faults in logs to a cordon, and back."""

import os

from tests.daemon import Daemon, append
from tests.integration.kubernetes.cluster import NODES
from tests.support import ECC, eventually, json_lines


def test_faults_of_two_users_cordon_a_node_until_it_is_released_or_uncordoned(cluster, tmp_path):
    def start_logs(node):
        for owner in (1001, 1002):
            append(path := tmp_path / "logs" / f"{node}-{owner}" / f"{node}.log", "")
            os.chown(path, owner, -1)

    def log_fault(node):
        for path in tmp_path.glob(f"logs/*/{node}.log"):
            append(path, ECC)

    def cordoned():
        return [node["metadata"]["name"] for node in cluster.get("nodes")["items"] if node["spec"].get("unschedulable")]

    def stages():
        nodes = json_lines(daemon.command("nodes", "--json"))
        return {node["node"]: (node["quarantine"] or {}).get("stage") for node in nodes}

    bad, serviced = NODES[:2]
    start_logs(bad)
    start_logs(serviced)
    append(tmp_path / "config.yaml", "quarantine: {kubernetes: true, trials: 2, trust_paths: true}")
    arguments = ("-c", tmp_path / "config.yaml", f"{tmp_path}/logs/{{trial}}/{{node}}.log")
    try:
        with Daemon(tmp_path, *arguments, env=os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}) as daemon:
            cluster.kubectl("cordon", serviced)
            log_fault(bad)
            log_fault(serviced)
            eventually(lambda: stages() == {bad: "out", serviced: "theirs"}, 60)
            assert "ECC Error in 2 trials of 2 owners" in cluster.kubectl("describe", "node", bad)
            for node in (bad, serviced):
                assert daemon.command("nodes", "release", node).returncode == 0
            eventually(lambda: cordoned() == [serviced])

            log_fault(bad)
            eventually(lambda: stages() == {bad: "out"}, 60)
            cluster.kubectl("uncordon", bad)
            eventually(lambda: not stages(), 60)
            assert cordoned() == [serviced]
    finally:
        cluster.kubectl("uncordon", bad, serviced)
