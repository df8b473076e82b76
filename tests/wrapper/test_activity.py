import pytest

from logwatch.wrapper.activity import TICK, Activity, Clock


@pytest.fixture
def silence_after(monkeypatch):
    now, activity = [0.0], Activity()
    monkeypatch.setattr("logwatch.wrapper.activity.time", type("time", (), {"monotonic": lambda: now[0]}))
    clock = Clock(activity)

    def silence_after(steps):
        for step in steps:
            now[0] += step
            clock.now()
        return clock.silence()

    silence_after.activity = activity
    return silence_after


def test_silence_counts_from_the_last_output(silence_after):
    assert silence_after([TICK] * 8) == 8 * TICK
    silence_after.activity.begin_write()
    silence_after.activity.end_write()
    assert silence_after([TICK] * 3) == 2 * TICK


def test_a_stuck_reader_is_not_silence(silence_after):
    silence_after.activity.begin_write()
    assert silence_after([TICK] * 100) == 0


def test_a_suspension_is_not_silence(silence_after):
    assert silence_after([3600]) < 1
