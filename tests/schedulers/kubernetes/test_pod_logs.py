import shutil
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import msgspec
import pytest

from logwatch.config.schema import Config
from logwatch.engine.engine import open_engine
from logwatch.engine.kernel import KernelLog
from logwatch.policy.layers import builtin_layers
from logwatch.schedulers.kubernetes.objects import Pod
from logwatch.schedulers.kubernetes.pod_logs import PodLogs
from logwatch.tailer.cursor import Layering
from tests.daemon import append
from tests.readers import cri, kernel_record, policies_of
from tests.support import ECC, OOM


def failed_pod(restarts=0, began=100, ended=0, **exit_codes):
    """`began` and `ended` are seconds ago."""

    def status(name, code):
        end = {"exitCode": code, "finishedAt": datetime.fromtimestamp(time.time() - ended, UTC)}
        return {"name": name, "restartCount": restarts, "state": {"terminated": end}}

    created = datetime.fromtimestamp(time.time() - began, UTC)
    statuses = [status(*one) for one in ({"train": 1} | exit_codes).items()]
    pod = {
        "metadata": {"namespace": "ml", "name": "t", "uid": "u", "creationTimestamp": created},
        "spec": {"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]},
        "status": {"phase": "Failed", "containerStatuses": statuses},
    }
    return msgspec.convert(pod, Pod)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ml_t_u"


@asynccontextmanager
async def following(folder, pod):
    root = folder.parent
    (root / "kmsg").touch()
    async with open_engine(Config(state=str(root / "state"), node="n1"), builtin_layers(), live=False) as engine:
        yield PodLogs(engine, str(root), pod, Layering(), KernelLog(engine, str(root / "kmsg"))), engine


async def final_report(folder, pod):
    async with following(folder, pod) as (logs, _):
        await logs.finish(pod)
        return logs.report(pod)


def last_errors(report):
    return {"/".join(one.file.split("/")[-2:]): one.error and one.error.policies[0] for one in report.endings}


async def test_every_run_of_a_container_gives_findings_and_only_the_last_an_ending(folder):
    append(folder / "train/0.log", cri(OOM))
    append(folder / "train/1.log", cri("step 1"))
    report = await final_report(folder, failed_pod(restarts=1))
    assert (report.complete, policies_of(report)) == (True, {"CUDA OOM": 1})
    assert last_errors(report) == {"train/1.log": None}


async def test_a_container_that_did_not_fail_the_pod_gives_no_ending(folder):
    for container in ("train", "helper", "proxy"):
        append(folder / container / "0.log", cri(OOM))
    assert last_errors(await final_report(folder, failed_pod(helper=0))) == {"train/0.log": "CUDA OOM"}


@pytest.mark.parametrize(("last", "error"), [("", "ECC Error"), (OOM, "CUDA OOM")])
async def test_rotations_from_before_the_pod_was_seen_are_read_and_the_newest_gives_the_ending(folder, last, error):
    append(folder / "train/0.log.20250101-000000", cri("step 1") * 100_000 + cri(ECC))
    append(folder / "train/0.log.20250101-000000.tmp", cri(ECC))
    append(folder / "train/0.log", cri(last))
    report = await final_report(folder, failed_pod())
    assert policies_of(report)["ECC Error"] == 1
    assert last_errors(report) == {"train/0.log": error}


@pytest.mark.parametrize("restart", [False, True])
async def test_a_line_that_a_rotation_splits_counts_once(folder, restart):
    pod, log = failed_pod(), folder / "train/0.log"
    append(log, cri(OOM) + cri(ECC[:40], "P"))
    async with following(folder, pod) as (logs, engine):
        await engine.tailer.find()
        await engine.read_to_end(logs.trial)
        log.rename(folder / "train/0.log.20250101-000000")
        append(log, cri(ECC[40:]))
        if not restart:
            await logs.finish(pod)
    counts = policies_of(await final_report(folder, pod))
    assert (counts["CUDA OOM"], counts["ECC Error"]) == (1, 1)


async def test_a_report_is_not_complete_without_the_logs(folder):
    assert not (await final_report(folder, failed_pod())).complete


async def test_a_complete_report_outlives_the_logs(folder):
    append(folder / "train/0.log", cri(OOM))
    report = await final_report(folder, failed_pod())
    shutil.rmtree(folder)
    assert await final_report(folder, failed_pod()) == report


async def test_a_pod_that_is_seen_late_gets_the_kernel_faults_of_its_own_lifetime(folder):
    append(folder / "train/0.log", cri("step 1"))
    for number, ago in enumerate((25, 15, 1)):
        append(folder.parent / "kmsg", kernel_record(number, time.monotonic() - ago))
    (finding,) = (await final_report(folder, failed_pod(began=20, ended=10))).findings
    assert (finding.action, finding.node, finding.line, finding.count) == ("exclude_node", "n1", 1, 1)
