import re
from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logwatch.lines.framer import LINE_BYTES, RECORD_BYTES
from logwatch.pipeline import reader as reader_module
from logwatch.pipeline.reader import TAIL_BYTES, TROUBLE_BYTES, LogReader, ReaderState
from logwatch.policy.policy import Policy
from tests.lines.wrapping import cri, docker

ANYWHERE = (Policy(name="ecc", pattern="ECC error"), Policy(name="oom", pattern=r"out of\s+memory"))
ANCHORED = (
    Policy(name="start", pattern="^Error"),
    Policy(name="end", pattern="memory$"),
    Policy(name="word", pattern=r"\bOOM\b", unless="skipping"),
)
POLICIES = ANYWHERE + ANCHORED


def found(matches):
    return [(match.policy.name, match.line, match.count) for match in matches]


def counts(matches):
    return Counter(match.policy.name for match in matches for _ in range(match.count))


def restored(reader, policies=POLICIES):
    stored = msgspec.json.encode(reader.state())
    return LogReader(policies, msgspec.json.decode(stored, type=ReaderState))


def read(data, size=50_000):
    reader = LogReader(POLICIES)
    matches = [match for at in range(0, len(data), size) for match in reader.feed(data[at : at + size])]
    return matches + reader.close(final=True), reader


WORDS = ["ECC error", "out of", " ", "memory", "Error", "OOM", "skipping", "step"]
PREFIXES = {"": None, "[rank3]: ": 3, " 1: [default0]:[rank8]: ": 8}


@st.composite
def logs(draw):
    """A log's bytes, and each line that its program printed as (number, rank, text)."""
    wrap = draw(st.sampled_from([None, cri, docker]))
    data, printed = b"", []
    for _ in range(draw(st.integers(1, 8))):
        prefix = draw(st.sampled_from(list(PREFIXES)))
        words = ["step" if prefix else "", *draw(st.lists(st.sampled_from(WORDS), max_size=5))]
        raw = (prefix + draw(st.sampled_from(["", "\x1b[1;31m"])).join(words)).encode()
        if wrap:
            if cut := draw(st.integers(0, len(raw))):
                data += wrap(raw[:cut], whole=False)
                if draw(st.booleans()):
                    printed.append((data.count(b"\n") + 1, None, "ECC error"))
                    data += wrap(b"ECC error", "stderr")
            ended = wrap(raw[cut:])
        else:
            ended = raw + draw(st.sampled_from([b"\n", b"\r\n", b"\r", b"\0" * 5]))
        printed.append((data.count(b"\n") + 1, PREFIXES[prefix], "".join(words)))
        data += ended
    return data.removesuffix(b"\n") if draw(st.booleans()) else data, printed


def naive(printed, policies):
    lines = {}
    for number, rank, text in printed:
        for policy in policies:
            if re.search(policy.pattern, text) and not (policy.unless and re.search(policy.unless, text)):
                lines.setdefault((policy.name, rank), []).append(number)
    return {key: (numbers[0], numbers[-1], len(numbers)) for key, numbers in lines.items()}


def replay(data, steps, policies, pauses):
    """Feeds pieces of the given sizes, with a restart and a pause wherever `steps` say."""
    reader, matches = LogReader(policies), []
    for size, restart, pause in [*steps, (len(data), False, False)]:
        matches += reader.feed(data[:size])
        data = data[size:]
        matches += reader.pause() if pause and pauses else []
        reader = restored(reader, policies) if restart else reader
    totals = {}
    for match in matches + reader.close(final=True):
        first, _, count = totals.get((match.policy.name, match.rank), (match.line, 0, 0))
        totals[match.policy.name, match.rank] = first, match.last_line, count + match.count
    return totals


STEPS = st.lists(st.tuples(st.integers(0, 60), st.booleans(), st.booleans()), max_size=40)


@settings(max_examples=300)
@given(logs(), STEPS)
def test_any_chunking_wrapping_and_restart_equals_a_naive_matcher(log, steps):
    data, printed = log
    assert replay(data, steps, POLICIES, pauses=False) == naive(printed, POLICIES)


@settings(max_examples=300)
@given(logs(), STEPS)
def test_pauses_change_no_count(log, steps):
    data, printed = log
    totals, expected = replay(data, steps, ANYWHERE, pauses=True), naive(printed, ANYWHERE)
    for name in ("ecc", "oom"):
        ours, naives = (sum(total[2] for key, total in each.items() if key[0] == name) for each in (totals, expected))
        assert ours == naives


def test_an_error_glued_to_a_progress_bar_is_matched_when_the_writer_pauses():
    reader = LogReader(POLICIES)
    assert reader.feed(b"start\n" + b"\r 50%|#####     |" * 20_000 + b"ECC error") == []
    assert reader.pending
    assert found(reader.pause()) == [("ecc", 2, 1)]
    assert not reader.pending
    assert reader.pause() == reader.close() == []


def test_finishing_a_paused_line_adds_only_the_policies_that_it_newly_matches():
    reader = LogReader(POLICIES)
    reader.feed(b"ECC error, out of")
    assert found(reader.pause()) == [("ecc", 1, 1)]
    assert sorted(found(restored(reader).feed(b" memory!\nECC error\n"))) == [("ecc", 2, 1), ("oom", 1, 1)]


