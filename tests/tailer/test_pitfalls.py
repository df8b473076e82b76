"""What has gone wrong for the users of other tailers."""

import asyncio
import os
import resource
import threading
import tracemalloc

import pytest

from logwatch.tailer import checked, roster
from tests.daemon import Daemon, append
from tests.support import OOM, eventually
from tests.tailer.following import POLICIES, caught_up, comes_to, counts, findings, following, until

BANNER = "the same banner on every rank\n" * 100


def record(text, stream="stdout", tag="F"):
    return f"2026-01-01T00:00:00.000000000Z {stream} {tag} {text}\n"


def open_paths():
    return [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]


async def test_files_with_the_same_first_lines_are_told_apart(tmp_path, logs):
    for name in "ab":
        append(logs / name, BANNER + "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1, "b": 1})
        append(logs / "b", "FAULT two\n")
        await comes_to(engine, {"a": 1, "b": 2})


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize("generations", [True, False])
async def test_a_reused_inode_is_read_from_its_start(tmp_path, logs, monkeypatch, name, generations):
    if not generations:
        monkeypatch.setattr(checked, "_generation", lambda fd: 0)
    append(logs / "t/a", "quiet one\n" + BANNER)
    async with following(tmp_path, "{trial}/*") as engine:
        assert await caught_up(engine) == {}
    # A rename and a rewrite give what a file system does only when it pleases: another file with this inode.
    (logs / "t/a").rename(logs / "t" / name)
    (logs / "t" / name).write_text("FAULT one\n" + BANNER + "more\n")
    async with following(tmp_path, "{trial}/*") as engine:
        await comes_to(engine, {"t": 1})
        assert [(found.file, found.line) for found in findings(engine)] == [(str(logs / "t" / name), 1)]


async def test_a_file_made_anew_with_the_same_content_is_news(tmp_path, logs):
    append(logs / "a", "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
    old = (logs / "a").stat()
    (logs / "a").unlink()
    append(logs / "a", "FAULT one\n")
    os.utime(logs / "a", (old.st_atime, old.st_mtime + 1))
    with (logs / "a").open() as file:
        if os.fstat(file.fileno()).st_ino == old.st_ino and not checked._generation(file.fileno()):
            pytest.skip("this file system reused the inode and keeps no generation")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 2})


async def test_a_tiny_file_is_read_from_its_first_byte(tmp_path, logs):
    async with following(tmp_path, "*") as engine:
        append(logs / "a", "DO")
        await until(lambda: engine.recorder.totals["read_bytes"] == 2)
        append(logs / "a", "OM\n")
        await comes_to(engine, {"a": 1})


@pytest.mark.parametrize("rest", ["", "x" * 2999 + "\n", BANNER * 3], ids=["shorter", "same size", "regrown"])
async def test_copytruncate_is_noticed_by_content(tmp_path, logs, rest):
    append(logs / "a", "FAULT one\n" + BANNER)
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        (logs / "a").write_text("FAULT two\n" + rest)
        await comes_to(engine, {"a": 2})
        assert engine.recorder.totals["truncations"] == 1


async def test_a_rewrite_to_the_same_size_with_the_same_end_is_noticed(tmp_path, logs):
    append(logs / "a", BANNER + "quiet one\n" + BANNER)
    async with following(tmp_path, "*") as engine:
        assert await caught_up(engine) == {}
        with (logs / "a").open("r+") as file:
            file.write(BANNER + "FAULT one\n" + BANNER)
        await comes_to(engine, {"a": 1})
        assert findings(engine)[0].line == 101


async def test_a_touched_file_is_no_news(tmp_path, logs):
    append(logs / "a", "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        os.utime(logs / "a", (1, 1))
        assert await caught_up(engine) == {"a": 1}


async def test_a_hole_is_skipped_and_the_line_after_it_matched(tmp_path, logs):
    with (logs / "a").open("wb", buffering=0) as writer:
        writer.write(b"FAULT one\n")
        async with following(tmp_path, "*") as engine:
            await comes_to(engine, {"a": 1})
            writer.seek(1 << 36)
            os.truncate(logs / "a", 0)
            writer.write(b"DOOM\n")
            await comes_to(engine, {"a": 2})
            assert engine.recorder.totals["read_bytes"] < 1 << 24


async def test_written_zeros_hide_no_line(tmp_path, logs):
    append(logs / "a", b"start\n" + bytes(3 << 20) + b"DOOM\n" + bytes(100))
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})


