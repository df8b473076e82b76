import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.lines.prefixes import Prefix, split_prefix

DET = b"[2023-07-06T23:56:54.311328Z] 1a2b3c4d "
HOSTS = (
    "10.0.0.7 gpu-3 gpu03 node12 n1 worker-0 ip-10-0-0-7 nid001234 dgx-a100-17 x3006c0s13b0n0 eos07 cn-a001 "
    "a1.cluster.example"
)
WORDS = (
    "RuntimeError srun slurmstepd slurmstepd-n1 loss epoch1 epoch-001 step100 nvme0n1 mlx5_0 NVRM train.py run-01.sh "
    "gpu0 GPU3 cuda0 eth0 fp16 top1 resnet50 python3.11 layer-12 rank-3 checkpoint-500 sha256 1.5 2024-01-01 "
    "torch.distributed.DistBackendError"
)


@pytest.mark.parametrize(
    ("line", "prefix", "text"),
    [
        (b"boom", Prefix(), b"boom"),
        (b"12: boom", Prefix(task=12), b"boom"),
        (b"  0: boom", Prefix(task=0), b"boom"),
        (b" 7:", Prefix(task=7), b""),
        (b"[rank3]: boom", Prefix(rank=3), b"boom"),
        (b"[rank0]:[W socket.cpp] boom", Prefix(rank=0), b"[W socket.cpp] boom"),
        (b"[rank=3] boom", Prefix(rank=3), b"boom"),
        (b"[default3]:boom", Prefix(rank=3), b"boom"),
        (b"[default3]: boom", Prefix(rank=3), b"boom"),
        (b"[default3]:[rank11]: boom", Prefix(rank=11), b"boom"),
        (b"[1,12]<stdout>:boom", Prefix(rank=12), b"boom"),
        (b"[prterun-n1-77@1,2]<stderr>: boom", Prefix(rank=2), b"boom"),
        (DET + b"[rank=2] || ERROR: boom", Prefix(rank=2), b"boom"),
        (DET + b"|| boom", Prefix(), b"boom"),
        (b"[UNKNOWN TIME]          || INFO: boom", Prefix(), b"boom"),
        (DET + b"[rank=2] || [rank2]: boom", Prefix(rank=2), b"boom"),
        (b"gpu-3: boom", Prefix(node="gpu-3"), b"boom"),
        (b"gpu-3:  1: [default0]:[rank8]: boom", Prefix(rank=8, task=1, node="gpu-3"), b"boom"),
        (b"4: RuntimeError: boom", Prefix(task=4), b"RuntimeError: boom"),
    ],
)
def test_prefixes_stack_and_give_rank_task_and_node(line, prefix, text):
    assert split_prefix(line) == (prefix, text)


@pytest.mark.parametrize("prefix", [b"3: ", b"[rank3]: ", b"[default3]:", b"[1,3]<stderr>:", b"n1: ", DET + b"|| "])
def test_a_traceback_keeps_its_indentation(prefix):
    assert split_prefix(prefix + b'  File "train.py"')[1] == b'  File "train.py"'


@pytest.mark.parametrize("name", HOSTS.split())
def test_pdsh_names_a_host(name):
    assert split_prefix(f"{name}: boom".encode()) == (Prefix(node=name), b"boom")


@pytest.mark.parametrize("word", WORDS.split())
def test_a_word_with_a_colon_is_no_host(word):
    line = f"{word}: boom".encode()
    assert split_prefix(line) == (Prefix(), line)


def test_any_name_among_the_nodes_is_a_host():
    assert split_prefix(b"zeus: boom", frozenset({"zeus"})) == (Prefix(node="zeus"), b"boom")
    assert split_prefix(b"zeus: boom") == (Prefix(), b"zeus: boom")


def test_a_full_name_gives_the_node_that_the_scheduler_knows():
    assert split_prefix(b"gpu-3.cluster.example: boom", frozenset({"gpu-3"}))[0].node == "gpu-3"


@pytest.mark.parametrize("text", [b"gpu-9: unreachable", b"12: twelve", b"|| true"])
def test_what_a_rank_prints_is_no_prefix(text):
    assert split_prefix(b"[rank1]: " + text) == (Prefix(rank=1), text)


@pytest.mark.parametrize("line", [b"12:30:01 boom", b"9" * 5000 + b": boom", b"[rank" + b"9" * 5000 + b"]: boom"])
def test_times_and_absurd_numbers_stay_in_the_text(line):
    assert split_prefix(line) == (Prefix(), line)


@given(
    st.lists(st.sampled_from([DET, b"||", b" ", b"1", b":", b"n1", b"[rank1]:", b"[rank=2]", b"[default0]:", b"\xff"]))
)
def test_the_text_is_always_the_end_of_the_line(parts):
    line = b"".join(parts)
    assert line.endswith(split_prefix(line)[1])
