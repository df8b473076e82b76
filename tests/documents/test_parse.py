import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.documents.limits import MAX_BYTES
from logwatch.documents.parse import parse
from logwatch.errors import UsageError


def plain(node):
    if isinstance(node.value, dict):
        return {key: plain(value) for key, value in node.value.items()}
    return [plain(item) for item in node.value] if isinstance(node.value, list) else node.value


def load(data):
    return [plain(node) for node in parse(data if isinstance(data, bytes) else data.encode(), "f.yaml")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_neither_values_nor_lines(encoding, newline):
    (node,) = parse("# café\na: é\nb:\n  - |\n    x\n".replace("\n", newline).encode(encoding), "f.yaml")
    assert plain(node) == {"a": "é", "b": ["x\n"]}
    assert node.value["b"].origin == "f.yaml:3"


def test_scalars_stay_as_typed():
    assert load("[1.10, 0x1F, no, 12:30, 2024-01-01, 'null', null, ~]") == [
        ["1.10", "0x1F", "no", "12:30", "2024-01-01", "null", None, None]
    ]


def test_merge_keys_yield_to_own_keys_and_to_earlier_mappings():
    text = "a: &a {x: a, y: a}\nb: &b {x: b, z: b}\nc: {y: own, <<: [*a, *b]}"
    assert load(text)[0]["c"] == {"x": "a", "y": "own", "z": "b"}


def test_empty_documents_are_dropped():
    assert load("---\n# nothing\n---\na: b\n...\n---\nc: d\n---\n") == [{"a": "b"}, {"c": "d"}]


@given(
    st.recursive(
        st.text() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=9), inner), max_leaves=8
    ),
    st.sampled_from([None, 2, "\t"]),
)
def test_json_reads_as_json(value, indent):
    assert load(json.dumps([value], indent=indent)) == [[value]]


@given(st.text("ab:-[]{},&*!|>'\"#<?%\\ \t\n", max_size=30).map(str.encode) | st.binary(max_size=30))
def test_any_input_is_read_or_refused_with_its_file(data):
    try:
        parse(data, "f.yaml")
    except UsageError as error:
        assert str(error).startswith("f.yaml:")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
REFUSED = {
    "windows-1252": ("a: b\nc: café\n".encode("cp1252"), "f.yaml:2: not UTF-8"),
    "tab": ("a:\n\t- b\n", "f.yaml:2: .*indented with a tab"),
    "backslash": ('a: b\nc: "\\d+"\n', "f.yaml:2: .*backslash"),
    "open quote": ("a: 'b\nc: d\n", "starts on line 1.*closing quote"),
    "bracket": ("a: [Ee]rror\n", "f.yaml:1: .*single quotes"),
    "colon": ("a: Error: boom\n", "f.yaml:1: .*single quotes"),
    "star": ("a: *oops\n", "f.yaml:1: .*single quotes"),
    "tag": ("a: !!python/object/apply:os.getcwd []\n", "f.yaml:1: the YAML tag"),
    "duplicate": ("a: 1\nb: 2\na: 3\n", "f.yaml:3: duplicate key 'a', first on line 1"),
    "no-break space": ("a:\xa0b\nc: d\n", "no-break space"),
    "comment": ('{\n// why\n"a": 1}', "// or /\\* comment"),
    "fence": ("```yaml\na: b\n```", "code fence"),
    "just too deep": ("[" * 65 + "]" * 65, "limit of 64 levels"),
    "cycle": ("a: &a [*a]\n", "names no anchor"),
    "deep": ("[" * 1_000_000, "limit of 64 levels"),
    "bomb": (BOMB, "limit of 250,000 values"),
    "long aliases": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100}]", "aliases expand"),
    "large": (b"#" * (MAX_BYTES + 1), "limit of 4 MiB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_cause(case):
    data, message = REFUSED[case]
    with pytest.raises(UsageError, match=message):
        load(data)
