"""A slow visit holds up only its own trial."""

import asyncio
import threading

import pytest

from logwatch.pipeline.reader import LogReader
from tests.daemon import append
from tests.tailer.following import caught_up, comes_to, counts, following, until


@pytest.fixture
def slow_line(monkeypatch):
    """A block that holds SLOW takes until `over` is set, as it would under a costly pattern."""
    begun, over, feed = threading.Event(), threading.Event(), LogReader.feed

    def slowly(reader, data):
        if b"SLOW" in data:
            begun.set()
            over.wait(30)
        return feed(reader, data)

    monkeypatch.setattr(LogReader, "feed", slowly)
    yield begun, over
    over.set()


async def test_other_trials_are_read_and_answered_during_a_slow_visit(tmp_path, logs, slow_line):
    begun, over = slow_line
    append(logs / "slow/0", "SLOW FAULT one\n")
    async with following(tmp_path, "{trial}/*") as engine:
        await until(begun.is_set)
        append(logs / "slow/1", "FAULT two\n")
        append(logs / "quick/0", "FAULT three\n")
        await until(lambda: counts(engine) == {"quick": 1})
        append(logs / "quick/0", "DOOM\n")
        assert not (await engine.verdict(await engine.find_trial("quick"))).retry

        barrier = asyncio.ensure_future(engine.verdict(await engine.find_trial("slow")))
        assert not (await asyncio.wait([barrier], timeout=0.1))[0]
        over.set()
        assert sum(finding.count for finding in (await barrier).findings) == 2
        await comes_to(engine, {"quick": 2, "slow": 2})


async def test_a_stop_during_a_slow_visit_stores_no_cursor_past_its_lines(tmp_path, logs, slow_line):
    begun, over = slow_line
    append(logs / "a", "fine\n")
    async with following(tmp_path, "*") as engine:
        await caught_up(engine)
        append(logs / "a", "SLOW FAULT one\n")
        await until(begun.is_set)
    over.set()
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})


@pytest.mark.parametrize("live", [True, False])
async def test_results_are_the_same_when_nearly_every_visit_is_set_aside(tmp_path, logs, monkeypatch, live):
    monkeypatch.setattr("logwatch.tailer.lane.SLOW_SECONDS", 0)
    monkeypatch.setattr("logwatch.tailer.lane.MAX_ASIDE", 3)
    monkeypatch.setattr("logwatch.tailer.lane.TURN_BLOCKS", 1)
    for number in range(12):
        append(logs / f"t{number % 6}/{number}", ("FAULT one\n" + "fine\n" * 20_000) * 8)
    async with following(tmp_path, "{trial}/*", live=live) as engine:
        assert await caught_up(engine) == {f"t{number}": 16 for number in range(6)}
