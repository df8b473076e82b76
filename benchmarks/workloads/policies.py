"""Ten times the policies."""

import json
import random
import re
from collections.abc import Iterator

from benchmarks.bench import MB, Bench, Row
from benchmarks.inputs import large_files
from benchmarks.tools import FIFTY, median_of, peer_patterns, scan

SHAPES = (
    "{} {} {} failed",
    r"{}Error: {} \d+ {}",
    r"(?i){} {}[=: ]+{}\b",
    r"{} \S+ ({}|{}) refused",
    "{}: .*{} {} lost",
)


def more_patterns(count: int) -> list[str]:
    """Patterns of the usual shapes, made of the words in the 50."""
    words = sorted(set(re.findall(r"(?<![\\\w])[A-Za-z]{4,}", " ".join(peer_patterns()))))
    chance = random.Random(0)
    return [SHAPES[number % len(SHAPES)].format(*chance.sample(words, 3)) for number in range(count)]


def rows(bench: Bench) -> Iterator[Row]:
    layer = bench.folder() / "450.json"
    layer.write_text(json.dumps([{"name": f"q{n}", "pattern": text} for n, text in enumerate(more_patterns(450))]))
    logs = large_files(bench)
    few = median_of(bench, lambda: scan(logs))
    many = median_of(bench, lambda: scan(logs, (*FIFTY, "-p", str(layer))))
    yield Row(
        f"500 policies, {logs.size / MB:,.0f} MB, `scan`",
        many.speed(logs.size),
        "MB/CPU-s",
        few.speed(logs.size),
        "50 policies",
        at_least=0.5,
        peak=many.peak,
        peer_peak=few.peak,
    )
