import asyncio
import os
import random
import resource
import signal
import threading
import time
from contextlib import closing

import pytest

from logwatch.engine import upkeep
from logwatch.ledger.database import LedgerError
from logwatch.ledger.local import LocalLedger
from tests.daemon import Daemon, append
from tests.support import ECC, OOM, eventually
from tests.tailer.following import caught_up, comes_to, counts, findings, following, rotate, running, until

HEARTBEAT = b"- {name: stuck, pattern: 'step \\d+', stalled_for: 1s, action: cancel_retries}"


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(upkeep, "STALL_SECONDS", 0.02)


def test_kill_9_at_any_instant_changes_no_finding_and_no_count(tmp_path, logs):
    chance, finished, errors = random.Random(9), threading.Event(), []
    paths = [logs / f"t{trial}/n{node}.log" for trial in range(3) for node in range(2)]
    pieces = [ECC, OOM, f"[rank3]: {ECC}", "step 1 loss 2.0\n" * 500, "50%|###\r"]

    def write():
        chance = random.Random(1)
        while not finished.wait(0.005):
            path, text = chance.choice(paths), chance.choice(pieces)
            errors.append(text.count("Error:"))
            cut = chance.randrange(len(text))
            append(path, text[:cut])
            append(path, text[cut:])

    def recorded(daemon):
        verdicts = [daemon.verdict(f"t{trial}", "--exit-code", "1") for trial in range(3)]
        return [(one["retry"], sorted(one["exclude_nodes"]), sorted(map(repr, one["findings"]))) for one in verdicts]

    for path in paths:
        append(path, "")
    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(5):
            with Daemon(tmp_path, logs / "{trial}/{node}.log"):
                time.sleep(chance.uniform(0, 0.4))  # The instant of the kill.
    finally:
        finished.set()
        writer.join()
    with Daemon(tmp_path, logs / "{trial}/{node}.log") as daemon:
        disturbed = recorded(daemon)
        assert sum(found["count"] for one in daemon.status().values() for found in one["findings"]) == sum(errors)
    with Daemon(tmp_path, logs / "{trial}/{node}.log", state=tmp_path / "undisturbed") as daemon:
        assert recorded(daemon) == disturbed


def test_a_file_rotated_after_a_kill_is_still_drained(tmp_path, logs):
    append(logs / "a.log", "fine\n")
    with Daemon(tmp_path, logs / "*.log") as daemon, closing((ledger := LocalLedger(str(daemon.state))).database):
        eventually(lambda: ledger.followed_paths(str(logs)))
    append(logs / "a.log", OOM)
    rotate(logs / "a.log", "fine\n")
    assert [found["line"] for found in daemon.verdict("a.log")["findings"]] == [2]


