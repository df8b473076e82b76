import pytest

from logwatch.documents.values import parse_duration, parse_size

SIZES = {
    **dict.fromkeys(["32", "32b", "32.3", "32 "], 32),
    **dict.fromkeys(["32k", "32kb", "32KIB"], 32768),
    **dict.fromkeys(["1Gi", "1 gi", "1.073741824e+09"], 1 << 30),
    "1.5 gb": 1610612736,
    "32.3 mb": 33869004,
    "0.3k": 307,
    ".5g": 1 << 29,
}


@pytest.mark.parametrize("text", SIZES)
def test_sizes_are_powers_of_1024(text):
    assert parse_size(text) == SIZES[text]


@pytest.mark.parametrize(
    "text", ["", "-32", "+1", " 32 ", "1.gb", "1.2.3", "1e3", "1  g", "32m b", "32bm", "giga", "1 i", "9" * 40]
)
def test_bad_sizes_are_refused(text):
    with pytest.raises(ValueError, match="such as 512m"):
        parse_size(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("0.5", 0.5),
        ("1.5s", 1.5),
        ("500ms", 0.5),
        ("1h30m", 5400),
        ("30 days", 2592000),
        ("01:00:00", 3600),
    ],
)
def test_durations_are_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "0", "-5m", "nan", "inf", "1:30", "9" * 30 + "d"])
def test_bad_or_ambiguous_durations_are_refused(text):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_duration(text)
