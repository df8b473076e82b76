"""What an operator asks before a drain, of a ledger that a daemon filled. This is wall time: a person is waiting."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, BenchmarkError, Row, wait_for
from benchmarks.measure import Process, Usage
from benchmarks.tools import median_of, program

FAULT = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"
SWEEP, GANG, POOLS = 100, 4, 4
FAULTY = 10
"""One trial in this many has excluded its node."""


def write_cluster(folder: Path, trials: int, nodes: int) -> Path:
    """Sweeps with needs of their own, in which the first trials are a gang. Returns the config file."""
    for number in range(trials):
        sweep, place = divmod(number, SWEEP)
        (own := folder / f"runs/s{sweep}/t{place}").mkdir(parents=True)
        layer: dict[str, object] = {
            "resources": {"slots": 1 << sweep % 5, "resource_pool": f"p{sweep % POOLS}", "priority": 1 + sweep % 99}
        }
        if place < GANG:
            layer["annotations"] = {"armadaproject.io/gangId": f"g{sweep}", "armadaproject.io/gangCardinality": GANG}
        (own / "config.yaml").write_text(json.dumps(layer))
        (own / f"n{number % nodes}.log").write_text("step 1\n" + (FAULT if number % FAULTY == 0 else ""))
    lines = ["state: state", "sources:", "  - path: 'runs/{experiment}/{trial}/{node}.log'"]
    lines += ["    config: 'runs/{experiment}/{trial}/config.yaml'", "nodes:"]
    lines += [f"  - {{name: n{n}, slots: 8, pool: p{n % POOLS}, labels: {{rack: r{n // 20}}}}}" for n in range(nodes)]
    (config := folder / "config.yaml").write_text("\n".join(lines))
    return config


def rows(bench: Bench) -> Iterator[Row]:
    trials, nodes = bench.scaled(10_000), bench.scaled(2_000)
    config = write_cluster(bench.folder(), trials, nodes)

    def plan() -> tuple[Usage, Any]:
        process = Process([program("logwatch"), "plan", "-c", config, "--without", "n1", "--json"])
        return process.wait(), json.loads(process.output())

    def is_whole() -> bool:
        daemon.check_alive()
        groups = plan()[1]["groups"]
        excluding = sum(len(group["trials"]) for group in groups if group["exclude_nodes"])
        gang_mates = trials // SWEEP * (GANG - 1)
        return (sum(len(group["trials"]) for group in groups), excluding) == (trials, trials // FAULTY + gang_mates)

    daemon = Process([program("logwatch"), "run", "-c", config, "--listen", "127.0.0.1:0"])
    try:
        wait_for(f"the daemon to read {trials} logs", is_whole, interval=5, timeout=600)
    finally:
        daemon.popen.kill()
        daemon.popen.wait()
    if len(plan()[1]["displaced"]) != trials // nodes * GANG:
        raise BenchmarkError("logwatch plan did not displace the gangs that run on n1")
    usage = median_of(bench, lambda: plan()[0])
    yield Row(f"`plan --without` for {trials:,} trials on {nodes:,} nodes", usage.wall, "s", at_most=2, peak=usage.peak)
