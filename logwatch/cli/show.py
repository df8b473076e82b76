"""Verdicts, as a person reads them."""

import sys
from collections.abc import Iterable, Iterator

import click

from logwatch.cli.output import print_json
from logwatch.model.finding import Finding
from logwatch.model.verdict import Verdict
from logwatch.text import OWN_PREFIX, printable

MAX_DECISIVE = 10
MAX_OTHERS = 5


def print_verdict(verdict: Verdict, as_json: bool) -> None:
    if as_json:
        print_json(verdict)
    else:
        print_lines(describe(verdict))


def print_lines(lines: Iterable[str]) -> None:
    """Output that is not a terminal may be a job's log, where quoted evidence must not match again."""
    mark = "" if sys.stdout.isatty() else OWN_PREFIX
    click.echo("\n".join(line and mark + printable(line) for line in lines))


def describe(verdict: Verdict) -> list[str]:
    """The verdict, then its evidence with hints, then what else was found. Safe to print."""
    lines = [f"{verdict.trial}: {_headline(verdict)}", f"  {verdict.reason}"]
    evidence = (verdict.cancellation, *verdict.exclusions, verdict.cause)
    decisive = {_identity(finding): finding for finding in evidence if finding}
    hints = set()
    for finding in list(decisive.values())[:MAX_DECISIVE]:
        lines += _evidence(finding)
        if finding.hint and finding.hint not in hints:
            hints.add(finding.hint)
            lines.append(f"    hint: {' '.join(finding.hint.split())}")
    others = [finding for finding in verdict.findings if _identity(finding) not in decisive]
    for finding in others[:MAX_OTHERS]:
        lines += _evidence(finding, "also seen: " if decisive else "seen: ")
    if left_out := len(others[MAX_OTHERS:]) + max(0, len(decisive) - MAX_DECISIVE):
        lines.append(f"  and {left_out:,} more, which --json lists")
    lines += [f"  held back: {guard}" for guard in verdict.guards]
    return [printable(line) for line in lines]


def _headline(verdict: Verdict) -> str:
    without = ", ".join(verdict.exclude_nodes)
    if not verdict.retry:
        answer = "stop"
    elif verdict.outcome == "succeeded":
        answer = f"succeeded, but exclude {without}" if without else "succeeded"
    elif without:
        answer = f"retry, and exclude {without}"
    else:
        answer = (
            "retry" if verdict.cause or verdict.outcome not in ("running", "unknown") else "nothing forbids a retry"
        )
    notes = [f"attempt {verdict.attempt}"] if verdict.attempt else []
    notes += [] if verdict.outcome in ("succeeded", "unknown") else [verdict.outcome]
    notes += [] if verdict.final else ["provisional"]
    return f"{answer} ({', '.join(notes)})" if notes else answer


def _evidence(finding: Finding, lead: str = "") -> Iterator[str]:
    details = [finding.node] if finding.node and finding.node_source != "host" else []
    details += [] if finding.rank is None else [f"rank {finding.rank}"]
    details += [f"{finding.count:,} times"] if finding.count > 1 else []
    about = f" ({', '.join(details)})" if details else ""
    place = f" at {finding.file}:{finding.line}" if finding.file else ""
    yield f"  {lead}{finding.policy}{about}{place}"
    yield f"    | {finding.text.strip()}"


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.attempt, finding.policy, finding.node
