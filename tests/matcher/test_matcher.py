import gc
import weakref

import pytest
from hypothesis import given, settings
from msgspec.structs import astuple

from logwatch.lines.prefixes import named_host, split_prefix
from logwatch.matcher.database import Database
from logwatch.matcher.matcher import JOIN_BYTES, Matcher, matcher_for
from logwatch.model.finding import EVIDENCE_CHARS
from logwatch.patterns import compile_pattern
from logwatch.policy.policy import Policy
from tests.patterns.strategies import case, randoms

NODES = frozenset({"gpu-3"})
PREFIXES = [b"", b"", b"[rank3]: ", b"[rank4]: ", b" 1: [default0]:", b"gpu-3: ", b"logwatch: ", b'"log_policies": ']


def search(pattern, text, nodes=frozenset(), **keys):
    return Matcher((Policy(pattern=pattern, **keys),)).search(text, 1, nodes).matches


def naive(policies, block, number):
    """Every policy on every line. The rows are `Match`'s fields."""
    rows = {}
    for raw in block.splitlines(keepends=True):
        prefix, text = split_prefix(raw.rstrip(b"\r\n"), NODES)
        for policy in policies:
            pattern = compile_pattern(policy.pattern)
            if not (spans := pattern.find(text, 10)) or (policy.unless and compile_pattern(policy.unless).search(text)):
                continue
            if text.startswith(b"logwatch: ") or b'"log_policies":' in text:
                continue
            named = pattern.node(text, spans)
            origin = prefix.rank, prefix.task, named or prefix.node or named_host(text)
            first = [policy, text.decode(errors="replace"), number, number, 0, *origin, bool(named)]
            row = rows.setdefault((policy, origin), first)
            row[3:5] = number, row[4] + 1
        number += raw.endswith(b"\n")
    return list(map(tuple, rows.values()))


