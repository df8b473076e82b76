import random

import pytest

from logwatch.matcher.matcher import Matcher
from logwatch.policy.policy import Policy

PREFIXES = ("", "[rank#]: ", "#: [rank#]: ", "node0#: ", "gpu#: ", "a##b: ", "ab###: #: ", "node0#: ab###: ")
SIGNATURES = ("", "h#:1#:2 [0] ", "[ab###:123] ", "slurmstepd-n#: ", "logwatch: ", '"log_policies": ')
POLICIES = (
    Policy(pattern="fault"),
    Policy(pattern="fault 1"),
    Policy(pattern=r"fault [01]\b", unless="step 1"),
    Policy(pattern="fault", unless="^node01"),
    Policy(pattern="^node01: |^step 0"),
)


@pytest.mark.parametrize("nodes", [frozenset(), frozenset({"node01", "gpu0"})])
@pytest.mark.parametrize("seed", range(8))
def test_a_storm_gives_what_its_lines_give_one_by_one(monkeypatch, seed, nodes):
    rng = random.Random(seed)
    forms = [rng.choice(PREFIXES) + rng.choice(SIGNATURES) + "step #: fault # at ###\n" for _ in range(10)]
    text = "".join(rng.choice("01") if char == "#" else char for _ in range(1000) for char in rng.choice(forms))

    def found():
        matches = Matcher(POLICIES).search(text.encode(), 1, nodes).matches
        return [(m.policy, m.node, m.rank, m.task, m.line, m.last_line, m.count, m.text) for m in matches]

    in_a_storm = found()
    monkeypatch.setattr("logwatch.matcher.rule._STORM_HITS", 10**9)
    assert in_a_storm and in_a_storm == found()
