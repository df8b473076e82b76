"""Patterns, each with a line that is likely to match it, so that generated cases are seldom idle."""

from hypothesis import strategies as st

from logwatch.patterns import PatternError, compile_pattern

KELVIN, LONG_S, NOT_UTF8 = "\u212a", "\u017f", "\udcff"

# Each piece of a pattern, with texts that it matches under some flags.
PIECES = {
    "a": "aA",
    "k": "kK" + KELVIN,
    "S": "sS" + LONG_S,
    "ask": ["ask", "ASK", f"a{LONG_S}{KELVIN}"],
    "link down": ["link down", "Link Down"],
    "7": "7",
    ": ": [": "],
    "é": "éÉ",
    "错": "错",
    KELVIN: "kK" + KELVIN,
    "\ufffd": "\ufffd" + NOT_UTF8,
    ".": "a é错😀" + NOT_UTF8,
    r"\.": ".",
    r"\d": "07",
    r"\D": "a错",
    r"\w": "a_7" + KELVIN,
    r"\W": " é" + NOT_UTF8,
    r"\s": " \t",
    r"\S": "a\v😀",
    r"\pL": "aé错",
    r"\p{Lu}": "AÉa",
    r"\P{Greek}": "a错",
    r"\x41": "Aa",
    r"\x{e9}": "éÉ",
    r"\101": "A",
    r"\Q.*(\E": [".*("],
    r"\n": "\n",
    "[ab]": "abB",
    "[j-t]": "kS" + LONG_S,
    "[^a]": "bAé" + NOT_UTF8,
    r"[^\W\d]": "ak",
    "[]a-]": "]-",
    "[à-ü]": "éÉ",
    "[[:upper:]]": "Aa",
    "[[:^alpha:]x]": "7x错",
    "{": "{",
    "a{,2}": ["a{,2}"],
    **{empty: [""] for empty in ("^", "$", r"\A", r"\z", r"\b", "(?i)", "(?i)(?s)", "(?-i)", "(?m)", "(?U)")},
}
REPEATS = {
    "*": (0, 3),
    "+": (1, 3),
    "?": (0, 1),
    "*?": (0, 2),
    "{2}": (2, 2),
    "{0}": (0, 0),
    "{1,3}": (1, 3),
    "{9,}": (9, 11),
}
LOOKS = ["(?=", "(?!", "(?<=", "(?<!"]


def encode(text):
    return text.encode(errors="surrogateescape")


def generate(random, backtracking, depth=2):
    """A pattern, and a function that makes texts for it."""
    parts = [_part(random, backtracking, depth) for _ in range(random.randint(1, 4))]
    pattern, sample = "".join(text for text, _ in parts), lambda: "".join(make() for _, make in parts)
    if depth and random.random() < 0.25:
        other, other_sample = generate(random, backtracking, depth - 1)
        return f"{pattern}|{other}", lambda: random.choice([sample, other_sample])()
    return pattern, sample


def _part(random, backtracking, depth):
    if depth and random.random() < 0.3:
        inner, sample = generate(random, backtracking, depth - 1)
        opener = random.choice(["(", "(?:", "(?i:", "(?P<node>", *(LOOKS if backtracking else [])])
        text = f"{opener}{inner})"
        if backtracking and opener == "(" and random.random() < 0.5:
            return text + r"(?:\1)", lambda: sample() * 2
    else:
        text = random.choice(list(PIECES))
        choices = PIECES[text]

        def sample():
            return random.choice(choices)

    if random.random() < 0.3:
        # Open-ended repeats of groups would make some searches run out of time.
        repeat = random.choice(["?", "{2}"] if backtracking and text.endswith(")") else list(REPEATS))
        return text + repeat, lambda: "".join(sample() for _ in range(random.randint(*REPEATS[repeat])))
    return text, sample


def case(random, backtracking=True):
    """A valid pattern and lines for it."""
    while True:
        text, sample = generate(random, backtracking and random.random() < 0.5)
        try:
            pattern = compile_pattern(text)
        except PatternError:
            continue
        margins = ["", "", "", " ", "a", "7 x", "错", NOT_UTF8]
        lines = [random.choice(margins) + sample() + random.choice(margins) for _ in range(12)]
        return pattern, [encode(line.replace("\n", "")) for line in lines]


randoms = st.randoms(use_true_random=True)
