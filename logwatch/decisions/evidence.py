"""Turns readers' reports into one account of each attempt: every line once, and released lines not at all."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from logwatch.model.ending import Ending
from logwatch.model.finding import Finding
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt

DEFAULT_SOURCES = ("flag", "host")


class Evidence(Struct):
    attempt: Attempt
    findings: list[Finding]
    endings: list[Ending]
    fresh_endings: list[Ending]
    """Those that no release covers."""
    released: bool
    """It no longer counts against the trial's limits."""


def gather(reports: Sequence[Report], attempts: Sequence[Attempt], releases: Sequence[Release]) -> list[Evidence]:
    """In the order of the attempts."""
    records = {attempt.number: attempt for attempt in sorted(attempts, key=lambda one: one.outcome != "running")}
    newest: dict[int, dict[str, Report]] = {number: {} for number in records}
    for report in sorted(reports, key=lambda one: (one.reader, one.sequence, one.complete)):
        newest.setdefault(report.attempt, {})[report.reader] = report
    latest = max(newest)
    gathered = []
    for number, by_reader in sorted(newest.items()):
        attempt = records.get(number) or Attempt(reports[0].trial, number, "unknown")
        if number < latest and attempt.outcome == "running":
            attempt = replace(attempt, outcome="unknown")
        lifted = [report for release in releases for report in release.reports if report.attempt == number]
        endings, old = _endings(by_reader.values()), _endings(lifted)
        gathered.append(
            Evidence(
                attempt,
                _beyond(_findings(by_reader.values()), _findings(lifted)),
                list(endings.values()),
                [new for file, new in endings.items() if file not in old or new.position > old[file].position],
                any(number in release.ended_attempts for release in releases),
            )
        )
    return gathered


def _findings(reports: Iterable[Report]) -> dict[object, Finding]:
    """Of two readers of one file, the one that has read further counts."""
    found: dict[object, Finding] = {}
    for report in reports:
        for finding in report.findings:
            key: object = finding.key
            if finding.node_source in DEFAULT_SOURCES:
                # Each reader of a shared file takes its lines for its own node's.
                key = replace(finding, node=None).key, finding.line, finding.text
            if known := found.get(key):
                node = finding.node if finding.node == known.node else None
                finding = replace(max(known, finding, key=lambda one: one.count), node=node)
            found[key] = finding if finding.attempt == report.attempt else replace(finding, attempt=report.attempt)
    return found


def _beyond(findings: dict[object, Finding], lifted: dict[object, Finding]) -> list[Finding]:
    fresh = []
    for key, finding in findings.items():
        if (old := lifted.get(key)) is None:
            fresh.append(finding)
        elif finding.count > old.count:
            fresh.append(replace(finding, count=finding.count - old.count, line=finding.last_line or finding.line))
    return fresh


def _endings(reports: Iterable[Report]) -> dict[str, Ending]:
    endings = sorted((one for report in reports for one in report.endings), key=lambda one: (one.file, one.position))
    return {ending.file: ending for ending in endings}
