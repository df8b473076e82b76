"""Resources, gangs and placement as the commands show them."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.daemon import Daemon, append
from tests.support import ECC, LOGWATCH, OOM, eventually, json_lines, logwatch

SOURCES = "sources: [{path: 'runs/{trial}/{node}.log', config: 'runs/{trial}/config.yaml'}]\n"
NODES = "nodes: [{name: n1, slots: 8}, {name: n2, slots: 8}, {name: n3, slots: 2}]\n"
FATAL_OOM = f'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n{OOM}'
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to other users")


def gang(name="g", size=2):
    return f"annotations: {{armadaproject.io/gangId: {name}, armadaproject.io/gangCardinality: {size}}}\n"


def trial(folder, name, node, text="step 1\n", config="", owner=None):
    (own := folder / "runs" / name).mkdir(parents=True, exist_ok=True)
    if config:
        (own / "config.yaml").write_text(config)
    append(own / f"{node}.log", text)
    for path in own.iterdir() if owner else ():
        os.chown(path, owner, owner)


def configured(folder, text=SOURCES):
    (folder / "config.yaml").write_text(text)
    return "-c", folder / "config.yaml"


def scanned(*args):
    return {verdict["trial"]: verdict for verdict in json_lines(logwatch("scan", "--json", *args))}


def answer(verdict):
    return verdict["retry"], verdict["exclude_nodes"]


def test_a_members_new_finding_judges_the_others_again_and_one_release_lifts_all(tmp_path):
    trial(tmp_path, "a", "n1", config=gang())
    trial(tmp_path, "b", "n2", FATAL_OOM, gang())
    trial(tmp_path, "outsider", "n2", config=gang("other"))
    with Daemon(tmp_path, *configured(tmp_path)) as daemon:
        assert answer(daemon.verdict("a")) == (False, [])
        trial(tmp_path, "a", "n1", ECC)
        eventually(lambda: [answer(verdict) for verdict in daemon.status().values()] == [(True, ["n1"])] * 2)
        assert "b: exclude n1" in daemon.log
        assert answer(daemon.verdict("outsider")) == (True, [])
        assert daemon.command("release", "b").returncode == 0
        assert answer(daemon.verdict("a")) == answer(daemon.verdict("b")) == (True, [])


def test_a_verdict_reads_members_that_the_ledger_has_not_heard_of(tmp_path):
    with Daemon(tmp_path, *configured(tmp_path)) as daemon:
        daemon.stop()
    trial(tmp_path, "a", "n1", ECC, gang())
    trial(tmp_path, "b", "n2", FATAL_OOM, gang())
    assert answer(daemon.verdict("b", "--exit-code", 1)) == (True, ["n1"])


def test_a_bad_cardinality_is_that_trials_error_alone_until_it_is_mended(tmp_path):
    trial(tmp_path, "a", "n1", ECC, gang())
    trial(tmp_path, "b", "n2", config=gang(size="two"))
    args, error = configured(tmp_path), "gangCardinality must be a positive integer, not 'two'"
    with Daemon(tmp_path, *args) as daemon:
        for a, b in (list(map(daemon.verdict, "ab")), map(daemon.status().get, "ab"), scanned(*args).values()):
            assert (answer(a), answer(b)) == ((True, ["n1"]), (True, []))
            assert error in b["reason"]
            assert error not in a["reason"]
        checked = logwatch("check", tmp_path / "runs/b/config.yaml")
        assert (checked.returncode, error in checked.stderr) == (2, True)
        trial(tmp_path, "b", "n2", "", gang())
        assert answer(daemon.verdict("b")) == (True, ["n1"])


@as_root
def test_another_owner_cannot_join_a_gang(tmp_path):
    trial(tmp_path, "a", "n1", FATAL_OOM, gang(), owner=4001)
    trial(tmp_path, "b", "n2", config=gang(), owner=4001)
    trial(tmp_path, "c", "n2", config=gang(), owner=4002)
    with Daemon(tmp_path, *configured(tmp_path)) as daemon:
        assert [daemon.verdict(name)["retry"] for name in "abc"] == [False, False, True]
    assert [verdict["retry"] for verdict in scanned(*configured(tmp_path)).values()] == [False, False, True]


def test_commands_that_exec_runs_at_the_same_time_are_a_gang(tmp_path):
    (tmp_path / "gang.yaml").write_text(gang())
    (tmp_path / "doomed").write_text(FATAL_OOM)
    run = ["exec", "--json", "-p", "gang.yaml", "--trial"]
    inner = f"{LOGWATCH} {' '.join(run)} a -- sh -c 'cat doomed; exit 1' >/dev/null 2>&1"
    result = logwatch(*run, "b", "--", "sh", "-c", f"echo run; {inner}; exit 1", cwd=tmp_path)
    assert (result.stdout, "a stops the gang g" in result.stderr) == ("run\n", True)
    assert logwatch("verdict", "b").returncode == 3
    later = logwatch(*run, "c", "--max-restarts", 0, "--", "false", cwd=tmp_path)
    assert "max_restarts (0) is used up" in later.stderr


def test_a_trial_that_the_listed_nodes_cannot_hold_any_more_is_stopped(tmp_path):
    trial(tmp_path, "big", "n1", ECC, "resources: {slots: 16}")
    trial(tmp_path, "small", "n1", ECC, "resources: {slots: 8}")
    args = configured(tmp_path, SOURCES + NODES)
    with Daemon(tmp_path, *args) as daemon:
        for big, small in (map(daemon.verdict, ("big", "small")), daemon.status().values(), scanned(*args).values()):
            assert (answer(big), answer(small)) == ((False, ["n1"]), (True, ["n1"]))
            assert big["reason"].startswith("cannot be placed: without n1")
        daemon.command("release", "big")
        assert answer(daemon.verdict("big")) == (True, [])


def test_the_plan_comes_from_the_ledger_and_the_nodes_that_it_remembers(tmp_path):
    trial(tmp_path, "faulty", "n2", ECC, "resources: {slots: 8, priority: 1}")
    trial(tmp_path, "plain", "n1")
    trial(tmp_path, "done", "n1")
    (tmp_path / "nodes.yaml").write_text(NODES)
    with Daemon(tmp_path, *configured(tmp_path), "-p", tmp_path / "nodes.yaml") as daemon:
        daemon.verdict("plain"), daemon.verdict("faulty", "--exit-code", 1), daemon.verdict("done", "--exit-code", 0)
    (plan,) = json_lines(daemon.command("plan", "--json"))
    assert [(g["trials"], g["nodes"]) for g in plan["groups"]] == [
        (["faulty"], ["n1", "n3"]),
        (["plain"], ["n1", "n2", "n3"]),
    ]
    assert "faulty 1 8 - - n2 n1, n3" in " ".join(daemon.command("plan").stdout.split())
    drain = " ".join(daemon.command("plan", "--without", "n1").stdout.split())
    assert "plain n1 1 - n2, n3" in drain
    assert "default 1 0 slots 1" in drain
    assert "none: no nodes are left that can give it 8 slots" in drain
    slip = daemon.command("plan", "--without", "n11")
    assert (slip.returncode, "did you mean 'n1'?" in slip.stderr) == (2, True)


def test_a_plan_without_nodes_is_refused():
    result = logwatch("plan")
    assert (result.returncode, "no nodes are known" in result.stderr) == (2, True)


def test_the_pool_picks_a_layer(tmp_path):
    (tmp_path / "a100.yaml").write_text("- {name: Slow, pattern: step, action: cancel_retries}")
    args = configured(tmp_path, SOURCES + "pools: {a100: [a100.yaml]}")
    trial(tmp_path, "a", "n1", config="resources: {resource_pool: a100}")
    trial(tmp_path, "b", "n1")
    with Daemon(tmp_path, *args) as daemon:
        assert [daemon.verdict(name)["retry"] for name in "ab"] == [False, True]
    assert [verdict["retry"] for verdict in scanned(*args).values()] == [False, True]
    result = logwatch("exec", *args, "-p", tmp_path / "runs/a/config.yaml", "--", "sh", "-c", "echo step; exit 1")
    assert result.stdout == "step\n"


def mount(host, container="/in/container"):
    return f"bind_mounts: [{{host_path: '{host}', container_path: {container}}}]\n"


def test_an_operators_mount_leads_to_the_logs_on_the_host(tmp_path):
    append(tmp_path / "out[1]/logs/t1.log", ECC)
    (tmp_path / "mounts.yaml").write_text(f"{mount(tmp_path, '/in')}---\n{mount(tmp_path / 'out[1]')}")
    args = "-p", tmp_path / "mounts.yaml", "--node", "n1", "/in/container/logs/{trial}.log"
    with Daemon(tmp_path, *args) as daemon:
        assert eventually(daemon.status)["t1"]["findings"][0]["file"] == str(tmp_path / "out[1]/logs/t1.log")
        assert "no file matches" not in daemon.log
    assert answer(scanned(*args)["t1"]) == (True, ["n1"])


MOUNTED = (
    "node: n1\nsources: [{path: '/in/container/{experiment}/{trial}.log', config: 'runs/{experiment}/config.yaml'}]"
)


def test_each_experiments_own_mount_is_followed_from_when_it_appears(tmp_path):
    args = configured(tmp_path, MOUNTED)
    with Daemon(tmp_path, *args) as daemon:
        for name, text in (("e1", ECC), ("e2", FATAL_OOM)):
            append(tmp_path / f"disk-{name}/{name}/t.log", text)
            append(tmp_path / f"runs/{name}/config.yaml", mount(tmp_path / f"disk-{name}"))
        append(tmp_path / "disk-e1/e2/forged.log", ECC)
        assert answer(daemon.verdict("e1/t")) == (True, ["n1"])
        assert eventually(lambda: daemon.status().get("e2/t"))
        assert list(daemon.status()) == list(scanned(*args)) == ["e1/t", "e2/t"]


@as_root
def test_a_users_mount_shows_only_their_own_logs_that_they_can_read():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        files = {"own": (4001, 0o600), "container": (0, 0o644), "secret": (0, 0o600), "others": (4002, 0o644)}
        for file, (owner, mode) in files.items():
            append(path := folder / f"disk/e/{file}.log", f"{ECC[:-1]} in {file}\n")
            os.chown(path, owner, owner)
            path.chmod(mode)
        append(folder / "closed/locked.log", ECC)
        (folder / "closed").chmod(0o700)
        (folder / "disk/e/link.log").symlink_to(folder / "closed/locked.log")
        append(folder / "runs/e/config.yaml", mount(folder / "disk"))
        for path in ("disk", "runs/e/config.yaml"):
            os.chown(folder / path, 4001, 4001)
        args = configured(folder, MOUNTED)
        with Daemon(folder, *args) as daemon:
            assert answer(daemon.verdict("e/own")) == answer(daemon.verdict("e/container")) == (True, ["n1"])
            assert daemon.verdict("e/secret")["findings"] == []
            assert list(daemon.status()) == list(scanned(*args)) == ["e/container", "e/own"]
