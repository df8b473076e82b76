"""An engine in the test's own process, and what it has recorded."""

import asyncio
import os
import time
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from logwatch.config.schema import Config, SourceConfig
from logwatch.engine.engine import open_engine
from logwatch.policy.layers import parse_layers
from tests.daemon import append

POLICIES = rb"""
- {name: fault, pattern: 'FAULT \w+', action: exclude_node}
- {name: doom, pattern: '^DOOM', action: cancel_retries}
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
NOBODY = 65534


def rotate(path, text):
    for number in range(9, 0, -1):
        if os.path.exists(f"{path}.{number}"):
            os.rename(f"{path}.{number}", f"{path}.{number + 1}")
    path.rename(f"{path}.1")
    append(path, text)


async def until(probe, timeout=20):
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        await asyncio.sleep(0.005)
    return value


def findings(engine):
    """All that are committed."""
    trials = engine.ledger.trials_with_findings()
    return [finding for trial in trials for report in engine.ledger.reports(trial) for finding in report.findings]


def counts(engine):
    """Committed matches, by the last part of the trial's id."""
    found = Counter()
    for trial in engine.ledger.trials_with_findings():
        for report in engine.ledger.reports(trial):
            found[os.path.basename(trial.id)] += sum(finding.count for finding in report.findings)
    return dict(found)


async def caught_up(engine):
    await engine.tailer.find()
    await engine.tailer.read_to_end(list(engine.tailer.files.values()))
    engine.recorder.commit()
    return counts(engine)


async def comes_to(engine, expected):
    """The engine gets to these counts by itself, and reading to the end then adds nothing."""
    try:
        await until(lambda: counts(engine) == expected)
    finally:
        assert counts(engine) == expected
    assert await caught_up(engine) == expected


@asynccontextmanager
async def following(folder, *patterns, live=True, policies=POLICIES, user_layer=None, **settings):
    sources = tuple(SourceConfig(path=str(folder / "logs" / text), config=user_layer) for text in patterns)
    config = Config(state=str(folder / "state"), sources=sources, node="here", **settings)
    async with open_engine(config, parse_layers(policies, "policies.yaml", True), live) as engine:
        yield engine


@asynccontextmanager
async def running(job):
    task = asyncio.ensure_future(job)
    try:
        yield
    finally:
        if task.done():
            task.result()
        task.cancel()
