"""The kernel cannot be made to log a GPU fault. The image's tests read the real ring."""

import pytest

from logwatch.config.schema import Config
from logwatch.engine import dmesg
from logwatch.engine.engine import open_engine
from logwatch.engine.kernel import kernel_trial
from logwatch.errors import UsageError
from logwatch.policy.layers import builtin_layers
from tests.readers import XID


@pytest.fixture
def ring(monkeypatch):
    lines = []
    monkeypatch.setattr(dmesg, "read_ring", lambda: "".join(f"{line}\n" for line in lines).encode())
    return lines


def engine_on(folder):
    return open_engine(Config(state=str(folder), node="n1"), builtin_layers(), live=False)


async def faults(engine):
    (finding,) = (await engine.verdict(kernel_trial("n1"))).findings
    return finding.count


async def test_each_of_the_kernels_records_counts_once_as_the_ring_turns_and_across_a_restart(tmp_path, ring):
    ring += ["<6>[    0.000000] Linux", f"<4>[    1.000001] {XID}", f"<12>[    2.000000] {XID}"]
    async with engine_on(tmp_path) as engine:
        dmesg.Dmesg(engine)
        assert [await faults(engine), await faults(engine)] == [1, 1]
        ring[:] = [f"<4>[123456.000001][ T1234] {XID}"]
        assert await faults(engine) == 2
    ring.append(f"<4>[123457.000001] {XID}")
    async with engine_on(tmp_path) as engine:
        dmesg.Dmesg(engine)
        assert await faults(engine) == 3


async def test_records_without_times_are_refused(tmp_path, ring):
    ring.append(f"<4>{XID}")
    async with engine_on(tmp_path) as engine:
        with pytest.raises(UsageError, match=r"printk\.time"):
            dmesg.Dmesg(engine)