async def test_appends_that_inotify_cannot_see_are_found(tmp_path, logs):
    append(logs / "a", "FAULT one\n")
    os.link(logs / "a", tmp_path / "as another host sees it")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        append(tmp_path / "as another host sees it", "FAULT two\n")
        await comes_to(engine, {"a": 2})


async def test_a_stale_view_of_a_file_is_not_a_truncation(tmp_path, logs, monkeypatch):
    append(logs / "a", "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        pread, stale = os.pread, iter([b"", b""])
        monkeypatch.setattr(os, "pread", lambda *args: (next(stale, None) is None and pread(*args)) or b"")
        assert await caught_up(engine) == {"a": 1}
        assert next(stale, None) is None
        assert engine.recorder.totals["truncations"] == 0


async def test_zeros_in_place_of_data_are_read_again(tmp_path, logs):
    append(logs / "a", b"FAULT one\n" + bytes(10))
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        with (logs / "a").open("r+b") as file:
            file.seek(10)
            file.write(b"FAULT two\n")
        await comes_to(engine, {"a": 2})
        assert engine.recorder.totals["truncations"] == 0


async def test_a_renamed_file_is_drained_and_the_new_one_read_from_zero(tmp_path, logs):
    append(logs / "a.log", BANNER)
    async with following(tmp_path, "*.log") as engine:
        await caught_up(engine)
        append(logs / "a.log", "FAULT old\n")
        (logs / "a.log").rename(logs / "a.log.1")
        append(logs / "a.log", "DOOM\n")
        await comes_to(engine, {"a.log": 2})
        assert [(found.text, found.line) for found in findings(engine)] == [("FAULT old", 101), ("DOOM", 1)]


async def test_links_may_dangle_and_be_pointed_elsewhere(tmp_path, logs):
    (logs / "a").symlink_to(tmp_path / "pods/0.log")
    (logs / "loop").symlink_to("loop")
    async with following(tmp_path, "*") as engine:
        assert await caught_up(engine) == {}
        append(tmp_path / "pods/0.log", BANNER + "FAULT one\n")
        await comes_to(engine, {"a": 1})
        append(tmp_path / "pods/1.log", "FAULT two\n" + BANNER * 2)
        (logs / "a").unlink()
        (logs / "a").symlink_to(tmp_path / "pods/1.log")
        await comes_to(engine, {"a": 2})


async def test_a_file_with_two_paths_is_read_once_under_its_own(tmp_path, logs):
    append(logs / "t7/n1.log", "FAULT one\n")
    (logs / "latest").symlink_to("t7")
    (logs / "t7/last.log").symlink_to("n1.log")
    async with following(tmp_path, "{trial}/{node}.log", "{trial}/n*.log") as engine:
        await comes_to(engine, {"t7": 1})
        assert len(engine.tailer.files) == 1


async def test_container_fragments_join_by_stream_over_a_rotation_and_when_idle(tmp_path, logs):
    append(logs / "0.log", record("FAU", tag="P") + record("noise", "stderr"))
    async with following(tmp_path, "*.log") as engine:
        assert await caught_up(engine) == {}
        (logs / "0.log").rename(logs / "0.log.20260101-000000")
        append(logs / "0.log", record("LT one") + record("DOOM", tag="P"))
        await comes_to(engine, {"0.log": 2})


async def test_a_deleted_file_is_drained_and_closed_though_its_writer_goes_on(tmp_path, logs, monkeypatch):
    monkeypatch.setattr(roster, "DELETED_SECONDS", 0.3)
    with (logs / "a").open("wb", buffering=0) as writer:
        async with following(tmp_path, "*") as engine:
            await caught_up(engine)
            (logs / "a").unlink()
            writer.write(b"FAULT one\n")
            await until(lambda: writer.write(b"more\n") and not engine.tailer.files)
            assert await caught_up(engine) == {"a": 1}
            assert open_paths().count(f"{logs}/a (deleted)") == 1


async def test_bytes_that_were_deleted_unread_are_counted(tmp_path, logs):
    append(logs / "a", "FAULT one\n")
    async with following(tmp_path, "*", live=False) as engine:
        await engine.tailer.find()
        (logs / "a").unlink()
        assert await caught_up(engine) == {}
        assert engine.recorder.totals["lost_bytes"] == 10


def test_there_may_be_more_files_than_descriptors(tmp_path, logs):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    paths = [logs / f"{number}.log" for number in range(300)]
    for path in paths:
        append(path, OOM)
    with Daemon(tmp_path, logs / "*.log", preexec_fn=limit) as daemon:
        eventually(lambda: daemon.metric("policy_matches_total", policy="CUDA OOM") == 300)
        for path in paths:
            append(path, OOM)
            path.rename(f"{path}.1")
            append(path, OOM)
        eventually(lambda: daemon.metric("policy_matches_total", policy="CUDA OOM") == 900)
        assert daemon.metric("files_unreadable") == daemon.metric("lost_bytes_total") == 0


async def test_without_inotify_files_are_polled(tmp_path, logs, no_inotify):
    async with following(tmp_path, "{trial}/*.log") as engine:
        await caught_up(engine)
        append(logs / "t/a.log", "FAULT one\n")
        await comes_to(engine, {"t": 1})
        append(logs / "t/a.log", "FAULT two\n")
        (logs / "t/a.log").rename(logs / "t/a.log.1")
        append(logs / "t/a.log", "FAULT three\n")
        await comes_to(engine, {"t": 3})


async def test_a_huge_line_costs_bounded_memory_and_hides_nothing(tmp_path, logs):
    append(logs / "warm", "FAULT one\n")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"warm": 1})
        append(logs / "a", b"x" * (16 << 20) + b" FAULT one " + b"y" * (16 << 20) + b"\nDOOM\n")
        tracemalloc.start()
        try:
            await comes_to(engine, {"warm": 1, "a": 2})
            assert tracemalloc.get_traced_memory()[1] < 8 << 20
        finally:
            tracemalloc.stop()
        assert engine.recorder.totals["long_lines"] == 1


