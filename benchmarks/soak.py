"""Runs the daemon through rotation, churn, reloads, `kill -9` and a full disk. Needs root, for a small file system.

Every planted fault must be found once. The kills end after a third of the time, so that one process runs for the rest;
its memory, descriptors, threads and ledger may then grow by no more than a tenth from one half of that to the next.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
from tabulate import tabulate

from benchmarks.bench import MB, wait_for
from benchmarks.tools import program
from logwatch.desks.client import Client
from logwatch.errors import LogwatchError

TRIALS = 40
TICK_SECONDS = 0.1
TRIAL_TICKS = (100, 300)
FULL_SECONDS = 4
FAULT = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"


class Trial:
    def __init__(self, folder: Path, ticks: int) -> None:
        folder.mkdir(parents=True)
        self.folder, self.ticks, self.planted, self.rotations = folder, ticks, Counter[str](), count(1)

    def write(self, node: str, fault: bool) -> None:
        self.planted[node] += fault
        with (self.folder / f"{node}.log").open("a") as log:
            log.write(f"step {self.ticks} loss=0.{self.ticks} lr=0.001 samples/s=1280.5\n" * 5 + FAULT * fault)


class Soak:
    def __init__(self, home: Path) -> None:
        self.home, self.state, self.random = home, home / "state", random.Random(1)
        self.client, self.events, self.wrong = Client(str(self.state)), Counter[str](), list[str]()
        self.numbers, self.trials = count(), list[Trial]()
        self.state.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", self.state], check=True)
        (home / "config.yaml").write_text(
            "{state: state, listen: '127.0.0.1:0', retention: 60s, policies: [policies.yaml],\n"
            " sources: [{path: 'runs/{trial}/{node}.log'}]}\n"
        )
        self.edit_policies()
        self.start()

    def start(self) -> None:
        with (self.home / "daemon.err").open("a") as log:
            self.daemon = subprocess.Popen([program("logwatch"), "run", "-c", self.home / "config.yaml"], stderr=log)

        def answers() -> bool:
            with suppress(LogwatchError):
                return bool(self.client.call(dict, "/api/v1/trials?limit=1"))
            return False

        wait_for("the daemon to start", answers)

    def edit_policies(self) -> None:
        self.events["reloads"] += 1
        (self.home / "policies.yaml").write_text(f"- {{name: Edited, pattern: 'edit {self.events['reloads']}'}}\n")

    def write(self) -> None:
        while len(self.trials) < TRIALS:
            self.trials.append(Trial(self.home / f"runs/t{next(self.numbers)}", self.random.randint(*TRIAL_TICKS)))
        for trial in self.trials:
            trial.ticks -= 1
            node = self.random.choice(("n1", "n2"))
            trial.write(node, self.random.random() < 0.02)
            if self.random.random() < 0.005:
                self.events["renames"] += 1
                (trial.folder / f"{node}.log").rename(trial.folder / f"{node}.log.{next(trial.rotations)}")
                trial.write(node, False)

    def found(self, trial: Trial, exit_code: int | None = None) -> Counter[str]:
        findings = self.client.verdict(trial.folder.name, exit_code).findings
        return Counter({one.node or "": one.count for one in findings if one.policy == "ECC Error"})

    def check_ended(self) -> None:
        for trial in [trial for trial in self.trials if trial.ticks <= 0]:
            if (found := self.found(trial, exit_code=1)) != trial.planted:
                self.wrong.append(f"{trial.folder.name}: planted {dict(trial.planted)}, found {dict(found)}")
            self.events.update({"trials": 1, "planted faults": trial.planted.total()})
            self.trials.remove(trial)
            shutil.rmtree(trial.folder)

    def truncate(self) -> None:
        """What is truncated before it is read is lost to any reader, so this waits for the daemon."""
        trial = self.random.choice(self.trials)
        self.found(trial)
        for log in trial.folder.glob("*.log"):
            self.events["truncations"] += 1
            log.write_text(f"truncated at {time.time()}\n")

    def kill(self) -> None:
        self.events["kills"] += 1
        self.daemon.kill()
        self.daemon.wait()
        self.write()
        self.start()

    def fill_disk(self) -> None:
        self.events["full disks"] += 1
        with suppress(OSError), (self.state / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(MB))
        for _ in range(int(FULL_SECONDS / TICK_SECONDS)):
            self.write()
            time.sleep(TICK_SECONDS)
        (self.state / "filler").unlink()
        time.sleep(1)

    def sample(self) -> dict[str, float]:
        process = psutil.Process(self.daemon.pid)
        return {
            "memory, MB": process.memory_info().rss / MB,
            "descriptors": process.num_fds(),
            "threads": process.num_threads(),
            "ledger, MB": sum(file.stat().st_size for file in self.state.glob("ledger.db*")) / MB,
        }

    def run(self, seconds: float) -> list[list[dict[str, float]]]:
        """Returns the samples of each third of the time."""
        began, samples = time.monotonic(), [list[dict[str, float]]() for _ in range(3)]
        while (third := int(3 * (time.monotonic() - began) / seconds)) < 3:
            self.write()
            chance = self.random.random()
            if chance < 0.01 and third == 0:
                self.kill()
            elif 0.01 < chance < 0.015:
                self.edit_policies()
                self.daemon.send_signal(signal.SIGHUP)
            elif 0.02 < chance < 0.04:
                self.truncate()
            elif 0.04 < chance < 0.042:
                self.fill_disk()
            self.check_ended()
            samples[third].append(self.sample())
            time.sleep(TICK_SECONDS)
        return samples


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.unshared:
        os.execvp("unshare", ["unshare", "--mount", *sys.orig_argv, "--unshared"])
    with tempfile.TemporaryDirectory(prefix="logwatch-soak-") as home:
        soak = Soak(Path(home))
        try:
            _, earlier, later = soak.run(args.minutes * 60)
        finally:
            soak.daemon.terminate()
            soak.daemon.wait()
            subprocess.run(["umount", soak.state], check=True)
        log = (soak.home / "daemon.err").read_text()
    soak.events["pauses for the full disk"] = log.count("reading is paused")
    peaks = [(name, *(max(sample[name] for sample in part) for part in (earlier, later))) for name in later[0]]
    soak.wrong += [f"{name} grew" for name, before, after in peaks if after > 1.1 * before]
    soak.wrong += ["the daemon printed a traceback"] * ("Traceback" in log)
    print(", ".join(f"{number:,} {event}" for event, number in soak.events.items()))
    print(tabulate(peaks, ["Peak", "Second third", "Last third"], tablefmt="github", floatfmt=".1f"))
    print("\n".join(soak.wrong) or "Every planted fault was found once, and nothing grew.")
    return bool(soak.wrong)


sys.exit(main())
