import json
import re
import subprocess
from pathlib import Path

from tests.daemon import Daemon, append
from tests.integration.prometheus.server import prometheus
from tests.support import ECC, eventually

DEPLOY = Path(__file__).parents[3] / "deploy"


def test_each_alert_fires_for_its_fault_alone():
    result = subprocess.run(
        ["promtool", "test", "rules", "rules-test.yml"], cwd=DEPLOY / "prometheus", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_dashboard_query_and_every_metric_of_an_alert_has_data(tmp_path):
    panels = json.loads((DEPLOY / "grafana/logwatch.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    # Only a member of a fleet has a shared ledger to report on.
    alerted = set(re.findall(r"logwatch_\w+", (DEPLOY / "prometheus/rules.yml").read_text())) - {"logwatch_ledger_up"}
    with Daemon(tmp_path, tmp_path / "{trial}.log") as daemon, prometheus(tmp_path, daemon.url) as query:
        append(tmp_path / "t.log", ECC)
        for expression in (*expressions, *alerted):
            filled = re.sub(r"\$__\w+", "1m", expression).replace("$instance", ".*")
            assert eventually(lambda filled=filled: query(filled)), expression
