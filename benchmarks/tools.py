"""The tools, and the ways to run one to its end."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from benchmarks.bench import Bench, BenchmarkError
from benchmarks.inputs import PLANTED_POLICIES, SIGNATURE, Logs
from benchmarks.measure import Process, Usage

POLICIES = Path(__file__).with_name("policies-50.yaml")
FIFTY = ("--no-builtin", "-p", str(POLICIES))
PACK: tuple[str, ...] = ()
EXCLUDING = (*FIFTY, "-p", str(POLICIES.with_name("excluding.yaml")))
"""The same 50, with the planted line made a decision."""

_PLACES = (Path(sys.executable).parent, POLICIES.parent.parent / ".cache/peers/bin", os.environ["PATH"], "/usr/sbin")


def program(name: str) -> str:
    if found := shutil.which(name, path=os.pathsep.join(map(str, _PLACES))):
        return found
    raise BenchmarkError(f"{name} is not installed; see benchmarks/install.sh")


def versions() -> str:
    found = []
    for name in ("logwatch", "rg", "syslog-ng", "mtail"):
        with suppress(BenchmarkError):
            output = subprocess.run([program(name), "--version"], capture_output=True, text=True).stdout
            found += [f"{name} {number}" for number in re.findall(r"\d+\.\d+\.[\w~]+", output)[:1]]
    return ", ".join(found)


def peer_patterns() -> list[str]:
    """The 50, without the leading and trailing `.*` that would slow a peer down."""
    policies = yaml.safe_load(POLICIES.read_text())["log_policies"]
    return [policy["pattern"].removeprefix(".*").removesuffix(".*") for policy in policies]


def median_of(bench: Bench, run: Callable[[], Usage]) -> Usage:
    """Of three runs. The first may have to fill a cache, of bytecode or of pages."""
    runs = [run() for _ in range(1 if bench.quick else 3)]
    cpu, wall = statistics.median(run.cpu for run in runs), statistics.median(run.wall for run in runs)
    return Usage(cpu, wall, max(run.peak for run in runs))


def command(*args: object) -> tuple[Usage, bytes]:
    """Runs a logwatch command to its end, and returns what it printed."""
    process = Process([program("logwatch"), *args])
    return process.wait(expect=(0, 3)), process.output()


def logwatch(*args: object) -> tuple[Usage, int]:
    """Runs a command that prints verdicts. Also returns how many planted lines they count."""
    usage, output = command(*args, "--json")
    findings = [found for line in output.splitlines() for found in json.loads(line).get("findings", ())]
    return usage, sum(finding["count"] for finding in findings if finding["policy"] in PLANTED_POLICIES)


def scan(logs: Logs, layers: Sequence[str] = FIFTY) -> Usage:
    usage, found = logwatch("scan", logs.folder, *layers)
    logs.check("logwatch scan", found)
    return usage


def ripgrep(logs: Logs) -> Usage:
    flags = ["-j1", "-a", "-N", "--no-unicode", "--dfa-size-limit", "1G", "--no-config", "--no-ignore"]
    process = Process([program("rg"), *flags, *(f"--regexp={pattern}" for pattern in peer_patterns()), logs.folder])
    usage = process.wait()
    logs.check("ripgrep", process.output().count(SIGNATURE.encode()))
    return usage
