"""Real daemons that share a real database."""

import json
import os
import signal
import subprocess
import threading

from tests.daemon import Daemon, append
from tests.receiver import receiver
from tests.support import ECC, eventually, json_lines

NODES = ("n1", "n2", "n3")
DOOMED = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'x'\n"


def counts(fleet):
    return {(v["trial"], f["node"]): f["count"] for v in fleet.ask("status") for f in v["findings"]}


def test_a_fault_on_one_node_of_three_excludes_that_node_alone(fleet, server, database):
    with server.bouncer() as port, receiver() as (hook, requests):
        for node in NODES:
            fleet.add(node, f"webhooks: ['{hook}']" if node != "n2" else "", server.url(database, port))
        for node in NODES:
            fleet.write(node, "t", "step 1\n" + (ECC if node == "n2" else DOOMED))
        verdicts = fleet.ask("verdict", "t", "--exit-code", 1) + [d.verdict("t") for d in fleet.daemons.values()]
        assert {(v["retry"], v["final"], *v["exclude_nodes"]) for v in verdicts} == {(True, True, "n2")}
        (explanation,) = fleet.ask("explain", "t")
        assert sorted(explanation["attempts"][0]["nodes"]) == list(NODES)
        assert fleet.daemons["n1"].status() == {"t": verdicts[0]}
        eventually(lambda: {d["state"] for d in fleet.ask("explain", "t")[0]["deliveries"]} == {"delivered"})
        assert [json.loads(body)["node"] for _, body in requests.queue if b"exclude_node" in body] == ["n2"]
        assert fleet.metric("node_exclusions_total") == 1
        assert [node["node"] for node in fleet.ask("nodes")] == ["n2"]
        page = json.loads(fleet.daemons["n3"].get("/api/v1/nodes", fleet.daemons["n3"].token)[1])
        assert [node["state"] for node in page["items"]] == ["suspect", "healthy", "healthy"]


def test_a_verdict_waits_for_every_holder_and_names_one_that_is_silent(fleet):
    for node in NODES:
        fleet.add(node, wait=1)
        fleet.write(node, "t", "step 1\n")
    eventually(lambda: len(fleet.ask("explain", "t")[0]["attempts"][0]["nodes"]) == 3)
    fleet.daemons["n3"].process.send_signal(signal.SIGSTOP)
    fleet.write("n3", "t", "step 2\n" * 1_000_000 + ECC)
    verdict = fleet.daemons["n1"].verdict("t")
    assert verdict["exclude_nodes"] == [] and "n3 has not read its logs to the end" in verdict["guards"][-1]
    fleet.daemons["n3"].process.send_signal(signal.SIGCONT)
    (verdict,) = fleet.ask("verdict", "t")
    assert (verdict["exclude_nodes"], verdict["guards"]) == (["n3"], [])


def test_a_file_that_two_daemons_read_counts_once(fleet):
    for node in NODES[:2]:
        fleet.add(node, pattern=f"{fleet.folder}/shared/{{trial}}/{{node}}.log")
    append(fleet.folder / "shared/t/gpu-7.log", ECC * 3)
    (verdict,) = fleet.ask("verdict", "t")
    assert [finding["count"] for finding in verdict["findings"]] == [3]
    eventually(lambda: fleet.metric("node_exclusions_total") == 1)


def test_a_decision_that_a_command_leads_to_is_counted_by_one_daemon(fleet):
    for node in NODES[:2]:
        fleet.add(node)
    for attempt in range(6):
        fleet.write("n1", "t", f"step {attempt}00\nRuntimeError: odd\n", attempt)
        (verdict,) = fleet.ask("verdict", "t", "--exit-code", 1)
    assert not verdict["retry"]
    eventually(lambda: fleet.metric("retry_cancellations_total") == 1)


def test_a_release_is_shared_and_outlasts_an_outage(fleet, server):
    daemon = fleet.add("n1")
    fleet.write("n1", "t", ECC)
    assert daemon.verdict("t")["exclude_nodes"] == ["n1"]
    assert fleet.ask("release", "t")[0]["exclude_nodes"] == daemon.verdict("t")["exclude_nodes"] == []
    server.stop()
    try:
        verdict = daemon.verdict("t")
        assert verdict["exclude_nodes"] == [] and "what n1 knows alone" in verdict["guards"][-1]
        assert daemon.command("release", "t").returncode == fleet.run("status").returncode == 1
        fleet.write("n1", "t", ECC)
        assert daemon.verdict("t")["exclude_nodes"] == ["n1"]
        eventually(lambda: daemon.metric("ledger_up") == 0 and daemon.metric("publish_lag_seconds") > 0)
        assert daemon.get("/healthz")[0] == 200
    finally:
        server.start()
    eventually(lambda: counts(fleet) == {("t", "n1"): 1})


