"""Pods as an API server would send them, and the controller's record of them."""

from datetime import UTC, datetime

import msgspec

from logwatch.pipeline.tally import Origin
from logwatch.schedulers.kubernetes.names import REPORT_CONDITION
from logwatch.schedulers.kubernetes.objects import Pod
from logwatch.schedulers.kubernetes.record import Record
from logwatch.schedulers.kubernetes.reports import PodReport, encode_report
from logwatch.schedulers.kubernetes.runs import run_of
from logwatch.schedulers.kubernetes.workloads import Workload
from tests.decisions.logs import report, traceback

JOB = Workload("Job", "team", "train", "uid-1")


def at(seconds):
    return datetime.fromtimestamp(1_000_000 + seconds, UTC)


def read(logs):
    found = report({Origin(file, "any", "scheduler"): text for file, text in logs.items()})
    return PodReport(findings=found.findings, endings=found.endings, complete=True)


def pod(name, node="n1", made=0, ended=None, error=None, exit_code=1, text=None, metadata=None, spec=None, **status):
    """`error` is what its log ends with. `text` is its report, already encoded."""
    if error:
        text = encode_report(read({"/logs/train.log": traceback(error)}))
    if text:
        status["conditions"] = [
            *status.get("conditions", ()),
            {"type": REPORT_CONDITION, "status": "True", "message": text},
        ]
    if ended is not None:
        state = {"terminated": {"exitCode": exit_code, "finishedAt": at(ended)}}
        status |= {
            "phase": "Failed" if exit_code else "Succeeded",
            "containerStatuses": [{"name": "c", "state": state}],
        }
    metadata = {"name": name, "uid": f"uid-{name}", "creationTimestamp": at(made)} | (metadata or {})
    return msgspec.convert({"metadata": metadata, "spec": {"nodeName": node} | (spec or {}), "status": status}, Pod)


def deleted(seconds):
    return {"deletionTimestamp": at(seconds + 30), "deletionGracePeriodSeconds": 30}


def record_of(*pods, workload=JOB):
    return Record(workload=workload).with_runs(map(run_of, pods))


def verdict_on(*pods):
    return record_of(*pods).history().verdict()
