import pytest

from logwatch.lines.hosts import named_host


@pytest.mark.parametrize(
    ("text", "host"),
    [
        (b"gpu-7:1234:1301 [3] NCCL WARN Cuda failure", "gpu-7"),
        (b"[2025-01-02 03:04:05] gpu-7:1234:1301 [3] misc/ibvwrap.cc:2 NCCL WARN x", "gpu-7"),
        (b"Mar  3 12:00:01 zeus kernel: [ 12.5] NVRM: Xid", "zeus"),
        (b"2024-03-03T12:00:01.123456+01:00 zeus kernel: NVRM: Xid", "zeus"),
        (b"2024-03-03T12:00:01+0000 zeus nv-fabricmanager[812]: failed", "zeus"),
        (b"[gpu-7:01234] *** Process received signal ***", "gpu-7"),
        (b"[1700000000.123456] [gpu-7:1234 :0] ib_mlx5_log.c:1 UCX ERROR", "gpu-7"),
        (b"slurmstepd-n1: error: Detected 1 oom-kill event", "n1"),
        (b"Mar  3 12:00:01 localhost kernel: NVRM: Xid", None),
        (b"[train.py:1234] loss", None),
        (b"[trainer:1234] loss", None),
        (b"[rank:128] loss", None),
        (b"[INFO:1234] loss", None),
        (b"[12345.678] NVRM: Xid", None),
        (b"connection to gpu-7:29500 failed", None),
    ],
)
def test_a_line_may_say_which_host_wrote_it(text, host):
    assert named_host(text) == host
