import pytest
from hypothesis import given, settings

from logwatch.patterns import compile_pattern
from tests.patterns.strategies import case, randoms


@pytest.mark.parametrize(
    ("text", "needles"),
    [
        (".*CUDA out of memory.*", {b"CUDA out of memory"}),
        (r"[Ee]rror (12|13)\b", {b"Error 12", b"Error 13", b"error 12", b"error 13"}),
        (r"amdgpu.*(GPU reset begin|ring timeout)", {b"GPU reset begin", b"ring timeout"}),
        (r"colou?r", {b"color", b"colour"}),
        (r"^(?=.*NCCL WARN)(?!.*retrying)", {b"NCCL WARN"}),
        (r"error|\d+", set()),
    ],
)
def test_the_rarest_required_literals_are_chosen(text, needles):
    assert {needle.text for needle in compile_pattern(text).needles} == needles


def test_only_a_whole_branch_without_conditions_is_a_proof():
    assert compile_pattern(r".*ECC.*|Xid (48|79)|^lost|step \d+|a(?!b)").proofs == [b"ECC", b"Xid 48", b"Xid 79"]


@settings(max_examples=500)
@given(randoms)
def test_a_matching_line_holds_a_needle_and_a_line_with_a_proof_matches(random):
    pattern, lines = case(random)
    for line in lines:
        if pattern.needles and pattern.search(line):
            held = [text.lower() in line.lower() if fold else text in line for text, fold in pattern.needles]
            assert any(held), (pattern.text, line)
        for proof in pattern.proofs:
            assert pattern.search(line + proof + line), (pattern.text, line, proof)
