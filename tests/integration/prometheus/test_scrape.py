import subprocess

from tests.daemon import Daemon, append
from tests.integration.prometheus.server import prometheus
from tests.support import ECC, OOM, eventually


def test_prometheus_scrapes_both_decisions_and_promtool_finds_no_fault(tmp_path):
    with Daemon(tmp_path, tmp_path / "runs/{trial}/{node}.log") as daemon, prometheus(tmp_path, daemon.url) as query:
        append(tmp_path / "runs/a/gpu-1.log", ECC)
        append(tmp_path / "runs/b/gpu-2.log", OOM)
        eventually(lambda: query("logwatch_node_exclusions_total == 1 and logwatch_retry_cancellations_total == 1"))
        metrics = daemon.get("/metrics")[1]
    lint = subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, capture_output=True)
    assert lint.returncode == 0, lint.stderr
