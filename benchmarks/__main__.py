"""Measures logwatch and its peers side by side, and prints a Markdown table. Exits 1 unless every target is met.

Each module in `workloads/` is one choice for --only, and has `rows(bench) -> Iterator[Row]`.
"""

import argparse
import importlib
import os
import pkgutil
import platform
import resource
import sys
import tempfile
import time
from pathlib import Path

import psutil
from tabulate import tabulate

from benchmarks import workloads
from benchmarks.bench import Bench, BenchmarkError
from benchmarks.tools import versions


def hardware() -> str:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    model = models[0].partition(": ")[2] if models else platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    return f"{model}, {os.cpu_count()} cores, {memory:.0f} GiB, Linux {platform.release()}"


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--logs", type=Path, required=True, help="real training logs: a folder or a tar archive")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it works; judges no target")
    args = parser.parse_args()
    if not args.logs.exists():
        parser.error(f"{args.logs} does not exist")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    table, passed = [], True
    with tempfile.TemporaryDirectory(prefix="logwatch-bench-") as scratch:
        # An installed logwatch starts from compiled bytecode.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        bench = Bench(args.logs.absolute(), Path(scratch), args.quick)
        for name in args.only:
            started = time.monotonic()
            try:
                for row in importlib.import_module(f"benchmarks.workloads.{name}").rows(bench):
                    result = "not judged" if args.quick else "met" if row.met else "**missed**"
                    table.append([*row.cells(), result if row.has_target else ""])
                    passed &= args.quick or row.met
            except BenchmarkError as error:
                print(f"{name}: {error}", file=sys.stderr)
                table.append([name, "", "", "", "", "**failed**"])
                passed = False
            print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)

    header = ["Work", "logwatch", "Compared with", "Ratio", "Target", "Result"]
    print(tabulate(table, header, tablefmt="github", disable_numparse=True))
    print(f"\n{hardware()}. Python {platform.python_version()}, {versions()}.")
    print("CPU is user plus system time of the whole process, children included. Memory is the peak resident set.")
    if args.quick:
        print("With --quick the inputs are small, and start-up outweighs the work.")
    return 0 if passed else 1


sys.exit(main())
