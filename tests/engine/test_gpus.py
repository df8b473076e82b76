"""Files stand in for the kernel log and for the NVIDIA driver's folder, neither of which a test can make say this."""

import shutil
import time

import pytest

from logwatch.config.schema import Config, SourceConfig
from logwatch.engine.engine import open_engine
from logwatch.engine.kernel import KernelLog
from logwatch.policy.layers import builtin_layers
from tests.daemon import append

HOLDS = {"first": "/dev/nvidia0", "second": "/dev/nvidia1", "unsaid": "/dev/nvidiactl"}


@pytest.mark.parametrize(
    ("line", "found", "excluded"),
    [
        ("(PCI:0000:3b:00): 79, GPU has fallen off the bus.", ["second"], ["second"]),
        ("(PCI:0000:af:00): 79, GPU has fallen off the bus.", ["unsaid"], ["unsaid"]),
        ("(PCI:0000:ff:00): 79, GPU has fallen off the bus.", [*HOLDS], [*HOLDS]),
        ("(PCI:0000:06:00): 31, pid=14292, name=python, MMU Fault", ["first"], []),
        ("(PCI:0000:af:00): 31, pid=14292, name=python, MMU Fault", [], []),
    ],
)
async def test_a_gpus_fault_goes_to_the_trial_that_holds_it(tmp_path, line, found, excluded):
    for minor, bus in enumerate(("06", "3b", "af")):
        append(tmp_path / f"gpus/0000:{bus}:00.0/information", f"Model: \t\t NVIDIA A100\nDevice Minor: \t {minor}\n")
    for name, device in HOLDS.items():
        append(tmp_path / f"{name}.yaml", f"resources: {{devices: ['{device}:/dev/nvidia0']}}")
        append(tmp_path / f"{name}.log", "step 1\n")
    source = SourceConfig(path=f"{tmp_path}/{{trial}}.log", config=f"{tmp_path}/{{trial}}.yaml")
    config = Config(state=str(tmp_path / "state"), node="n1", sources=(source,))
    (tmp_path / "kmsg").touch()
    async with open_engine(config, builtin_layers(), live=False) as engine:
        KernelLog(engine, str(tmp_path / "kmsg"), "boot", str(tmp_path / "gpus"))
        shutil.rmtree(tmp_path / "gpus/0000:3b:00.0")
        trials = [await engine.find_trial(name) for name in HOLDS]
        for trial in trials:
            await engine.read_to_end(trial)
        append(tmp_path / "kmsg", f"4,1,{int((time.monotonic() + 0.01) * 1e6)},-;NVRM: Xid {line}\n")
        verdicts = [await engine.verdict(trial) for trial in trials]
    assert [verdict.trial for verdict in verdicts if verdict.findings] == found
    assert [verdict.trial for verdict in verdicts if verdict.exclude_nodes] == excluded
