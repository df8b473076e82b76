import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.matcher.matcher import matcher_for
from logwatch.model.ending import Ending
from logwatch.pipeline.ending import read_ending
from tests.decisions.logs import ECC, OOM, POLICIES, RESET, ending, prefixed, steps, summary, traceback


@pytest.mark.parametrize(
    ("text", "outcome", "signal"),
    [
        ("ERROR:torch.distributed.elastic.multiprocessing.api:failed (exitcode: -9) local_rank: 0", "failed", 9),
        (summary(3, -11), "failed", 11),
        (prefixed(" 2: ", summary(3)), "failed", None),
        ("srun: error: n1: tasks 0-3: Segmentation fault (core dumped)", "failed", 11),
        ("srun: error: n1: task 0: Exited with exit code 137", "failed", 9),
        ("mpirun noticed that process rank 1 with PID 0 on node n1 exited on signal 6 (Aborted).", "failed", 6),
        ("[ERROR] [launch.py:259:sigkill_handler] ['python'] exits with return code = 1", "failed", None),
        ("ProcessExitedException: process 1 terminated with signal SIGKILL", "failed", 9),
        ("subprocess.CalledProcessError: Command 'x' died with <Signals.SIGBUS: 7>.", "failed", 7),
        ("Segmentation fault (core dumped)", "failed", 11),
        ("*** JOB 9 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO JOB REQUEUE ***", "preempted", None),
        ("*** STEP 9.0 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO TIME LIMIT ***", "killed", None),
        ("Killed the idle workers", None, None),
        ("", None, None),
    ],
)
def test_it_tells_what_the_launcher_said(text, outcome, signal):
    found = ending(text + "\n")
    assert (found.outcome, found.signal) == (outcome, signal)


@pytest.mark.parametrize(
    ("text", "progress"),
    [
        ("{'loss': 0.01, 'epoch': 0.25}", (0.25, -1)),
        (" iteration     1,200/   4000 | lm loss: 5.2E-02", (-1, 1200)),
        ('{"it": 310, "train/loss": 0.01}', (-1, 310)),
        ("Epoch 3:  10%|#| 12/120 [00:01<00:09]", (3, 12)),
        ("rank 0 step 9\nrank 1 step 8", (-1, 9)),
        (steps(1, 5) + traceback("KeyError: step 77"), (-1, 5)),
        (steps(1, 5) + "x" * 300_000, (-1, 5)),
    ],
    ids=range(7),
)
def test_it_tells_how_far_training_had_come(text, progress):
    assert ending(text + "\n").progress == progress


def test_only_newlines_advance_the_line_number():
    assert ending("a\rb\r\n" * 100_000 + traceback(OOM)).error.line == 100_004


def test_it_stays_small_however_many_ranks_fail():
    log = "".join(
        traceback(RESET + "x" * 900, rank) + summary(rank, host=f"gpu-{rank}.example.org") for rank in range(600)
    )
    assert len(msgspec.json.encode(ending(log))) < 1500


PIECES = [
    *(traceback(OOM, 1) + traceback(RESET) + summary(1, -9, "n1") + steps(1, 3)).encode().splitlines(),
    *(b"srun: error: n1: tasks ,-9-99999999999: Killed", b"The above exception was the direct cause", ECC.encode()),
    *(b"\n", b"\n", b"\r", b"\r\n", b"3: ", b"\xff", b"9" * 5000, b"ChildFailedError", b"  Exit code: 1"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.sampled_from([b"", b"\n"]))
def test_any_mix_of_torn_lines_gives_an_ending_that_can_be_stored(pieces, glue):
    text = glue.join(pieces) + b"\n"
    found = read_ending(text, 1, matcher_for(POLICIES), "log", len(text), frozenset())
    assert msgspec.json.decode(msgspec.json.encode(found), type=Ending) == found
    assert found.error is None or 1 <= found.error.line <= text.count(b"\n")