async def test_an_error_glued_to_a_progress_bar_is_matched_once(tmp_path, logs):
    append(logs / "a", "\r 50%|#####     | 5/10" * 20_000 + "FAULT one")
    async with following(tmp_path, "*") as engine:
        await comes_to(engine, {"a": 1})
        append(logs / "a", " and the rest\rDOOM\r")
        await comes_to(engine, {"a": 2})


async def test_a_pattern_that_backtracks_stalls_nobody(tmp_path, logs):
    policies = POLICIES + b"- {name: nested, pattern: '^(a+)+b$'}\n- {name: looking, pattern: '^(?=a)(a|aa)+\\1c$'}"
    append(logs / "a", ("a" * 10_000 + "!c\n") * 5 + "a" * 10_000 + "b\n")
    append(logs / "b", "FAULT one\n")
    async with following(tmp_path, "*", policies=policies) as engine:
        await comes_to(engine, {"a": 1, "b": 1})


async def test_a_hung_mount_shows_in_lag_and_health_and_stalls_only_its_own_files(tmp_path, logs, monkeypatch):
    """The mount is a fake: a folder that claims a device of its own, and whose calls wait."""
    answers, lstat, pread = threading.Event(), os.lstat, os.pread

    def hanging_lstat(path, **options):
        info = lstat(path, **options)
        if "/nfs/" not in str(path):
            return info
        if str(path).endswith("new"):
            answers.wait()
        times = {name: getattr(info, name) for name in ("st_mtime", "st_mtime_ns", "st_ctime_ns")}
        return os.stat_result((*info[:2], info.st_dev + 1, *info[3:]), times)

    def hanging_pread(fd, *args):
        if "/nfs/" in os.readlink(f"/proc/self/fd/{fd}"):
            answers.wait()
        return pread(fd, *args)

    monkeypatch.setattr(os, "lstat", hanging_lstat)
    monkeypatch.setattr(os, "pread", hanging_pread)
    monkeypatch.setattr("logwatch.tailer.tailer.mount_of", os.path.dirname)
    monkeypatch.setattr("logwatch.tailer.tailer.HUNG_SECONDS", 0.2)
    append(logs / "nfs/far", "FAULT one\n")
    async with following(tmp_path, "nfs/*", "local/*") as engine:
        try:
            await until(lambda: engine.tailer.lag == 10 and engine.stalled_for > 0.2)
            append(logs / "nfs/new", "FAULT one\n")
            append(logs / "local/near", "FAULT one\n")
            verdict = await asyncio.wait_for(engine.verdict(await engine.find_trial("near")), 10)
            assert list(verdict.exclude_nodes) == ["here"]
            assert counts(engine) == {"near": 1}
        finally:
            answers.set()
        await comes_to(engine, {"near": 1, "far": 1, "new": 1})
        assert engine.tailer.lag == 0
