"""Answers from the records that the controller keeps on Kubernetes workloads."""

import asyncio
import getpass
import re
import time
from collections.abc import Iterator

from logwatch.errors import LogwatchError, UsageError
from logwatch.ledger.explanation import Explanation
from logwatch.ledger.history import resolve
from logwatch.model.verdict import Verdict
from logwatch.schedulers.kubernetes.api import Api, connect
from logwatch.schedulers.kubernetes.names import RELEASE_ANNOTATION
from logwatch.schedulers.kubernetes.objects import WorkloadObject
from logwatch.schedulers.kubernetes.record import Record
from logwatch.schedulers.kubernetes.recorded import read_records
from logwatch.schedulers.kubernetes.workloads import Workload

RELEASE_SECONDS = 15


class KubernetesDesk:
    def status(self) -> Iterator[Verdict]:
        records = asyncio.run(_records(""))
        verdicts = (record.history(records).verdict() for record in records)
        return (verdict for verdict in verdicts if verdict.findings or not verdict.retry)

    def explain(self, name: str) -> Explanation:
        record, records = _find(name)
        return Explanation.of(record.history(records), record.decisions)

    def verdict(self, name: str, exit_code: int | None) -> Verdict:
        record, records = _find(name)
        if exit_code is not None:
            raise UsageError("--exit-code: on Kubernetes, a pod's status tells how it ended")
        return record.history(records).verdict()

    def release(self, name: str) -> Verdict:
        record, records = _find(name)
        peers = [other.workload for other in records if record.runs_with(other)]
        asyncio.run(_release(record.workload, peers))
        return self.verdict(record.workload.trial.id, None)


async def _records(name: str) -> list[Record]:
    full = re.fullmatch(r"k8s/([-a-z0-9]+)/[^/]+", name)
    async with connect() as api:
        return await read_records(api, full and full[1])


def _find(name: str) -> tuple[Record, list[Record]]:
    records = asyncio.run(_records(name))
    by_trial = {record.workload.trial: record for record in records}
    return by_trial[resolve(name, by_trial)], records


async def _release(workload: Workload, peers: list[Workload]) -> None:
    """Only the controller writes records. This asks it to, for the whole gang, and waits."""
    async with connect() as api:
        if (found := await api.get(workload.path, WorkloadObject)) and found.has_ended:
            raise LogwatchError(
                f"{workload.trial.id} has ended, and Kubernetes never revives a {workload.kind}: create it again"
            )
        for member in (workload, *peers):
            metadata = {"uid": member.uid, "annotations": {RELEASE_ANNOTATION: getpass.getuser()}}
            await api.patch(member.path, {"metadata": metadata}, WorkloadObject)
        deadline = time.monotonic() + RELEASE_SECONDS
        for member in (workload, *peers):
            while await _is_asking(api, member):
                if time.monotonic() > deadline:
                    raise LogwatchError(
                        f"no controller answered in {RELEASE_SECONDS} s. The release holds once one runs"
                    )
                await asyncio.sleep(0.1)


async def _is_asking(api: Api, workload: Workload) -> bool:
    found = await api.get(workload.path, WorkloadObject)
    return found is not None and RELEASE_ANNOTATION in found.metadata.annotations