def test_a_command_reads_in_place_of_a_stopped_daemon(fleet):
    daemon = fleet.add("n1")
    fleet.write("n1", "t", "step 1\n")
    daemon.stop()
    fleet.write("n1", "t", ECC)
    assert json_lines(fleet.run("verdict", "t", "--json", "--state", daemon.state))[0]["exclude_nodes"] == ["n1"]
    assert counts(fleet) == {("t", "n1"): 1}
    assert all(b"hunter2" not in path.read_bytes() for path in daemon.state.glob("ledger.db*"))


def test_a_daemon_brings_its_history_to_a_fleet_and_to_a_new_database(fleet, server, database):
    fleet.write("n1", "kept", ECC)
    fleet.write("n1", "released", ECC)
    with Daemon(fleet.folder / "n1", f"{fleet.folder}/n1/logs/{{trial}}/{{attempt}}/{{node}}.log") as alone:
        assert alone.verdict("kept")["exclude_nodes"] and alone.command("release", "released").returncode == 0
    fleet.add("n1")
    eventually(lambda: counts(fleet) == {("kept", "n1"): 1})
    assert fleet.metric("node_exclusions_total") == 0
    server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public", database)
    eventually(lambda: counts(fleet) == {("kept", "n1"): 1})


def test_another_daemon_delivers_what_a_dead_one_had_claimed(fleet):
    answer = threading.Event()
    with receiver(lambda: answer.wait(60) and 200) as (hook, requests):
        first = fleet.add("n1", f"webhooks: ['{hook}']")
        fleet.write("n1", "t", ECC)
        headers, _ = requests.get(timeout=30)
        first.stop(signal.SIGKILL)
        answer.set()
        for node in NODES[1:]:
            fleet.add(node, f"webhooks: ['{hook}']")
        assert requests.get(timeout=60)[0]["X-Logwatch-Id"] == headers["X-Logwatch-Id"]
        eventually(lambda: fleet.ask("explain", "t")[0]["deliveries"][0]["state"] == "delivered")
        assert requests.empty()


def test_clock_skew_changes_no_verdict_and_no_evidence(fleet):
    preload = subprocess.check_output(["faketime", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    for node, skew in (("n1", "-3d"), ("n2", "+3d")):
        fleet.add(node, env={**os.environ, "LD_PRELOAD": preload, "FAKETIME": skew, "DONT_FAKE_MONOTONIC": "1"})
        fleet.write(node, "t", ECC)
        assert node in fleet.daemons[node].verdict("t")["exclude_nodes"]
    first, second = (node["last_fault"] for node in fleet.ask("nodes"))
    assert abs(first - second) < 600
    assert fleet.daemons["n2"].command("release", "t").returncode == 0
    fleet.write("n1", "t", ECC)
    assert [daemon.verdict("t")["exclude_nodes"] for daemon in fleet.daemons.values()] == [["n1"], ["n1"]]


def test_a_gang_on_two_nodes_has_one_verdict_and_one_release(fleet):
    append(fleet.folder / "gang.yaml", "annotations: {armadaproject.io/gangId: g, armadaproject.io/gangCardinality: 2}")
    for node in NODES[:2]:
        source = f"path: '{fleet.folder}/{node}/{{trial}}/{{node}}.out', config: {fleet.folder}/gang.yaml"
        fleet.add(node, f"sources: [{{{source}}}]")
        append(fleet.folder / node / f"member-{node}" / f"{node}.out", "step 1\n")
        assert fleet.ask("verdict", f"member-{node}")[0]["gang"] == "g"
    append(fleet.folder / "n1/member-n1/n1.out", DOOMED)
    append(fleet.folder / "n2/member-n2/n2.out", ECC)
    (verdict,) = fleet.ask("verdict", "member-n1", "--exit-code", 1)
    assert (verdict["retry"], verdict["exclude_nodes"]) == (True, ["n2"])
    fleet.ask("release", "member-n1")
    assert fleet.daemons["n2"].verdict("member-n2")["exclude_nodes"] == []


def test_idle_trials_age_out_of_the_shared_ledger(fleet, server, database):
    daemon = fleet.add("n1", "retention: 4s")
    fleet.write("n1", "t", ECC)
    eventually(lambda: daemon.metric("node_exclusions_total"))
    tables = ("trials", "reports", "holders", "faults", "decisions")
    eventually(lambda: not any(server.execute(f"SELECT 1 FROM {table}", database) for table in tables), 60)
    assert json_lines(daemon.command("nodes", "--json")) == [] and "logwatch: error" not in daemon.log
