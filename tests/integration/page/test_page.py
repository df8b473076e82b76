"""The status page in headless Chromium. With SCREENSHOTS set to a folder, it leaves a picture of each page there."""

import html
import json
import os
import re
import subprocess

import pytest

from tests.daemon import Daemon, append
from tests.support import ECC, OOM, eventually

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
FLAGS += "--disable-component-update --disable-sync --no-proxy-server --hide-scrollbars --window-size=1200,760"
SCRIPT = "<script>document.title='owned'</script><img src=x>"
LOGS = {
    "resnet/lr-0.1/gpu-03": (1001, ECC),
    "resnet/lr-0.3/gpu-03": (1001, ECC),
    "resnet/lr-0.3/gpu-04": (1001, "RuntimeError: Connection reset by peer\n"),
    "llama/batch-64/gpu-07": (1002, OOM),
    "llama/batch-32/gpu-03": (1002, ECC),
    "bert/base/gpu-11": (1003, "RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution\n"),
} | {f"bert/large/gpu-{number:02}": (1003, "") for number in (1, 2, 5, 6, 8, 9, 10, 12)}


@pytest.fixture
def daemon(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"quarantine": {"trust_paths": True}, "node": "gpu-01"}))
    for name, (owner, text) in LOGS.items():
        append(tmp_path / f"runs/{name}.log", "step 1 loss 2.3\n" + text)
        os.chown(tmp_path / f"runs/{name}.log", owner, owner)
    with Daemon(tmp_path, tmp_path / "runs/{experiment}/{trial}/{node}.log", "-c", tmp_path / "config.json") as daemon:
        yield daemon


def browse(daemon, path, picture=None):
    """The page as the browser understood it."""
    command = ["chromium", *FLAGS.split(), f"--user-data-dir={daemon.state}/../browser", "--dump-dom"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    if picture and (folder := os.environ.get("SCREENSHOTS")):
        command.append(f"--screenshot={folder}/{picture}.png")
    url = daemon.url.replace("//", f"//operator:{daemon.token}@") + path
    return subprocess.run([*command, url], capture_output=True, text=True, check=True, timeout=120).stdout


def test_the_page_shows_nodes_by_health_and_leads_to_a_trials_evidence(daemon):
    eventually(lambda: daemon.metric("quarantined_nodes") and daemon.metric("retry_cancellations_total"))
    home = browse(daemon, "/", "status")
    cards = re.findall(r'class="card (\w+)">\s*<p><b>(.*?)</b>', home)
    assert cards == [("quarantined", "gpu-03"), ("suspect", "gpu-11")]
    assert "gpu-03 is quarantined" in home and "do not retry" in home
    link = html.unescape(re.search(r'href="([^"]*)">resnet/lr-0.3<', home)[1])
    trial = browse(daemon, f"/{link}", "trial")
    assert "gpu-03.log:2" in trial and ECC.strip() in trial and "exclude gpu-03" in trial


def test_log_text_and_names_stay_text(daemon, tmp_path):
    append(tmp_path / 'runs/e/"><img src=y>&#/<b>.log', SCRIPT + ECC)
    daemon.verdict('e/"><img src=y>&#')
    home = browse(daemon, "/")
    trial = browse(daemon, "/" + html.unescape(re.search(r'href="(trial\?trial=e/[^"]*)"', home)[1]))
    for page in (home, trial):
        assert html.escape(SCRIPT, quote=False) in page
        assert "<script" not in page and "<img" not in page
