import os

import pytest

from tests.daemon import append
from tests.tailer.following import caught_up, comes_to, findings, following, rotate

PATTERNS = pytest.mark.parametrize("pattern", ["*.log", "*"], ids=["only the live name", "rotated names too"])


@PATTERNS
async def test_rotations_in_quick_succession_lose_nothing(tmp_path, logs, pattern):
    append(logs / "a.log", "FAULT one\n")
    async with following(tmp_path, pattern) as engine:
        await comes_to(engine, {"a.log": 1})
        for number in range(3):
            append(logs / "a.log", "FAULT last\n")
            rotate(logs / "a.log", f"FAULT first{number}\n")
        await comes_to(engine, {"a.log": 7})


@PATTERNS
@pytest.mark.parametrize("times", [1, 3])
async def test_rotations_while_nobody_reads_lose_nothing(tmp_path, logs, pattern, times):
    append(logs / "a.log", "FAULT one\n")
    async with following(tmp_path, pattern) as engine:
        await comes_to(engine, {"a.log": 1})
    for number in range(times):
        append(logs / "a.log", "FAULT last\n")
        rotate(logs / "a.log", f"FAULT first{number}\n")
    for _ in range(2):
        async with following(tmp_path, pattern) as engine:
            await comes_to(engine, {"a.log": 1 + 2 * times})


@PATTERNS
async def test_the_old_writer_may_go_on(tmp_path, logs, pattern):
    with (logs / "a.log").open("wb", buffering=0) as old:
        async with following(tmp_path, pattern) as engine:
            await caught_up(engine)
            rotate(logs / "a.log", "FAULT new\n")
            await comes_to(engine, {"a.log": 1})
            old.write(b"FAULT old\n")
            await comes_to(engine, {"a.log": 2})
        old.write(b"FAULT still\n")
        async with following(tmp_path, pattern) as engine:
            await comes_to(engine, {"a.log": 3})


async def test_a_file_renamed_while_nobody_reads_is_drained_though_none_took_its_place(tmp_path, logs):
    append(logs / "a.log", "FAULT one\n")
    async with following(tmp_path, "*.log") as engine:
        await comes_to(engine, {"a.log": 1})
    append(logs / "a.log", "FAULT two\n")
    (logs / "a.log").rename(logs / "a.log.1")
    async with following(tmp_path, "*.log") as engine:
        await comes_to(engine, {"a.log": 2})


async def test_older_rotations_and_copies_are_left_alone(tmp_path, logs):
    append(logs / "a.log.1", "FAULT older\n")
    os.utime(logs / "a.log.1", (1, 1))
    append(logs / "a.log", "FAULT one\n")
    async with following(tmp_path, "*.log") as engine:
        await comes_to(engine, {"a.log": 1})
        append(logs / "a.log.bak", "FAULT one\n")
        rotate(logs / "a.log", "FAULT two\n")
        await comes_to(engine, {"a.log": 2})


async def test_a_file_rotated_behind_a_link_is_drained(tmp_path, logs):
    append(target := tmp_path / "pods/0.log", "FAULT one\n")
    (logs / "a").symlink_to(target)
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
    append(target, "FAULT two\n")
    rotate(target, "FAULT three\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 3})


async def test_a_file_moved_within_its_trial_is_not_read_again(tmp_path, logs):
    append(logs / "t/a", "FAULT one\n")
    async with following(tmp_path, "{trial}/**") as engine:
        await comes_to(engine, {"t": 1})
        os.renames(logs / "t/a", logs / "t/old/a")
        append(logs / "t/old/a", "FAULT two\n")
        await comes_to(engine, {"t": 2})


async def test_a_file_renamed_into_place_belongs_to_its_new_name(tmp_path, logs):
    append(logs / "a.log.tmp", "starting\n")
    async with following(tmp_path, "*") as engine:
        await caught_up(engine)
        (logs / "a.log.tmp").rename(logs / "a.log")
        await caught_up(engine)
        append(logs / "a.log", "FAULT one\n")
        await comes_to(engine, {"a.log": 1})
        assert findings(engine)[0].line == 2


async def test_a_path_that_was_only_away_is_taken_up_where_it_was(tmp_path, logs):
    append(logs / "t/a", "FAULT one\n")
    async with following(tmp_path, "{trial}/*") as engine:
        await comes_to(engine, {"t": 1})
        (logs / "t").rename(tmp_path / "away")
        await caught_up(engine)
        (tmp_path / "away").rename(logs / "t")
        append(logs / "t/a", "FAULT two\n")
        await comes_to(engine, {"t": 2})