def test_a_full_disk_pauses_reading_and_what_is_truncated_meanwhile_is_lost(tmp_path, logs):
    """A limit of zero on the size of files fails every write, to the daemon's own log too."""

    def limit_files(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    append(logs / "a", "fine\n")
    append(logs / "b", "fine\n")
    with Daemon(tmp_path, logs) as daemon:
        eventually(lambda: daemon.metric("read_bytes_total") == 10)
        for trial in "ab":
            daemon.command("verdict", trial)  # Leaves nothing to write but what follows.
        limit_files(0)
        append(logs / "a", OOM)
        eventually(lambda: daemon.get("/healthz")[0] != 200)
        append(logs / "a", OOM)
        append(logs / "b", ECC * 3)
        eventually(lambda: daemon.metric("lag_bytes") == len(OOM + ECC * 3))
        assert daemon.metric("policy_matches_total") == 0
        (logs / "b").write_text(ECC)
        limit_files(resource.RLIM_INFINITY)
        eventually(lambda: daemon.metric("policy_matches_total") == 3)
        assert daemon.metric("lost_bytes_total") == len(ECC * 3)
        assert daemon.get("/healthz")[0] == 200
        assert sorted(one["findings"][0]["count"] for one in daemon.status().values()) == [1, 2]
        assert daemon.stop(signal.SIGTERM) == 0


@pytest.mark.parametrize("live_reading_came_first", [True, False])
async def test_a_verdict_fails_with_the_cause_while_the_ledger_cannot_be_written(
    tmp_path, logs, live_reading_came_first
):
    append(logs / "a", "fine\n")
    async with following(tmp_path, "*") as engine:
        await caught_up(engine)
        trial = await engine.find_trial("a")
        engine.ledger.database.execute("PRAGMA query_only = ON")
        append(logs / "a", "DOOM\n")
        if live_reading_came_first:
            await until(lambda: engine.recorder.paused_since)
        with pytest.raises(LedgerError, match="readonly database; reading is paused"):
            await engine.verdict(trial)
        engine.ledger.database.execute("PRAGMA query_only = OFF")
        assert not (await engine.verdict(trial)).retry


async def test_a_storm_is_committed_at_its_first_line_and_then_in_batches(tmp_path, logs, monkeypatch):
    monkeypatch.setattr("logwatch.engine.recorder._COMMIT_SHARE", 1e9)
    monkeypatch.setattr("logwatch.tailer.lane.ROUND_SECONDS", 0)
    for number in range(50):
        append(logs / f"t/{number}", "DOOM\n")
        os.utime(logs / f"t/{number}", (0, 2**32))
    async with following(tmp_path, "{trial}/*") as engine:
        await comes_to(engine, {"t": 50})
        engine.recorder.listeners.append((commits := []).append)
        for round in range(1, 21):
            append(logs / "t/0", "DOOM\n")
            await until(lambda round=round: engine.recorder.totals["read_bytes"] == 5 * (50 + round))
        assert len(commits) < 5
        append(logs / "t/1", "FAULT one\n")
        await until(lambda: engine.recorder.totals["read_bytes"] == 360)
        assert counts(engine) == {"t": 71}


async def test_the_match_that_reaches_a_policys_count_is_committed_at_once(tmp_path, logs, monkeypatch):
    monkeypatch.setattr("logwatch.engine.recorder._COMMIT_SHARE", 1e9)
    policies = b"- {pattern: DOOM, count: 3, action: cancel_retries}"
    async with following(tmp_path, "*", policies=policies) as engine:
        for round in range(1, 4):
            append(logs / "a", "DOOM\n")
            await until(lambda round=round: engine.recorder.totals["read_bytes"] == 5 * round)
        assert not engine.history(await engine.find_trial("a")).verdict().retry


async def test_the_ending_that_holds_the_cause_is_kept_among_many_victims(tmp_path, logs, monkeypatch):
    monkeypatch.setattr("logwatch.engine.draft.MAX_ENDINGS", 3)
    policies = b"[{pattern: peer died, kind: victim}, {pattern: out of memory, when: fatal, action: cancel_retries}]"
    for number in range(5):
        append(logs / f"t/{number}", "RuntimeError: peer died\n")
    async with following(tmp_path, "{trial}/*", policies=policies) as engine:
        await caught_up(engine)
        append(logs / "t/5", OOM)
        assert not (await engine.verdict(await engine.find_trial("t"), exit_code=1)).retry


async def test_stalled_for_fires_once_the_pattern_has_stopped(tmp_path, logs):
    append(logs / "never", "waiting\n")
    async with following(tmp_path, "*", policies=HEARTBEAT) as engine, running(upkeep.fire_stalls(engine)):
        append(logs / "stuck", "step 1\n")
        steps = iter(range(10**6))
        await until(lambda: append(logs / "alive", f"step {next(steps)}\n") or counts(engine))
        assert counts(engine) == {"stuck": 1}
        assert not (await engine.verdict(await engine.find_trial("stuck"))).retry


async def test_stalled_for_keeps_its_clock_across_a_restart_and_reads_before_it_fires(tmp_path, logs, monkeypatch):
    for name in ("stuck", "alive"):
        append(logs / name, "step 1\n")
    async with following(tmp_path, "*", policies=HEARTBEAT) as engine:
        assert await caught_up(engine) == {}
    append(logs / "alive", "step 2\n")
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 60)
    # An engine that is not live reads nothing by itself, like one whose next sweep is far off.
    async with following(tmp_path, "*", policies=HEARTBEAT, live=False) as engine:
        async with running(upkeep.fire_stalls(engine)):
            assert await until(lambda: counts(engine)) == {"stuck": 1}
        assert findings(engine)[0].text == "step 1"


async def test_stalled_for_does_not_fire_for_an_attempt_that_is_over(tmp_path, logs):
    for path in ("ended/0", "retried/0", "stuck/0"):
        append(logs / path, "step 1\n")
    append(logs / "retried/1", "starting\n")
    async with following(tmp_path, "{trial}/{attempt}", policies=HEARTBEAT) as engine:
        await caught_up(engine)
        await engine.verdict(await engine.find_trial("ended"), exit_code=0)
        append(logs / "ended/0", "step 2\n")
        await caught_up(engine)
        async with running(upkeep.fire_stalls(engine)):
            await until(lambda: not engine.recorder.overdue(time.time() + 60))
        assert await caught_up(engine) == {"stuck": 1}


async def test_an_aged_out_trials_old_log_is_no_news_even_after_a_restart(tmp_path, logs, monkeypatch):
    monkeypatch.setattr(upkeep, "AGE_SECONDS", 0.02)
    append(logs / "a", "FAULT one\nFAULT unfinished")
    async with following(tmp_path, "*", retention=0.2) as engine:
        await comes_to(engine, {"a": 2})
        async with running(upkeep.age_out(engine)):
            await until(lambda: not engine.ledger.named("a"))
        assert await caught_up(engine) == {}
    os.utime(logs / "a")
    async with following(tmp_path, "*", retention=0.2) as engine, running(upkeep.age_out(engine)):
        await asyncio.sleep(0.5)  # Long enough for a cursor to age out, if it could.
    async with following(tmp_path, "*") as engine:
        assert await caught_up(engine) == {}
        append(logs / "a", "\nDOOM\n")
        await comes_to(engine, {"a": 1})
        assert findings(engine)[0].line == 3
