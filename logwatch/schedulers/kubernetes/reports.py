"""A pod's report as text: the sidecar's termination message, or the message of the agent's pod condition.

It is JSON lines, the most decisive first, because a kubelet cuts messages short in a pod of many containers.
It names no trial and no attempt. The controller takes those from the pod.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Struct, json
from msgspec.structs import fields, replace

from logwatch.model.ending import Ending, Hosts
from logwatch.model.finding import Finding
from logwatch.schedulers.kubernetes.names import REPORT_CONDITION
from logwatch.schedulers.kubernetes.objects import Metadata

MAX_REPORT_BYTES = 4096
_VERSION = 1
_SHORT_CHARS = 160


class PodReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    findings: tuple[Finding, ...] = ()
    endings: tuple[Ending, ...] = ()
    complete: bool = False
    """The pod has ended and its logs have been read to their end."""


class _Header(Struct):
    logwatch: int
    complete: bool


class _Line(Struct, omit_defaults=True):
    finding: Finding | None = None
    ending: Ending | None = None


def encode_report(report: PodReport) -> str:
    """At most `MAX_REPORT_BYTES`. To fit, it folds what repeats, shortens text, and last drops what matters least."""
    report = replace(report, endings=tuple(replace(ending, hosts=Hosts()) for ending in report.endings))
    for shrink in (_folded, _shortened):
        if sum(map(len, _lines(report))) > MAX_REPORT_BYTES:
            report = shrink(report)
    text = b""
    for line in _lines(report):
        if len(text) + len(line) > MAX_REPORT_BYTES:
            break
        text += line
    return text.decode()


def decode_report(text: str) -> PodReport | None:
    """None for text that is no report. Lines that are cut off or malformed are left out."""
    first, *rest = text[:MAX_REPORT_BYTES].split("\n")
    try:
        header = json.decode(first, type=_Header)
    except (DecodeError, RecursionError):
        return None
    if header.logwatch != _VERSION:
        return None
    lines = []
    for line in rest:
        with suppress(DecodeError, RecursionError):
            lines.append(json.decode(line, type=_Line))
    return PodReport(
        findings=tuple(line.finding for line in lines if line.finding),
        endings=tuple(line.ending for line in lines if line.ending),
        complete=header.complete,
    )


def report_patch(pod: Metadata, report: PodReport) -> tuple[str, dict[str, Any]]:
    """The path and the strategic merge patch that publish the agent's report. A new pod of the same name refuses it."""
    condition = {"type": REPORT_CONDITION, "status": "True", "message": encode_report(report)}
    body = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/status", body


def _lines(report: PodReport) -> Iterator[bytes]:
    """Node faults come first: without one, the error that it explains would stop the trial."""
    blamed = {(policy, one.file) for one in report.endings if one.error for policy in one.error.policies}
    ranked: list[tuple[int, object]] = []
    for finding in report.findings:
        if finding.action == "exclude_node":
            rank = 0
        elif finding.terminate or (finding.action and finding.when == "seen"):
            rank = 1
        else:
            rank = 3 if (finding.policy, finding.file) in blamed else 4 if finding.kind else 5
        ranked.append((rank, {"finding": _without_defaults(finding)}))
    ranked += [(2 if one.error or one.outcome else 4, _Line(ending=one)) for one in report.endings]
    for item in (_Header(_VERSION, report.complete), *(item for _, item in sorted(ranked, key=lambda one: one[0]))):
        yield json.encode(item) + b"\n"


def _without_defaults(finding: Finding) -> dict[str, object]:
    return {one.name: value for one in fields(Finding) if (value := getattr(finding, one.name)) != one.default}


def _folded(report: PodReport) -> PodReport:
    """One ending for logs that end alike, and one finding for each policy beside those that these endings blame."""
    alike: dict[object, Ending] = {}
    for ending in report.endings:
        error = ending.error
        key = ending.outcome, ending.signal, error and (error.policies or ending.signature, error.kind, error.after)
        first = alike.setdefault(key, ending)
        alike[key] = replace(first, progress=max(first.progress, ending.progress))
    blamed = {(policy, one.file) for one in alike.values() if one.error for policy in one.error.policies}
    kept: dict[tuple[str, str | None], dict[str, Finding]] = {}
    for finding in sorted(report.findings, key=lambda one: (one.policy, one.file) not in blamed):
        files = kept.setdefault((finding.policy, finding.node if finding.node_source == "group" else None), {})
        if not files or (finding.file not in files and (finding.policy, finding.file) in blamed):
            files[finding.file] = replace(finding)
        else:
            (files.get(finding.file) or next(iter(files.values()))).count += finding.count
    findings = tuple(finding for files in kept.values() for finding in files.values())
    return replace(report, findings=findings, endings=tuple(alike.values()))


def _shortened(report: PodReport) -> PodReport:
    def short(text: str) -> str:
        return text.encode()[:_SHORT_CHARS].decode(errors="ignore")

    findings = [
        replace(
            one,
            policy=short(one.policy),
            text=short(one.text),
            hint=short(one.hint) if one.hint and one.action else None,
        )
        for one in report.findings
    ]
    endings = [
        replace(one, error=replace(error, text=short(error.text), policies=tuple(map(short, error.policies))))
        if (error := one.error)
        else one
        for one in report.endings
    ]
    return replace(report, findings=tuple(findings), endings=tuple(endings))
