import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.lines.framer import Framer
from tests.lines.wrapping import cri, docker


def lines_of(*chunks):
    """Each line that is not empty, with its number."""
    framer = Framer()
    text = b"".join(map(framer.feed, chunks))
    lines = [(number, line) for number, raw in enumerate(text.split(b"\n"), 1) for line in raw.split(b"\r")]
    lines += [(number, line) for raw, number in framer.unfinished() for line in raw.split(b"\r")]
    return [(number, line) for number, line in lines if line]


def framed(data):
    whole = lines_of(data)
    assert lines_of(*(data[at : at + 1] for at in range(len(data)))) == whole
    return whole


@pytest.mark.parametrize(
    "dressed",
    [
        b"\x1b[1;31mout of\x1b[0m memory\x1b[K",
        b"\x1b[38:5:196mout of memory\x1b(B\x1b[m",
        b"\x1b[?25l\x1b[2K\x1b[Aout of memory",
        b"\x1b]0;title\x07out of \x1b]8;;file:///x\x1b\\memory\x1b]8;;\x1b\\",
        b"out of memory\x1b[3",
        b"\x1bout of memory",
    ],
)
def test_terminal_escapes_come_off(dressed):
    assert framed(dressed + b"\nnext\n") == [(1, b"out of memory"), (2, b"next")]


def test_an_escape_that_never_ends_takes_no_text_with_it():
    assert framed(b"\x1b]out of memory\nbell\x07\n") == [(1, b"]out of memory"), (2, b"bell\x07")]


def test_a_hole_ends_the_line_and_stray_nuls_vanish():
    assert framed(b"a\0\0\0b\0\0\0\0c" + b"\0" * 9 + b"d\ne\0") == [(1, b"ab"), (1, b"c"), (1, b"d"), (2, b"e")]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_text_saved_on_windows_reads_the_same(mark, encoding):
    assert framed(mark + "one\r\ntwo\r\n".encode(encoding)) == [(1, b"one"), (2, b"two")]


@pytest.mark.parametrize("wrap", [cri, docker])
class TestContainerRecords:
    def test_fragments_join_within_their_stream(self, wrap):
        data = wrap(b"out of ", whole=False) + wrap(b"warning", "stderr") + wrap(b"memory") + wrap(b"") + wrap(b"end")
        assert framed(data) == [(2, b"warning"), (3, b"out of memory"), (5, b"end")]

    def test_a_colour_code_may_span_fragments(self, wrap):
        assert framed(wrap(b"a\x1b[3", whole=False) + wrap(b"1mb")) == [(2, b"ab")]

    def test_a_progress_bar_does_not_pile_up(self, wrap):
        assert framed(wrap(b"\r1%\r2%\r3", whole=False) + wrap(b"%")) == [(1, b"1%"), (1, b"2%"), (2, b"3%")]

    def test_lines_that_are_no_records_pass_through(self, wrap):
        data = b"cut off\n" + wrap(b"one") + b"\n{}\n" + wrap(b"two")
        assert framed(data) == [(1, b"cut off"), (2, b"one"), (4, b"{}"), (5, b"two")]

    def test_a_record_after_a_hole_is_unwrapped(self, wrap):
        assert framed(b"\0" * 20 + wrap(b"one") + b"\0" * 5 + wrap(b"two")) == [(1, b"one"), (2, b"two")]

    def test_records_may_end_in_crlf(self, wrap):
        data = wrap(b"one") + wrap(b"") + wrap(b"two")
        assert framed(data.replace(b"\n", b"\r\n")) == framed(data)

    def test_a_torn_record_hides_no_text(self, wrap):
        lines = framed(wrap(b"first error, and then some more")[:-14] + wrap(b'"second" error'))
        assert b"first error" in lines[0][1]
        assert any(b'"second" error' in line for _, line in lines)


def test_a_docker_record_that_is_not_utf8_hides_no_text():
    [(_, line), *_] = framed(b'{"log":"\xff \\u003cout of memory\\n","stream":"stderr"}\n')
    assert line == b"\xff <out of memory"


def test_a_program_that_logs_json_keeps_all_its_fields():
    line = b'{"log": "step", "error": "out of memory"}'
    assert b"out of memory" in framed(line + b"\n")[0][1]


def test_line_ends_within_a_docker_record_keep_the_files_numbering():
    assert framed(docker(b"a\nb") + docker(b"c", whole=False) + docker(b"d")) == [(1, b"a"), (1, b"b"), (3, b"cd")]


def test_a_docker_record_reads_the_same_beside_a_fragment():
    odd = b'{ "attrs": {}, "log" : "two\\n", "stream": "stderr" }\n'
    assert framed(docker(b"one") + odd + docker(b"three", whole=False) + odd)[1:3] == [(2, b"two"), (4, b"two")]


def test_half_a_header_does_not_make_a_log_a_containers():
    line = cri(b"", whole=False).rstrip() + b"rinting"
    assert framed(line + b"\rnext") == [(1, line), (1, b"next")]


PIECES = [b"\n", b"\r", b"\0", b"\0\0\0", b"\x1b", b"[0m", b"x", b"\xef\xbb\xbf", b"\xff\xfe", b"\\", b'"']
PIECES += [wrap(b"y", whole=whole)[:cut] for wrap in (cri, docker) for whole in (True, False) for cut in (None, -1, -3)]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_chunking_changes_nothing_even_in_nonsense(pieces):
    data = b"".join(pieces)
    assert lines_of(*(data[at : at + 1] for at in range(len(data)))) == lines_of(data)
