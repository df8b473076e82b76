"""How often `logwatch scan` is right with no configuration.

    python benchmarks/accuracy.py [CASES.jsonl ...] [--successful FOLDER]

Exits 1 if any action is wrong, or if a case file gets under 95% of its expected actions.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

LOGWATCH = Path(sys.executable).with_name("logwatch")
CASE_FILES = sorted((Path(__file__).parent.parent / "tests" / "fixtures").glob("*-cases.jsonl"))
TARGET = 0.95

Json = dict[str, Any]
Grade = Literal["right", "tolerated", "missed", "wrong"]


@dataclass(frozen=True)
class Result:
    case: Json
    verdict: Json

    @property
    def grade(self) -> Grade:
        """Where a case gives `forbid`, any outcome outside it is tolerated."""
        taken = actions(self.verdict)
        if taken == {self.case["expect"]} - {"none"}:
            return "right"
        if "forbid" in self.case:
            return "wrong" if (taken or {"none"}) & set(self.case["forbid"]) else "tolerated"
        return "wrong" if taken else "missed"


def actions(verdict: Json) -> set[str]:
    taken = {"exclude_node": verdict["exclude_nodes"], "cancel_retries": not verdict["retry"]}
    return {action for action, held in taken.items() if held}


def scan(folder: Path) -> list[Json]:
    """The verdict of each log below a folder. No exit status is given."""
    command = [str(LOGWATCH), "scan", "--json", "--node", "node01", str(folder)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def run_cases(path: Path) -> list[Result]:
    cases = [json.loads(line) for line in path.read_bytes().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            Path(folder, f"{case['id']}.log").write_bytes(case["log"].removesuffix("\n").encode() + b"\n")
        verdicts = {Path(verdict["trial"]).stem: verdict for verdict in scan(Path(folder))}
    return [Result(case, verdicts[case["id"]]) for case in cases]


def report_cases(path: Path) -> bool:
    results = run_cases(path)
    wrong = sum(result.grade == "wrong" for result in results)
    expected = Counter(result.grade for result in results if result.case["expect"] != "none")
    print(
        f"{path.name}: {len(results)} cases, {wrong} wrong actions; of {expected.total()} expected actions "
        f"{expected['right']} taken, {expected['tolerated']} tolerably left, {expected['missed']} missed"
    )
    for result in results:
        if result.grade != "right":
            print(f"  {result.grade}: {result.case['id']} expects {result.case['expect']}: {result.verdict['reason']}")
    return not wrong and expected["right"] + expected["tolerated"] >= TARGET * expected.total()


def report_successful(folder: Path) -> bool:
    verdicts = scan(folder)
    alarms = [verdict for verdict in verdicts if actions(verdict)]
    print(f"{folder.name}: {len(verdicts)} logs, {len(alarms)} with an exclusion or a stop")
    for verdict in alarms:
        print(f"  wrong: {verdict['trial']}: {verdict['reason']}")
    fired = Counter(policy for verdict in verdicts for policy in {found["policy"] for found in verdict["findings"]})
    for policy, logs in fired.most_common():
        print(f"  {policy} matched in {logs} logs")
    return not alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path, default=CASE_FILES, help="default: those in tests/fixtures")
    parser.add_argument("--successful", type=Path, metavar="FOLDER", help="logs of runs that all succeeded")
    options = parser.parse_args()
    passed = [report_cases(path) for path in options.cases]
    if options.successful:
        passed.append(report_successful(options.successful))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