@settings(max_examples=120)
@given(randoms)
def test_it_finds_what_a_naive_matcher_finds(random):
    cases = [case(random) for _ in range(4)]
    policies = tuple(
        Policy(name=str(number), pattern=pattern.text, unless=random.choice([None, None, cases[0][0].text]))
        for number, (pattern, _) in enumerate(cases)
    )
    # A line that is cut to fit as evidence has a test of its own.
    lines = [line for _, lines in cases for line in lines if len(line) < EVIDENCE_CHARS // 2] + [b""]
    block = b"".join(
        random.choice(PREFIXES) + random.choice(lines) + random.choice([b"\n", b"\n", b"\r\n", b"\r"])
        for _ in range(random.choice([1, 30, 300]))
    ) + random.choice(lines)
    found = Matcher(policies).search(block, 7, NODES)
    assert found.timeouts == 0
    assert list(map(astuple, found.matches)) == naive(policies, block, 7), [policy.pattern for policy in policies]


def test_lines_are_grouped_by_rank_in_the_order_of_their_first():
    matches = search("ECC", b"ok\n[rank2]: ECC a\n[rank1]: ECC b\r\nbar\r[rank2]: ECC ECC c\n")
    assert [(m.rank, m.text, m.line, m.last_line, m.count) for m in matches] == [
        (2, "ECC a", 2, 4, 2),
        (1, "ECC b", 3, 3, 1),
    ]


def test_anchors_see_the_text_behind_prefixes_and_between_carriage_returns():
    assert search("^Error$", b" 3: [rank3]: Error\r\n50%\rError\rError!\n")[1].line == 2
    assert search("rank3", b"[rank3]: fine\n") == []


def test_a_storm_is_counted_exactly():
    lines = [b"[rank%d]: ECC error %d%s\n" % (n % 2, n, b" skipped" * (n % 10 == 0)) for n in range(5000)]
    matches = search(".*ECC error.*", b"".join(lines), unless="skipped")
    assert [(m.rank, m.count, m.line, m.last_line) for m in matches] == [(1, 2500, 2, 5000), (0, 2000, 3, 4999)]


def test_the_node_comes_from_the_group_then_the_prefix_then_the_text():
    line = b"gpu-1:12:34 [0] NCCL WARN peer gpu-2 lost\n"
    assert [(m.node, m.node_from_group) for m in search(r"peer (?P<node>\S+)", b"gpu-3: " + line)] == [("gpu-2", True)]
    assert [(m.node, m.node_from_group) for m in search("peer", b"gpu-3: " + line)] == [("gpu-3", False)]
    assert [(m.node, m.node_from_group) for m in search("peer", line)] == [("gpu-1", False)]


def test_a_word_that_only_looks_like_a_host_is_read_both_ways():
    line = b"worker-3: link down\n"
    assert [(m.node, m.text) for m in search("^link down", line)] == [("worker-3", "link down")]
    assert [(m.node, m.text) for m in search(r"^worker-\d: link", line)] == [(None, "worker-3: link down")]
    assert [m.node for m in search(r"(?P<node>\S+): link", line)] == ["worker-3"]
    assert search("link down", line, unless="^worker") == []
    assert search(r"^worker-\d: link", line, nodes=frozenset({"worker-3"})) == []


@pytest.mark.parametrize("line", [b'{"log_policies": [{"pattern": "ECC"}]}', b"logwatch: ECC", b" 0: logwatch: ECC"])
def test_an_echo_of_the_config_and_our_own_output_never_match(line):
    assert search("ECC", line + b"\n") == []


@pytest.mark.parametrize("prefix", [b"", b" 0: "])
def test_our_own_json_never_matches_even_in_a_storm(prefix):
    assert search("ECC", (prefix + b'{"trial":"t7","reason":"ECC"}\n') * 100) == []
    assert search("ECC", prefix + b'{"trial": 7, "error": "ECC"}\n')


@pytest.mark.parametrize("pattern", ["ECC error", ".*ECC error.*", "(?i)^.*ecc error.*$", ".*ECC(?= error).*"])
@pytest.mark.parametrize("filler", [b"x", "错".encode(), b"\xff"])
@pytest.mark.parametrize(("before", "after"), [(0, 5000), (100_000, 100_000), (5000, 0)])
def test_evidence_is_cut_around_the_match(pattern, filler, before, after):
    (match,) = search(pattern, filler * before + b"ECC error" + filler * after + b"\n")
    assert len(match.text) == EVIDENCE_CHARS
    assert "ECC error" in match.text


def test_many_hits_in_one_line_count_once():
    assert [
        match.count
        for match in search("a rather long needle, and rare too", b"a rather long needle, and rare too " * 9000)
    ] == [1]


def test_markers_are_seen_with_or_without_policies():
    for policies in (), (Policy(pattern="ECC"),):
        matcher = Matcher(policies, (b"Traceback (", b"srun: error"))
        assert matcher.search(b"a\n" + b"srun: error\n" * 5000, 1).marked
        assert not matcher.search(b"ECC\n", 1).marked
    assert Matcher(()).search(b"ECC\n", 1).matches == []


def test_every_matching_policy_fires_in_order():
    policies = Policy(pattern="error"), Policy(pattern="OOM"), Policy(pattern="^ECC"), Policy(name="b", pattern="error")
    assert Matcher(policies).policies_for(b"[rank0]: ECC error") == [policies[0], policies[2], policies[3]]


@pytest.mark.parametrize("keys", [{"pattern": r"(a|aa)+(?=b)"}, {"pattern": "a", "unless": r"(a|aa)+(?=b)"}])
def test_a_runaway_pattern_spends_only_its_own_time(keys):
    policies = Policy(**keys), Policy(pattern="ECC(?= error)"), Policy(pattern="(a|aa)+c")
    block = b"".join(b"b" + b"a" * 80 + b"c ECC error %d\n" % n for n in range(2000))
    found = Matcher(policies).search(block, 1)
    assert [(match.policy, match.count) for match in found.matches] == [(policies[1], 2000), (policies[2], 2000)]
    assert found.timeouts == 2000


def test_a_line_after_a_runaway_one_is_still_matched():
    found = Matcher((Policy(pattern=r"(a|aa)+(?=b)"),)).search(b"b" + b"a" * 80 + b"\nab\n", 1)
    assert ([match.line for match in found.matches], found.timeouts) == ([2], 1)


def test_thousands_of_policies_load():
    policies = tuple(Policy(pattern=rf"fault {number} in \w+") for number in range(3000))
    assert Matcher(policies).policies_for(b"fault 2718 in rack") == [policies[2718]]


def test_equal_sets_share_a_matcher_and_old_sets_are_let_go():
    first = weakref.ref(matcher_for((Policy(pattern="first"),)))
    assert matcher_for((Policy(pattern="first"),)) is first()
    for number in range(100):
        matcher_for((Policy(pattern=f"set {number}"),))
    gc.collect()
    assert first() is None


def test_users_and_operators_policies_match_as_one_list():
    patterns = ["shard", "shard", r"rec\w+", "corrupt"]
    policies = tuple(Policy(name=str(n), pattern=text, operator=n % 2 == 1) for n, text in enumerate(patterns))
    matcher, text = Matcher(policies, (b"Traceback",)), b"record\ncorrupt shard\nTraceback\n"
    found = matcher.search(text, 1)
    assert [(match.policy.name, match.line) for match in found.matches] == [("2", 1), ("0", 2), ("1", 2), ("3", 2)]
    assert found.marked
    matcher.search(b"x" * JOIN_BYTES, 1)
    assert matcher.search(text, 1) == found
    assert Matcher(policies[:1], (b"Traceback",)).search(b"Traceback\n", 1).marked


def test_the_operators_policies_are_compiled_once_for_all_users(monkeypatch):
    compiled = []

    def counting(needles, *rest):
        compiled.extend(needle.text for needle in needles)
        return Database(needles, *rest)

    monkeypatch.setattr("logwatch.matcher.sieve.Database", counting)
    for number in range(100):
        own = Policy(pattern=f"user {number} alone", operator=False)
        matcher = Matcher((Policy(pattern="for everyone"), own))
        assert matcher.policies_for(b"user %d alone, user %d alone" % (number, number + 1)) == [own]
    assert compiled.count(b"for everyone") == 1
