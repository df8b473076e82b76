import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.model.experiment import Objective, Observation
from logwatch.pipeline.reader import LogReader
from logwatch.pipeline.values import observe, observe_arguments

LOSS = Objective(metric="loss")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("loss=0.5", 0.5),
        ("step 3 loss: 1e-3, lr: 2", 0.001),
        ("loss = -2.5E+2", -250),
        ("[rank0]: loss=.25.", 0.25),
        ('{"step": 1, "loss": 0.5}', 0.5),
        ('{"loss": "0.5"}', 0.5),
        ("{'loss': tensor(0.5, device='cuda:0')}", 0.5),
        ("10%|# | 1/10 [00:01<00:09, loss=3]", 3),
        ("a=1|loss=2|b=3", 2),
    ],
)
def test_a_value_is_read_however_it_is_written(line, value):
    assert observe(LOSS, line.encode() + b"\n", 0).latest == value


@pytest.mark.parametrize(
    "line",
    [
        "train/loss=1",
        "val_loss=1",
        "val.loss=1",
        "val-loss=1",
        "loss_scale=1",
        "loss=",
        "loss:\n1",
        "loss=info",
        "loss=1.2.3",
        "loss: 12:30",
        "loss=0x1f",
    ],
)
def test_other_names_and_other_text_give_no_value(line):
    assert observe(LOSS, line.encode() + b"\n", 0) is None


def test_a_name_may_hold_a_slash():
    assert observe(Objective(metric="train/loss"), b"loss=1 train/loss=2 val/loss=3\n", 0).max == 2


@pytest.mark.parametrize("word", [b"nan", b"NaN", b"-inf", b"Infinity", b"1e999"])
def test_what_is_not_finite_is_reported_but_is_never_a_value(word):
    seen = observe(LOSS, b"loss=%b\nloss=2\nloss=1\nloss=%b\n" % (word, word), 0)
    assert (seen.seen, seen.min, seen.max, seen.latest) == (True, 1, 2, None)


@pytest.mark.parametrize("pattern", [r"(\w+) is\s+(\S+)", r"^(\w+) is (\S+)", r"^loss is (\S+)$"])
def test_a_custom_pattern_replaces_the_usual_forms(pattern):
    seen = observe(
        Objective(metric="loss", patterns=(pattern,)),
        b"loss=0\nloss is 3\racc is 9\nloss is\n7\nloss is 2\nloss is x\n",
        0,
    )
    assert (seen.min, seen.max, seen.latest) == (2, 3, 2)


def test_parameters_come_from_the_start_of_a_log_or_the_command_line():
    objective = Objective(metric="loss", parameters=("lr", "--opt", "depth"))
    assert observe(objective, b"Namespace(min_lr=0, lr=0.1, opt='sgd')\nlr=0.05\n", 0).parameters == {
        "lr": "0.1",
        "--opt": "sgd",
    }
    assert observe(objective, b"lr=0.1\n", 10**6) is None
    assert observe_arguments(objective, ["train", "--lr", "3e-4", "--depth=2"]).parameters == {
        "lr": "3e-4",
        "depth": "2",
    }


@given(st.lists(st.integers(0, 60), max_size=6))
def test_cuts_pauses_and_restarts_change_no_value(cuts):
    text, state, whole = (
        b"loss=0.75\n\x1b[1mloss\x1b[0m=12.5e-1\rloss=0.625\nloss=0.875",
        None,
        Observation(metric="loss"),
    )
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        reader = LogReader((), state)
        reader.objective = LOSS
        reader.feed(text[start:end])
        reader.pause()
        state, whole = reader.state(), whole.then(reader.take_observation() or Observation(metric="loss"))
    assert [whole.value(strategy) for strategy in ("min", "max", "latest")] == [0.625, 1.25, 0.875]


@pytest.mark.parametrize("pattern", [r"([\w|-]+)\s*=\s*([+-]?\d*(\.\d+)?)", r"(\w+)=(\S+)$", r"(\w+)=([^,]+)"])
def test_a_custom_pattern_that_starts_with_the_name_reads_whole_names_on_each_line(pattern):
    objective = Objective(metric="loss", patterns=(pattern,))
    seen = observe(objective, "█ train/loss=9\nloss_x=8\n█ loss=0.5\nloss=2\n".encode(), 0)
    assert (seen.min, seen.max, seen.latest) == (0.5, 2, 2)


def test_a_custom_pattern_that_would_backtrack_for_ever_still_gives_its_values():
    objective = Objective(metric="loss", patterns=(r"(\w+) (?:a|aa)+=(\d+)",))
    assert observe(objective, b"loss " + b"a" * 200 + b"\nloss a=3\n", 0).latest == 3
