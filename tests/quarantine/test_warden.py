"""The daemon's side of quarantine. The integration suites drive real schedulers; this one can be made to fail."""

import json
import os

import pytest

from logwatch.config.schema import Config, QuarantineConfig
from logwatch.engine.engine import open_engine
from logwatch.engine.kernel import KernelLog
from logwatch.errors import LogwatchError
from logwatch.ledger.nodes import Nodes
from logwatch.model.quarantine import NodeState
from logwatch.policy.layers import builtin_layers, parse_layers
from logwatch.quarantine import warden
from logwatch.quarantine.releases import release_node
from logwatch.quarantine.warden import Warden
from tests.daemon import Daemon, append, fetch
from tests.engine.test_kernel import record
from tests.quarantine.suite import kernel_fault
from tests.receiver import receiver
from tests.support import ECC, eventually, json_lines, logwatch


class Scheduler:
    def __init__(self):
        self.out, self.during_drain = set(), lambda: None

    async def nodes(self):
        return [NodeState(name, name in self.out, name in self.out) for name in ("n1.example", "n2", "n3")]

    async def take_out(self, node, reason):
        self.during_drain()
        self.out.add(node)

    async def put_back(self, node):
        self.out.discard(node)


def engine_at(tmp_path, quarantine=True, layers=()):
    config = Config(state=str(tmp_path), node="n1", quarantine=QuarantineConfig() if quarantine else None)
    return open_engine(config, builtin_layers() + layers, live=False)


async def test_a_kernel_fault_drains_for_its_policys_ttl_once_the_scheduler_obeys(tmp_path, monkeypatch):
    def refuse():
        raise LogwatchError("refused")

    monkeypatch.setattr(warden, "SURVEY_SECONDS", 0)
    append(tmp_path / "kmsg", record(1))
    layer = b"- {name: GPU lost, quarantine_for: 4h}\n- {name: Xid GPU fault, quarantine_for: 1h}"
    async with engine_at(tmp_path, layers=parse_layers(layer, "layer", True)) as engine:
        KernelLog(engine, str(tmp_path / "kmsg"), "boot").read()
        engine.recorder.commit()
        keeper = Warden(engine, [scheduler := Scheduler()], lambda: None)
        scheduler.during_drain = refuse
        with pytest.raises(LogwatchError, match="refused"):
            await keeper.make_round()
        scheduler.during_drain = lambda: None
        await keeper.make_round()
        standing = Nodes(engine.ledger).standing("n1")
        assert (scheduler.out, standing.stage, round(standing.until - standing.since)) == ({"n1.example"}, "out", 14400)


async def test_a_release_during_the_drain_is_carried_out_even_with_quarantine_switched_off(tmp_path):
    scheduler = Scheduler()
    async with engine_at(tmp_path) as engine:
        kernel_fault(engine.ledger, "n2")
        scheduler.during_drain = lambda: release_node(engine.ledger, "n2", "by root")
        await Warden(engine, [scheduler], lambda: None).make_round()
    assert scheduler.out == {"n2"}
    async with engine_at(tmp_path, quarantine=False) as engine:
        kernel_fault(engine.ledger, "n3")
        await Warden(engine, [scheduler], lambda: None).make_round()
        assert (scheduler.out, Nodes(engine.ledger).standings()) == (set(), {})


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make other users' files")
def test_without_a_scheduler_it_is_recorded_and_alerted(tmp_path):
    for owner in (1001, 1002, 1003):
        append(tmp_path / f"t{owner}.log", ECC)
        os.chown(tmp_path / f"t{owner}.log", owner, -1)
    with receiver() as (url, requests):
        append(tmp_path / "config.yaml", f"node: n1\nquarantine: {{}}\nwebhooks: ['{url}']\n")
        with Daemon(tmp_path, "-c", tmp_path / "config.yaml", f"{tmp_path}/{{trial}}.log") as daemon:
            bodies = [json.loads(requests.get(timeout=30)[1]) for _ in range(4)]
            assert [body["node"] for body in bodies if body["action"] == "quarantine_node"] == ["n1"]
            eventually(lambda: daemon.metric("quarantined_nodes") == daemon.metric("repeat_offender_nodes") == 1)
            assert daemon.command("nodes").stdout.split("\n")[1].split()[:5] == ["n1", "quarantined", "0", "3", "3"]
            assert fetch(f"{daemon.url}/api/v1/nodes/releases", b'{"node": "n1"}', daemon.token)[0] == 200
            daemon.stop()
            assert json_lines(daemon.start().command("nodes", "--json")) == []
            assert "unknown node: n9" in daemon.command("nodes", "release", "n9").stderr


@pytest.mark.parametrize("section", ["{owners: 1}", "{max_share: 10}", "{max_node: 1}", "{window: 0}"])
def test_an_unsafe_or_mistyped_section_is_refused(tmp_path, section):
    append(tmp_path / "config.yaml", f"quarantine: {section}\n")
    result = logwatch("check", "-c", tmp_path / "config.yaml")
    assert result.returncode == 2 and "config.yaml:1" in result.stderr
