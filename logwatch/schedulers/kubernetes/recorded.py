"""Reads the controller's records with a person's own rights."""

import asyncio

from logwatch.schedulers.kubernetes.api import Api, ApiError
from logwatch.schedulers.kubernetes.names import RECORD_LABEL
from logwatch.schedulers.kubernetes.objects import WorkloadObject
from logwatch.schedulers.kubernetes.record import Record, read_record
from logwatch.schedulers.kubernetes.workloads import API_VERSIONS, Workload, collection


async def read_records(api: Api, namespace: str | None = None) -> list[Record]:
    """Of all namespaces if none is given or, for someone who may not list them all, of the kubeconfig's."""
    try:
        by_kind = await asyncio.gather(*(_of_kind(api, kind, namespace) for kind in API_VERSIONS))
    except ApiError as error:
        if error.status != 403 or namespace:
            raise
        return await read_records(api, api.namespace)
    records = (record for records in by_kind for record in records if record.runs)
    return sorted(records, key=lambda record: record.workload.trial.id)


async def _of_kind(api: Api, kind: str, namespace: str | None) -> list[Record]:
    try:
        page = await api.list(collection(kind, namespace), WorkloadObject, labelSelector=RECORD_LABEL)
    except ApiError as error:
        if kind == "Job" or error.status not in (403, 404):
            raise
        return []
    return [read_record(Workload.of(kind, found.metadata), found.metadata) for found in page.items]
