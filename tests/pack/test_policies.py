"""What holds for every built-in policy, and which policy takes which line."""

import pytest

from logwatch.matcher.matcher import matcher_for
from logwatch.patterns import compile_pattern
from logwatch.pipeline.examples import failed_examples
from logwatch.policy.layers import builtin_layers
from logwatch.policy.merge import merge

PACK = merge(builtin_layers()).policies
EXCLUDING_XIDS = {46, 48, 54, 62, 64, 74, 79, 95, 110, 119, 120, 136, 140, 143, 155, 156, 158, 171, 172}


def matching(line):
    return matcher_for(PACK).policies_for(line.encode())


def excludes_at_once(line):
    return any(p.action == "exclude_node" and p.when == "seen" and p.count == 1 for p in matching(line))


def test_every_policy_has_a_name_a_hint_and_examples_of_both_sorts():
    assert [p.label for p in PACK if not (p.name and p.hint and p.examples.match and p.examples.ignore)] == []


def test_examples_hold():
    assert list(failed_examples(PACK)) == []


def test_each_example_fires_its_own_policy_alone():
    for policy in PACK:
        for example in policy.examples.match:
            assert [p.name for p in matching(example)] == [policy.name], example


def test_no_example_to_ignore_excludes_a_node():
    assert [line for p in PACK for line in p.examples.ignore if excludes_at_once(line)] == []


def test_nothing_ends_a_running_attempt_or_cancels_on_sight():
    assert [p.name for p in PACK if p.terminate or (p.action == "cancel_retries" and p.when != "fatal")] == []


def test_victims_and_passing_faults_are_labels_only():
    assert [p.name for p in PACK if p.kind and p.action] == []


def test_every_pattern_is_linear_and_has_long_literals():
    for policy in PACK:
        pattern = compile_pattern(policy.pattern)
        assert not pattern.backtracks, policy.name
        assert min(len(needle.text) for needle in pattern.needles) >= len("EDAC MC"), policy.name


@pytest.mark.parametrize(
    "shape",
    [
        "NVRM: Xid (PCI:0000:79:00): {}, pid=48, name=python, Ch 00000008",
        "[ 12.5] NVRM: Xid (PCI:0003:00:00 GPU-I:05): {}, pid='<unknown>', name=<unknown>, Ch 00000008",
        "NVRM: Xid (PCI:0000:37:00): {}, pid=5171, Ch 00000008",
        "Dec  2 11:38:47 node01 kernel: NVRM: Xid (0000:03:00): {}, 0c83(1780)",
    ],
)
def test_only_the_listed_xids_exclude_by_their_number(shape):
    assert {code for code in range(1, 2000) if excludes_at_once(shape.format(code))} == EXCLUDING_XIDS


def test_an_sxid_is_not_taken_for_the_xid_of_the_same_number():
    assert matching("nvidia-nvswitch0: SXid (PCI:0000:06:00.0): 79, Non-fatal, Link 04") == []


@pytest.mark.parametrize(
    "quoting",
    [
        '    raise RuntimeError("CUDA error: {}")',
        '[rank3]:     raise RuntimeError("{}")',
        '│ ❱ 12 │   if "{}" in str(error):     │',
        "+ grep -q '{}' train.log",
        "  - pattern: '.*{}.*'",
    ],
)
@pytest.mark.parametrize(
    "fault", ["uncorrectable ECC error encountered", "GPU has fallen off the bus", "Driver/library version mismatch"]
)
def test_a_quoted_fault_excludes_nothing(quoting, fault):
    assert excludes_at_once(fault)
    assert not excludes_at_once(quoting.format(fault))
