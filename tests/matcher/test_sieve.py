from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings

from logwatch.matcher.sieve import Sieve
from logwatch.patterns import compile_pattern
from tests.patterns.strategies import case, randoms

PREFIXES = [b"", b"", b"[rank3]: ", b"[default1]:", b" 12: "]
LINE_ENDS = [b"\n", b"\r\n", b"\r"]


def offsets(sieve, pattern, text):
    return sieve.scan(text)[0].get(pattern, [])


def missed_lines(random, widened):
    pattern, lines = case(random)
    sieve = Sieve((pattern,), ())
    if widened:
        sieve.widen([pattern])
    text, matching = b"", {}
    for line in lines:
        start = len(text)
        text += random.choice(PREFIXES) + line
        if pattern.search(line):
            matching[start, len(text) + 1] = line
        text += random.choice(LINE_ENDS)
    ends = offsets(sieve, pattern, text)
    return [
        (pattern.text, line) for (start, stop), line in matching.items() if not any(start < end <= stop for end in ends)
    ]


@pytest.mark.parametrize("widened", [False, True])
@settings(max_examples=400)
@given(randoms)
def test_the_pass_never_points_at_too_few_lines(widened, random):
    assert missed_lines(random, widened) == []


@pytest.mark.parametrize("text", [".", r"\d", "7", "7.*", r"7+\s*", r"\b", "(?i)\u017f|7"])
def test_no_pattern_is_reported_for_every_byte(text):
    pattern = compile_pattern(text)
    assert offsets(Sieve((pattern,), ()), pattern, (b"7" * 9999 + b"\n") * 3) == [10_000, 20_000, 30_000]


def test_a_widened_pattern_does_not_cross_line_ends():
    pattern = compile_pattern(r"a\s+[^x]*b")
    sieve = Sieve((pattern,), ())
    sieve.widen([pattern])
    assert offsets(sieve, pattern, b"a\nb\na \rb\na b\n") == [13]


def test_a_needle_that_keeps_pointing_in_vain_is_replaced():
    pattern = compile_pattern(r"(?i)\bloss[=: ]+(nan|inf)\b")
    sieve = Sieve((pattern,), ())
    text = b"loss=0.3\nloss: info\nloss=NaN\n"
    sieve.missed(pattern, 2)
    assert len(offsets(sieve, pattern, text)) == 3
    sieve.missed(pattern, 100_000)
    assert offsets(sieve, pattern, text) == [len(text)]


def test_an_expression_that_hyperscan_refuses_costs_the_others_nothing():
    impossible, ordinary = compile_pattern(r"\d\b\d"), compile_pattern(r"\d\d")
    sieve = Sieve((impossible, ordinary), ())
    assert offsets(sieve, ordinary, b"x\n12\n") == [5]


def test_threads_scan_while_patterns_are_widened():
    patterns = tuple(compile_pattern(rf"word{letter} \d") for letter in "abcdefgh")
    sieve = Sieve(patterns, ())
    text = b"filler\n" * 50_000 + b"".join(b"word%c 1\n" % letter for letter in b"abcdefgh")

    def work(pattern):
        before = set(sieve.scan(text)[0])
        sieve.widen([pattern])
        return before, set(sieve.scan(text)[0])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, patterns)) == [(set(patterns), set(patterns))] * 8
