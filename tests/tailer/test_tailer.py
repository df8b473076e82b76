import os
import stat

import pytest

from logwatch.pipeline.reader import LogReader
from tests.daemon import append
from tests.tailer.following import NOBODY, caught_up, comes_to, counts, findings, following, needs_root, until


async def test_files_and_folders_that_appear_later_are_read_from_their_start(tmp_path):
    async with following(tmp_path, "{experiment}/{trial}/{node}.log") as engine:
        await caught_up(engine)
        append(tmp_path / "logs/e/t/n1.log", "FAULT one\n")
        await comes_to(engine, {"t": 1})
        append(tmp_path / "logs/e/t/n2.log", "FAULT one\n")
        await comes_to(engine, {"t": 2})
        assert engine.history(await engine.find_trial("e/t")).attempts[0].nodes == ("n1", "n2")


async def test_a_renamed_folder_is_another_trial_and_its_name_can_be_used_again(tmp_path, logs):
    append(logs / "t/deep/a", "FAULT one\n")
    async with following(tmp_path, "{trial}/deep/*") as engine:
        await comes_to(engine, {"t": 1})
        (logs / "t").rename(logs / "u")
        await comes_to(engine, {"t": 1, "u": 1})
        append(logs / "t/deep/a", "FAULT two\n")
        append(logs / "u/deep/a", "FAULT two\n" * 2)
        await comes_to(engine, {"t": 2, "u": 3})


async def test_a_flood_starves_nobody(tmp_path, logs, monkeypatch):
    monkeypatch.setattr("logwatch.tailer.lane.ROUND_SECONDS", 0)
    append(logs / "flood", b"nothing of note in this line\n" * 2_000_000)
    append(logs / "quiet", "")
    lags = []
    async with following(tmp_path, "*") as engine:
        engine.recorder.listeners.append(lambda commit: lags.extend(engine.tailer.lag for _ in commit.decisions))
        engine.recorder.listeners.append(lambda _: counts(engine) or append(logs / "quiet", "FAULT one\n"))
        await until(lambda: lags)
        assert lags[0] > 0


async def test_odd_names_are_followed_and_survive_a_restart(tmp_path, logs):
    names = [os.fsdecode(b"caf\xe9"), os.fsdecode(b"caf\xe8"), "two\nlines", "é [*] {x}", "n" * 255]
    shown = ["caf\\xe9", "caf\\xe8", *names[2:]]
    for round in (1, 2):
        async with following(tmp_path, "{trial}") as engine:
            await caught_up(engine)
            for name in names:
                append(logs / name, "FAULT one\n")
            await comes_to(engine, dict.fromkeys(shown, round))


async def test_a_huge_attempt_number_harms_nobody(tmp_path, logs):
    append(logs / "t" / ("9" * 18), "FAULT one\n")
    append(logs / "t" / ("9" * 200), "FAULT one\n")
    async with following(tmp_path, "{trial}/{attempt}") as engine:
        await comes_to(engine, {"t": 1})
        assert (await engine.verdict(await engine.find_trial("t"), 1)).attempt == 10**18 - 1


async def test_fifos_devices_and_archives_are_never_read(tmp_path, logs):
    os.mkfifo(logs / "fifo")
    os.mknod(logs / "socket", stat.S_IFSOCK)
    (logs / "device").symlink_to("/dev/zero")
    append(logs / "old.gz", "FAULT one\n")
    append(logs / "a", "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        assert len(engine.tailer.files) == 1


async def test_a_file_swapped_for_a_fifo_blocks_nothing(tmp_path, logs):
    append(logs / "a", "FAULT one\n")
    async with following(tmp_path, "*", live=False) as engine:
        await engine.tailer.find()
        (logs / "a").unlink()
        os.mkfifo(logs / "a")
        errors = await engine.tailer.read_to_end(engine.tailer.files.values())
        assert [visit.error for visit in errors] == ["not a regular file"]


async def test_a_file_is_read_once_permission_is_granted(public):
    append(path := public / "logs/a", "FAULT one\n")
    path.chmod(0)
    if os.geteuid() == 0:
        # Root follows a user's link with that user's rights.
        path.rename(public / "a")
        path.symlink_to(public / "a")
        os.lchown(path, NOBODY, NOBODY)
    async with following(public, "*") as engine:
        await until(lambda: list(engine.tailer.errors.values()) == ["Permission denied"])
        verdict = await engine.verdict(await engine.find_trial("a"))
        assert verdict.guards[-1] == f"cannot read {path}: Permission denied"
        path.chmod(0o644)
        await comes_to(engine, {"a": 1})
        assert not engine.tailer.errors


@needs_root
@pytest.mark.parametrize("owner", [0, 12345])
@pytest.mark.parametrize("link", ["file", "folder"])
async def test_a_users_link_gives_no_more_rights_than_the_user_has(public, owner, link):
    for name in ("secret", "other"):
        append(public / "private" / name, "FAULT secret\n")
        os.chown(public / "private" / name, owner, owner)
    os.chown(public / "private", owner, owner)
    (public / "private").chmod(0o700)

    def point_at(name):
        (public / "logs/a").unlink(missing_ok=True)
        (public / "logs/a").symlink_to(public / "private" / (name if link == "file" else ""))
        os.lchown(public / "logs/a", NOBODY, NOBODY)

    point_at("secret")
    async with following(public, "*") as engine:
        assert await caught_up(engine) == {}
        assert set(engine.tailer.errors.values()) == {"Permission denied"}
        # The first target now counts as rotated away, and lies beside the second.
        point_at("other")
        assert await caught_up(engine) == {}
        assert engine.recorder.totals["read_bytes"] == 0


@needs_root
async def test_a_users_link_does_not_take_a_log_from_its_trial(public):
    append(public / "logs/theirs/.a", "FAULT one\n")
    (public / "logs/theirs/.a").chmod(0o600)
    (public / "logs/mine").mkdir()
    (public / "logs/mine/a").symlink_to("../theirs/.a")
    os.lchown(public / "logs/mine/a", NOBODY, NOBODY)
    async with following(public, "{trial}/*") as engine:
        assert await caught_up(engine) == {}
        os.link(public / "logs/theirs/.a", public / "logs/theirs/a")
        await comes_to(engine, {"theirs": 1})


@pytest.mark.parametrize("layer", [b"\xff\0{", b"[" * 100_000, b"- pattern: '('", b"- pattern: '\\ud800'", None])
async def test_a_bad_user_layer_leaves_the_operators_in_force(tmp_path, logs, layer):
    append(logs / "t/a.log", "FAULT one\n")
    os.mkfifo(logs / "t/layer") if layer is None else append(logs / "t/layer", layer)
    async with following(tmp_path, "{trial}/*.log", user_layer=f"{logs}/{{trial}}/layer") as engine:
        await comes_to(engine, {"t": 1})


async def test_a_block_that_breaks_the_reader_is_lost_and_nothing_else(tmp_path, logs, monkeypatch):
    feed = LogReader.feed
    monkeypatch.setattr(LogReader, "feed", lambda self, data: 1 / 0 if b"poison" in data else feed(self, data))
    append(logs / "a", "poison\n")
    append(logs / "b", "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"b": 1})
        append(logs / "a", "FAULT one\n")
        await comes_to(engine, {"a": 1, "b": 1})
        assert engine.recorder.totals["lost_bytes"] == 7


async def test_an_unfinished_line_is_matched_once_across_a_restart(tmp_path, logs):
    append(logs / "a", "start\nFAULT on")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
    append(logs / "a", "e\nDOOM\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 2})
        assert [found.line for found in findings(engine)] == [2, 3]