def test_a_paused_match_that_its_line_outgrew_does_not_hide_the_next_line():
    reader = LogReader(POLICIES)
    reader.feed(b"OOM")
    assert found(reader.pause()) == [("word", 1, 1)]
    assert found(reader.feed(b" skipping\nOOM\n")) == [("word", 2, 1)]


@pytest.mark.parametrize("wrap", [cri, docker])
def test_a_fragment_that_is_never_finished_is_matched_once(wrap):
    reader = LogReader(POLICIES)
    assert reader.feed(wrap(b"step") + wrap(b"ECC error", whole=False)) == []
    assert found(reader.pause()) == [("ecc", 2, 1)]
    assert reader.close(final=True) == []


@pytest.mark.parametrize("wrap", [cri, docker])
@pytest.mark.parametrize("end", [None, -1])
def test_a_line_may_span_a_rotation(wrap, end):
    reader = LogReader(POLICIES)
    assert reader.feed(wrap(b"step") + wrap(b"ECC ", whole=False)[:end]) + reader.close() == []
    assert found(restored(reader).feed(wrap(b"error"))) == [("ecc", 1, 1)]


def test_a_rotation_starts_at_line_one_and_the_position_goes_on():
    reader = LogReader(POLICIES)
    reader.feed(b"a\nb\nECC error")
    assert found(reader.close()) == [("ecc", 3, 1)]
    assert found(reader.feed(b"ECC error\n")) == [("ecc", 1, 1)]
    assert reader.position == 23


def test_a_hole_costs_no_memory_and_the_line_after_it_is_matched():
    reader = LogReader(POLICIES)
    reader.feed(b"cut sho")
    for _ in range(40):
        reader.feed(bytes(250_001))
        assert len(reader.state().partial) < 4
    assert found(reader.feed(b"Error\n")) == [("start", 1, 1)]


def in_fragments(wrap):
    return lambda line: (
        b"".join(wrap(line[at : at + 16384], whole=False) for at in range(0, len(line), 16384)) + wrap(b"")
    )


@pytest.mark.parametrize("wrap", [lambda line: line + b"\n", cri, docker, in_fragments(cri), in_fragments(docker)])
def test_a_huge_line_matches_once_per_policy_and_keeps_its_rank(wrap):
    filler = b"x" * 700_000
    line = b"[rank5]: " + filler + b"ECC error" + filler + b"ECC error" + filler + b"out of memory" + filler
    matches, reader = read(wrap(line) + wrap(b"ECC error"))
    assert [(match.policy.name, match.rank, match.count) for match in matches] == [
        ("ecc", 5, 1),
        ("oom", 5, 1),
        ("ecc", None, 1),
    ]
    assert reader.long_lines == 1


@pytest.mark.parametrize("before", range(1, 10, 2))
def test_a_match_across_the_edge_of_a_window_is_found(before):
    edge = LINE_BYTES + 1
    assert counts(read(b"x" * (edge - before) + b"ECC error" + b"x" * edge, size=edge)[0]) == {"ecc": 1}


@pytest.mark.parametrize("word", [b"Error", b"memory", b"OOM"])
def test_the_edge_of_a_window_is_no_start_or_end(word):
    for shift in range(1, len(word) + 1):
        assert read(b"x" * shift + word * 60_000 + b"x\n", size=LINE_BYTES + 1)[0] == []


def test_a_huge_echo_of_the_config_never_matches():
    assert read(b"x" * 1000 + b'{"log_policies": [' + b" " * 300_000 + b'"ECC error"]}\n')[0] == []


@pytest.mark.parametrize("start", [b"", cri(b"")[:-1]])
def test_an_endless_line_keeps_the_state_bounded(start):
    reader = LogReader(POLICIES)
    reader.feed(start + b"x" * 5_000_000)
    assert len(reader.state().partial) <= (RECORD_BYTES if start else LINE_BYTES)


def test_the_state_of_an_idle_log_is_tiny():
    assert len(msgspec.json.encode(read(b"ECC error\n" * 1000)[1].state())) < 100


def test_new_policies_apply_from_the_next_line():
    reader = LogReader(())
    assert reader.feed(b"ECC error\nECC ") == []
    reader.use(POLICIES)
    assert found(reader.feed(b"error\n")) == [("ecc", 2, 1)]


def test_trouble_passes_once_the_log_has_moved_on():
    reader = LogReader(POLICIES)
    reader.feed(b"step\n")
    assert not reader.troubled
    reader.feed(b"Traceback (most recent call last):\n")
    assert restored(reader).troubled
    reader.feed(b"step\n" * (TROUBLE_BYTES // 5 + 1))
    assert not reader.troubled


@pytest.mark.parametrize("wrap", [lambda line: line + b"\n", cri, docker])
def test_the_ending_is_read_from_clean_text_with_the_files_line_numbers(wrap, monkeypatch):
    monkeypatch.setattr(reader_module, "read_ending", lambda text, first_line, *_: (text, first_line))
    data = b"".join(wrap(b"\x1b[32mthis is line %d" % number) for number in range(1, 60_001))[:-1]
    text, first_line = read(data)[1].ending(data[-TAIL_BYTES:], "log")
    assert first_line > 1
    assert text.splitlines() == [b"this is line %d" % number for number in range(first_line, 60_001)]
