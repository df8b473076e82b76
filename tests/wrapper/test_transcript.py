from hypothesis import given
from hypothesis import strategies as st

from logwatch.model.finding import Finding
from logwatch.wrapper.transcript import MAX_HELD_BYTES, Interleaver, Tail


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.text("x\n\r", min_size=1, max_size=6))))
def test_streams_never_tear_each_others_lines(writes):
    writes = [(stream, text.replace("x", str(stream)).encode()) for stream, text in writes]
    streams = Interleaver()
    log = b"".join(streams.add(*write) for write in writes) + streams.unfinished
    for stream in (1, 2):
        alone = b"".join(data for source, data in writes if source == stream)
        assert [line for line in log.split() if b"%d" % stream in line] == alone.split()


def test_an_endless_line_is_not_held_and_not_joined_to_the_other_stream():
    streams = Interleaver()
    assert len(streams.add(1, b"x" * (MAX_HELD_BYTES + 1))) == MAX_HELD_BYTES + 1
    assert streams.add(2, b"error\n") == b"\nerror\n"


def test_a_saved_tail_keeps_line_numbers_and_early_evidence():
    tail = Tail(100)
    for number in range(1, 1001):
        tail.add(b"line %d\n" % number)
    lines = tail.with_evidence([Finding(policy="p", file="f", line=7, text="line 7")]).splitlines()
    assert (lines[6], lines[7], lines[999], len(lines)) == (b"line 7", b"", b"line 1000", 1000)
