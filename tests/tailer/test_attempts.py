"""A scheduler's attempts that take turns at one path."""

import os

import pytest

from logwatch.model.trial import Trial
from logwatch.pipeline.tally import Origin
from logwatch.tailer.cursor import Log
from logwatch.tailer.pattern import PathPattern
from logwatch.tailer.scout import Source
from tests.daemon import append
from tests.tailer.following import caught_up, findings, following

JOB = Trial("job", "0")
FIRST = "banner\nFAULT one\n"


class Job:
    """Attempt N starts at second 1000 N, and every write is dated within its attempt."""

    def __init__(self, folder):
        self.folder, self.path, self._writes = folder, folder / "logs/out", 0

    def write(self, attempt, text, truncate=False):
        if truncate:
            self.path.write_text("")
        append(self.path, text)
        self._writes += 1
        os.utime(self.path, (0, 1000 * attempt + self._writes))

    async def start(self, engine, attempt, truncates, started=True, pattern="out"):
        def describe(path, *_):
            return Log(JOB, attempt, Origin(path, f"n{attempt}"), truncates=truncates, started=1000 * attempt * started)

        source = Source(PathPattern(str(self.path.with_name(pattern))), describe, trial=JOB)
        engine.tailer.add(source)
        await caught_up(engine)
        return source

    async def run(self, attempt, truncates, **options):
        """One reader's life, from which the attempt's source is removed at the end."""
        async with following(self.folder) as engine:
            await engine.tailer.remove(await self.start(engine, attempt, truncates, **options))
            return await lines(engine)


async def lines(engine):
    await caught_up(engine)
    return [(found.attempt, found.line, found.count) for found in findings(engine)]


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    job.write(0, FIRST)
    return job


@pytest.mark.parametrize("started", [True, False], ids=["start known", "start unknown"])
@pytest.mark.parametrize("when", ["before the news", "after the news", "while down"])
@pytest.mark.parametrize(
    ("truncates", "empties", "text", "expected"),
    [
        (True, True, FIRST, (1, 2, 1)),
        (True, True, FIRST + "FAULT two\n", (1, 2, 2)),
        (None, True, FIRST, (1, 2, 1)),
        (None, True, "FAULT two\nand a good deal more\n", (1, 1, 1)),
        (None, False, FIRST, (1, 4, 1)),
        (False, False, FIRST, (1, 4, 1)),
        (False, True, "FAULT two\n", (1, 1, 1)),
    ],
)
async def test_each_attempt_gets_its_own_lines(job, truncates, empties, text, expected, when, started):
    async with following(job.folder) as engine:
        await engine.tailer.remove(await job.start(engine, 0, truncates, started))
        if when == "before the news":
            job.write(1, text, empties)
        await job.start(engine, 1, truncates, started)
        if when == "after the news":
            job.write(1, text, empties)
        assert await lines(engine) == ([(0, 2, 1)] if when == "while down" else [(0, 2, 1), expected])
    if when == "while down":
        job.write(1, text, empties)
    assert await job.run(1, truncates, started=started) == [(0, 2, 1), expected]


@pytest.mark.parametrize("truncates", [True, False, None])
async def test_the_last_words_of_an_attempt_stay_with_it(job, truncates):
    await job.run(0, truncates)
    job.write(0, "FAULT last\nFAULT unfinished")
    assert await job.run(1, truncates) == [(0, 2, 3)]
    job.write(1, "\nDOOM\n", truncates)
    assert await job.run(1, truncates) == [(0, 2, 3), (1, 2 if truncates else 5, 1)]


@pytest.mark.parametrize(
    ("empties", "text", "expected"), [(False, "DOOM\n", [3]), (False, "fine\n", []), (True, FIRST, [2])]
)
async def test_a_new_job_is_not_blamed_for_what_an_earlier_one_left_in_its_file(job, empties, text, expected):
    async with following(job.folder) as engine:
        for number, trial in enumerate((JOB, Trial("next", "0")), 1):
            job.write(number, *((FIRST, True) if trial == JOB else (text, empties)))
            log = Log(trial, 0, Origin(str(job.path)), started=1000 * number)
            engine.tailer.add(source := Source(PathPattern(str(job.path)), lambda *_, log=log: log, trial=trial))
            await caught_up(engine)
            verdict = await engine.verdict(trial)
            await engine.tailer.remove(source)
    assert [found.line for found in verdict.findings] == expected


async def test_lines_that_either_attempt_may_have_appended_go_to_the_earlier(job):
    async with following(job.folder) as engine:
        await job.start(engine, 0, False)
    job.write(0, "FAULT two\n")
    job.write(1, "banner\n")
    assert await job.run(1, False) == [(0, 2, 2)]


@pytest.mark.parametrize("truncates", [True, False, None])
async def test_a_file_first_seen_in_a_later_attempt_is_not_blamed_on_it(job, truncates):
    assert await job.run(1, truncates) == []
    job.write(1, FIRST, truncates)
    assert await job.run(1, truncates) == [(1, 2 if truncates else 4, 1)]


@pytest.mark.parametrize("truncates", [True, None])
async def test_an_attempt_gets_its_lines_though_the_news_of_it_came_late(job, truncates):
    async with following(job.folder) as engine:
        source = await job.start(engine, 0, truncates)
        job.write(1, "DOOM\n", truncate=True)
        await caught_up(engine)
        await engine.tailer.remove(source)
        await job.start(engine, 1, truncates)
        assert (await lines(engine))[-1] == (1, 1, 1)


async def test_a_rotated_file_stays_with_the_attempt_that_wrote_it(job):
    async with following(job.folder) as engine:
        source = await job.start(engine, 0, False, pattern="out*")
        job.path.rename(f"{job.path}.1")
        await caught_up(engine)
        await engine.tailer.remove(source)
    append(job.path.with_name("out.1"), "FAULT late\n")
    job.write(1, FIRST)
    assert await job.run(1, False, pattern="out*") == [(0, 2, 2), (1, 2, 1)]


async def test_a_scheduler_takes_its_log_over_from_a_pattern(job):
    async with following(job.folder, "*") as engine:
        await caught_up(engine)
        await job.start(engine, 0, True)
        assert [file.log.trial for file in engine.tailer.files.values()] == [JOB]
        assert [found.count for found in (await engine.verdict(JOB)).findings] == [1]
