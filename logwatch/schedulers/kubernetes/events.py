"""A record's story as Events on its workload. Each has a name that follows from it, so sending twice is harmless."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from logwatch.model.decision import Decision
from logwatch.schedulers.kubernetes.record import Record
from logwatch.schedulers.kubernetes.workloads import API_VERSIONS, Workload
from logwatch.text import printable

_MESSAGE_CHARS = 1000
_KEPT_SECONDS = 3600
"""How long an API server keeps an Event by default. One that has expired is not sent again."""


def events_of(record: Record, now: float) -> Iterator[dict[str, Any]]:
    told = [
        (one.at, "NodeExcluded" if one.action == "exclude_node" else "RetriesCancelled", _evidence(one))
        for one in record.decisions
    ]
    told += [(one.at, "Released", f"Exclusions and cancellation lifted by {one.by}") for one in record.releases]
    for at, reason, message in sorted(told):
        if now - at < _KEPT_SECONDS:
            yield event(record.workload, reason, message, at, key=str(at))


def event(workload: Workload, reason: str, message: str, at: float, key: str = "") -> dict[str, Any]:
    digest = hashlib.sha256(f"{workload.uid} {key} {message}".encode(errors="replace")).hexdigest()
    time = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {
        "metadata": {"name": f"{workload.name[:200]}.{digest[:16]}"},
        "involvedObject": {
            "apiVersion": API_VERSIONS[workload.kind],
            "kind": workload.kind,
            "namespace": workload.namespace,
            "name": workload.name,
            "uid": workload.uid,
        },
        "type": "Normal" if reason == "Released" else "Warning",
        "reason": reason,
        "message": printable(message)[:_MESSAGE_CHARS],
        "source": {"component": "logwatch"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }


def _evidence(decision: Decision) -> str:
    hint = decision.finding and decision.finding.hint
    return decision.summary.removeprefix(f"{decision.trial}: ") + (f" Hint: {hint}" if hint else "")
