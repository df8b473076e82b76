"""Trials that each have a config file of their own, above the built-in pack."""

import json
from collections.abc import Iterator

from benchmarks.bench import Bench, Row, expect
from benchmarks.followers import Logwatch, catch_up
from benchmarks.inputs import PLANTED, Logs, sample_lines, write_logs
from benchmarks.tools import command

OWN = "Bad shard"


def write_trials(bench: Bench, shards: list[int]) -> tuple[Logs, str]:
    """Each trial's policy looks for one shard, and its log names that one and the next. Returns the config file too."""
    healthy = b"".join(sample_lines(bench, 20))
    line = b"corrupt record in shard %d of 9\n"
    logs = write_logs(bench, (healthy + line % shard + line % (shard + 1) + PLANTED for shard in shards))
    for file, shard in zip(logs.files, shards, strict=True):
        policy = {"name": OWN, "pattern": rf"corrupt record in shard {shard} of \d+", "action": "cancel_retries"}
        file.with_suffix(".json").write_text(json.dumps({"log_policies": [policy], "max_restarts": 3}))
    source = {"path": f"{logs.folder}/{{trial}}.log", "config": f"{logs.folder}/{{trial}}.json"}
    (config := bench.folder() / "config.json").write_text(json.dumps({"sources": [source]}))
    return logs, str(config)


def _check(tool: str, output: bytes, logs: Logs) -> None:
    """Each trial has matched its own policy once, and no other trial's."""
    findings = (found for line in output.splitlines() for found in json.loads(line)["findings"])
    own = sorted((found["origin"], found["count"]) for found in findings if found["policy"] == OWN)
    expect(f"what {tool} found", own, [(f"{file.with_suffix('.json')}:1", 1) for file in logs.files])


def rows(bench: Bench) -> Iterator[Row]:
    different, equal = bench.scaled(1000), bench.scaled(2000)
    for work, shards in (
        (f"{different:,} trials with different policy sets", list(range(different))),
        (f"{equal:,} trials with equal config files", [7] * equal),
    ):
        logs, config = write_trials(bench, shards)
        usage, output = command("scan", "-c", config, "--json")
        _check("scan", output, logs)
        yield Row(f"{work}, `scan`", usage.cpu, "CPU-s", peak=usage.peak)
        usage = catch_up(daemon := Logwatch(bench, logs, ("-c", config)), logs)
        _check("run", command("status", "--state", daemon.state, "--json")[1], logs)
        yield Row(f"{work}, `run`", usage.cpu, "CPU-s", peak=usage.peak)
