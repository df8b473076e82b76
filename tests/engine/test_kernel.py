"""The kernel cannot be made to log a GPU fault, so a file of its records stands in for it here."""

import os
import time
from contextlib import asynccontextmanager

import pytest

from logwatch.config.schema import Config, SourceConfig
from logwatch.engine.engine import open_engine
from logwatch.engine.kernel import KMSG, KernelLog, kernel_trial
from logwatch.model.trial import Attempt, Trial
from logwatch.policy.layers import builtin_layers
from tests.daemon import Daemon, append
from tests.support import eventually

XID = "NVRM: Xid (PCI:0000:06:00): 79, GPU has fallen off the bus."


def record(number, uptime=None, priority=4):
    return f"{priority},{number},{int((uptime or time.monotonic() + 0.01) * 1e6)},-;{XID}\n SUBSYSTEM=pci\n"


@asynccontextmanager
async def reading(tmp_path, boot="first"):
    config = Config(state=str(tmp_path / "state"), node="n1", sources=(SourceConfig(path=f"{tmp_path}/{{trial}}.log"),))
    (tmp_path / "kmsg").touch()
    async with open_engine(config, builtin_layers(), live=False) as engine:
        KernelLog(engine, str(tmp_path / "kmsg"), boot)
        yield engine


async def counts(engine):
    verdict = await engine.verdict(kernel_trial("n1"))
    return {finding.attempt: finding.count for finding in verdict.findings}


async def test_a_fault_excludes_the_node_for_the_trials_that_were_running_on_it(tmp_path):
    append(tmp_path / "files.log", "step 1\n")
    append(tmp_path / "kmsg", record(1, uptime=0.001))
    async with reading(tmp_path) as engine:
        here, there, files = Trial("here"), Trial("there"), await engine.find_trial("files")
        for trial, node in ((here, "n1"), (there, "n2")):
            engine.recorder.put_attempt(Attempt(trial, scheduler="slurm", nodes=(node, "n3"), started=time.time()))
        assert [(await engine.verdict(trial)).exclude_nodes for trial in (files, here, there)] == [(), (), ()]
        append(tmp_path / "kmsg", record(2))
        assert [(await engine.verdict(t)).exclude_nodes for t in (files, here, there)] == [("n1",), ("n1",), ()]


async def test_a_restart_neither_replays_nor_misses_and_a_new_boot_starts_over(tmp_path):
    append(tmp_path / "kmsg", record(7))
    async with reading(tmp_path) as engine:
        assert await counts(engine) == {0: 1}
    append(tmp_path / "kmsg", record(8) + record(9, priority=12))
    async with reading(tmp_path) as engine:
        assert await counts(engine) == {0: 2}
    (tmp_path / "kmsg").write_text(record(3))
    async with reading(tmp_path, boot="second") as engine:
        assert await counts(engine) == {0: 2, 1: 1}


@pytest.mark.skipif(os.geteuid() != 0 or not os.path.exists(KMSG), reason="only root may read the kernel log")
def test_the_real_kernel_log_is_read_once(tmp_path):
    (tmp_path / "config.yaml").write_text("kernel: true\nno_builtin: true\nnode: n1\npolicies: [any.yaml]\n")
    (tmp_path / "any.yaml").write_text("- {name: Any, pattern: '.'}\n")
    with Daemon(tmp_path, "-c", tmp_path / "config.yaml") as daemon:
        eventually(daemon.status)
        (before,) = daemon.verdict("kernel/n1")["findings"]
        daemon.stop()
        (after,) = daemon.start().verdict("kernel/n1")["findings"]
    assert after["count"] - before["count"] <= after["last_line"] - before["last_line"]
