"""The hook on a real Slurm 22.05, whose controller, nodes and jobs all share this machine with the daemon. Needs root.

A shell around the hook takes its time, from before it is started until it has exited.
"""

import fcntl
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, BenchmarkError, Row, wait_for
from logwatch.schedulers.slurm.jobs import read_jobs
from tests.integration.slurm.cluster import Cluster
from tests.integration.slurm.operating import Operator, doomed, first_time

ALONE = 20
DOOMED_ONE_IN = 10
_ISOLATED = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && "$@"; exit $?'
_TIMED = "#!/bin/bash\nbegan=$EPOCHREALTIME\n{hook}\necho $began $EPOCHREALTIME >> {times}\n"


def rows(bench: Bench) -> Iterator[Row]:
    tasks = bench.scaled(1000)
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", _ISOLATED, "-"]
    result = subprocess.run([*unshare, sys.executable, "-m", __name__, str(tasks)], capture_output=True, text=True)
    if result.returncode:
        raise BenchmarkError(result.stderr[-2000:])
    alone, together, stopped = json.loads(result.stdout)
    yield Row("The Slurm hook stops one doomed job, median", 1000 * statistics.median(alone), "ms", at_most=500)
    yield Row(f"The Slurm hook when {tasks:,} tasks end together, slowest", max(together), "s", at_most=2)
    yield Row(f"Of the {tasks // DOOMED_ONE_IN} doomed among them, stopped at once", 100 * stopped, "%", at_least=95)


def _seconds(times: Path, count: int) -> list[float]:
    wait_for("the hooks", lambda: times.exists() and times.read_text().count("\n") >= count, 1, 600)
    pairs = [line.split() for line in times.read_text().splitlines()[:count]]
    times.unlink()
    return [float(ended) - float(began) for began, ended in pairs]


def _measure(tasks: int) -> tuple[list[float], list[float], float]:
    slurm = Cluster("22.05", "EpilogSlurmctld={folder}/timed", cpus=tasks // 3 + 1)
    times, gate = slurm.out / "times", slurm.out / "gate"
    (slurm.folder / "timed").write_text(_TIMED.format(hook=slurm.hook, times=times))
    (slurm.folder / "timed").chmod(0o755)
    with slurm, Operator(slurm) as daemon, gate.open("w") as closed:
        for _ in range(ALONE):
            slurm.wait(slurm.submit(doomed(42)), "CANCELLED")
        alone = _seconds(times, ALONE)
        fcntl.flock(closed, fcntl.LOCK_EX)
        script = f"echo up; flock -s gate true; ((SLURM_ARRAY_TASK_ID % {DOOMED_ONE_IN})) && exit; {doomed(42)}"
        array = slurm.submit(first_time(script), f"--array=1-{tasks}")
        wait_for("the tasks", lambda: _all_up(slurm, array, tasks), 1, 600)
        wait_for("the daemon", lambda: daemon.metric("slurm_jobs") == tasks, 1)
        fcntl.flock(closed, fcntl.LOCK_UN)
        together = _seconds(times, tasks)
        wait_for("the queue to empty", lambda: not slurm.run("squeue", "-h"), 1, 600)
        stopped = sum(job.state == "CANCELLED" for job in read_jobs([array]))
    return alone, together, stopped / (tasks // DOOMED_ONE_IN)


def _all_up(slurm: Cluster, array: str, tasks: int) -> bool:
    return sum(path.stat().st_size > 0 for path in slurm.out.glob(f"slurm-{array}_*.out")) == tasks


if __name__ == "__main__":
    print(json.dumps(_measure(int(sys.argv[1]))))
