"""An experiment's objective on every line, beside syslog-ng, which matches the same 50 patterns and reads no value."""

import json
import random
import shutil
from collections.abc import Iterator

from benchmarks.bench import MB, Bench, BenchmarkError, Row
from benchmarks.followers import Logwatch, SyslogNg, catch_up
from benchmarks.inputs import PLANTED, write_logs
from benchmarks.measure import Process
from benchmarks.tools import FIFTY, program

_BEST = 1e-3
_FORMS = {"`name=value`": [], "a custom pattern": [r"([\w|-]+)\s*=\s*([+-]?\d*(\.\d+)?([Ee][+-]?\d+)?)"]}
"""The pattern is Katib's default, which also matches every other pair on the line."""


def _text(size: int) -> bytes:
    draw = random.Random(0).uniform
    line = b"2024-05-10 09:15:42,123 INFO trainer: epoch=3 step=%06d loss=%.6f lr=3.0e-04 throughput=%.1f samples/s\n"
    lines = (line % (step, draw(0.1, 9), draw(1000, 2000)) for step in range(size // len(line)))
    return b"".join(lines) + b"loss=%g\n" % _BEST + PLANTED


def _manifest(patterns: list[str]) -> str:
    spec = {
        "objective": {"type": "minimize", "objectiveMetricName": "loss"},
        "metricsCollectorSpec": {"source": {"filter": {"metricsFormat": patterns}}},
    }
    head = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": "sweep"}}
    return json.dumps(head | {"spec": spec})


def rows(bench: Bench) -> Iterator[Row]:
    logs = write_logs(bench, [_text(bench.scaled(40 * MB))] * 5)
    peer = catch_up(SyslogNg(bench, logs), logs)
    for form, patterns in _FORMS.items():
        (manifest := bench.folder() / "sweep.json").write_text(_manifest(patterns))
        ours = catch_up(daemon := Logwatch(bench, logs, (*FIFTY, "-p", str(manifest))), logs)
        (report := Process([program("logwatch"), "experiments", "--json", "--state", daemon.state])).wait()
        if (best := json.loads(report.output())["best"]) is None or best["value"] != _BEST:
            raise BenchmarkError(f"logwatch found {best}, and not the planted best value")
        yield Row(
            f"A metric on every line, {form}, {logs.size / MB:,.0f} MB, `run`",
            ours.speed(logs.size),
            "MB/CPU-s",
            peer.speed(logs.size),
            "syslog-ng",
            at_least=2,
            peak=ours.peak,
            peer_peak=peer.peak,
        )
    shutil.rmtree(logs.folder)
