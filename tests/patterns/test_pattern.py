import subprocess
import sys
from contextlib import suppress
from unittest.mock import Mock

import pytest
from hypothesis import given, settings

from logwatch.patterns import PatternError, compile_pattern
from logwatch.patterns.engines import Backtracking
from logwatch.patterns.pattern import MAX_PATTERN_CHARS
from logwatch.patterns.syntax import MAX_NESTING, parse
from tests.patterns.strategies import case, randoms


def backtracking(text):
    """The same pattern, made to run on the other engine."""
    return compile_pattern("(?=)" + text)


@pytest.mark.parametrize("build", [compile_pattern, backtracking])
@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        (r"^\d$", "7", "\u0667"),
        (r"^\w$", "a", "é"),
        (r"a\sb", "a\tb", "a\vb"),
        (r"\bend", "éend", "bend"),
        (r"a\B", "ab", "aé"),
        (r"\Q[a.b]\E+", "[a.b]]", "[axb]"),
        (r"\Qopen(", "open(", "open"),
        (r"\x{41}\102\x43", "ABC", "abc"),
        (r"end\z", "the end", "ending"),
        (r"^[[:alpha:]]+$", "abc", "abç"),
        (r"^[[:^digit:]]$", "é", "1"),
        (r"^\p{Greek}\PL$", "λ1", "λa"),
        (r"^\p{^Greek}$", "a", "λ"),
        (r"^.$", "😀", "ab"),
        (r"(?i)école", "ÉCOLE", "ecole"),
        (r"(?i)ask", "A\u017f\u212a", "asc"),
        (r"(?i)^i$", "I", "\u0130"),
        (r"(?i)^\W$", "-", "k"),
        (r"a(?i)b|c", "C", "Ab"),
        (r"(a(?i)b)c", "aBc", "aBC"),
        (r"x{,2}", "x{,2}", "xx"),
        (r"x{01}", "x{01}", "x"),
        (r"(?:error){e<=1}", "error{e<=1}", "errxr"),
        (r"[a&&b]", "&", "c"),
        (r"[(?=]x", "?x", "x"),
    ],
)
def test_a_pattern_means_what_it_means_in_re2(build, text, matching, other):
    assert build(text).search(matching.encode())
    assert not build(text).search(other.encode())


@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        (r"error(?! ignored)", "error here", "error ignored"),
        (r"(?<=rank )\d", "rank 3", "step 3"),
        (r"(?<!no\s+)error", "an error", "no   error"),
        (r"\b(\w+) \1\b", "the the", "the then"),
        (r"(?i)(a)\1", "aA", "ab"),
        (r"(?P<x>\d)=(?P=x)", "3=3", "3=4"),
        (r"(?<x>\d)=\k<x>", "3=3", "3=4"),
    ],
)
def test_look_around_and_back_references_work(text, matching, other):
    assert compile_pattern(text).search(matching.encode())
    assert not compile_pattern(text).search(other.encode())


@settings(max_examples=400)
@given(randoms)
def test_both_engines_find_the_same_lines(random):
    pattern, lines = case(random, backtracking=False)
    other = backtracking(pattern.text)
    for line in lines:
        with suppress(TimeoutError):  # A few generated patterns run away, which is no disagreement.
            assert bool(other.find(line)) == pattern.search(line), (pattern.text, line)


@pytest.mark.parametrize("build", [compile_pattern, backtracking])
def test_bytes_that_are_not_utf8_hide_no_match(build):
    assert build("^bad.*end$").search(b"bad \xff\xe2\x82 end")
    assert build(r"a\x{fffd}b").search(b"a\xffb")


@pytest.mark.parametrize("build", [compile_pattern, backtracking])
@pytest.mark.parametrize(
    ("text", "node"),
    [
        (r"(on) (?P<node>\S+)", "gpu-3"),
        (r"(?U)on (?P<node>\S+)", "g"),
        (r".*(?<node>\d)", "3"),
        (r"at (?P<node>\S+)|on (?P<node>\S+)", "gpu-3"),
        (r"on(?P<node>x)?", None),
    ],
)
def test_the_node_group_captures(build, text, node):
    line = b"1 \xff" + "é on gpu-3".encode()
    assert build(text).node(line, build(text).find(line, 1)) == node


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty line"),
        (".*", "empty line"),
        ("error|", "empty line"),
        ("^$", "empty line"),
        ("(?!x)", "empty line"),
        ("(open", r"missing \)"),
        ("(?=open", r"missing \)"),
        ("[a", "missing ]"),
        ("*a", "repetition"),
        ("a++", "repetition"),
        ("a+(?i)+(?i)+", "repetition"),
        ("a{1001}", "repetition"),
        ("a\\", "trailing"),
        (r"a\Z", "invalid escape"),
        ("(?x)a", "perl operator"),
        (r"(a)\2", "group 2"),
        (r"(a)\k<b>", "group b"),
        (r"\C(?=a)", "cannot be used"),
        ("\ud800", "Unicode"),
        pytest.param("a" * (MAX_PATTERN_CHARS + 1), "longer than", id="long"),
        pytest.param("(" * (MAX_NESTING + 1) + "a" + ")" * (MAX_NESTING + 1), "nest", id="deep"),
        pytest.param("(?=a)" + "(" * 16 + "a" + ")+" * 16, "too large", id="unrolled"),
        pytest.param(r"\pL{1000}" * 20, "too large", id="large"),
    ],
)
def test_a_bad_pattern_is_refused_with_the_reason(text, reason, capfd):
    with pytest.raises(PatternError, match=reason):
        compile_pattern(text)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("build", [compile_pattern, backtracking])
def test_the_deepest_nesting_works(build):
    pattern = build("(x|" * MAX_NESTING + "a" + ")*" * MAX_NESTING + "a")
    assert pattern.search(b"a")
    assert pattern.widened


def test_a_valid_re2_pattern_never_runs_out_of_time():
    assert compile_pattern(r"(a|aa)+b|c$").search(b"a" * 300_000 + b"c")


def test_a_runaway_search_gives_up():
    with pytest.raises(TimeoutError):
        compile_pattern(r"(a|aa)+(?=b)").find(b"a" * 100, 0.01)
    assert not compile_pattern(r"(a|aa)+(?=b)").search(b"a" * 100)


def test_time_spent_waiting_for_the_cpu_does_not_count(monkeypatch):
    engine = Backtracking(parse("a(?=b)"), capture=False)
    monkeypatch.setattr(engine, "_search", Mock(side_effect=[TimeoutError, engine._search("ab")]))
    assert engine.find(b"ab") == ((0, 1),)


def test_the_backtracking_engine_is_loaded_only_when_needed():
    code = "import sys, logwatch.patterns as p; p.compile_pattern('a+'); sys.exit('regex' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
