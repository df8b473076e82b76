"""Daemons are killed, the database crashes and a node is cut off, while faults are being logged."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

from tests.integration.postgres.test_fleet import counts
from tests.support import ECC, eventually

NODES = ("n1", "n2", "n3", "n4")
CUT_SECONDS = 60


@contextmanager
def cut_off(port):
    """Drops the packets without a word, as a dead switch does. The rule lives in the suite's own network namespace."""
    chain = f"chain input {{ type filter hook input priority 0; tcp dport {port} drop; tcp sport {port} drop; }}"
    subprocess.run(["nft", "-f", "-"], input=f"table inet cut {{\n{chain}\n}}\n", text=True, check=True)
    try:
        yield
    finally:
        subprocess.run(["nft", "delete", "table", "inet", "cut"], check=True)


def test_no_finding_is_lost_or_doubled_and_no_cap_is_passed(fleet, server, database):
    dice, written = random.Random(7), Counter()

    def log_faults():
        for node in NODES:
            number, lines = dice.randrange(12), dice.randint(1, 3)
            written[f"{node}-t{number}", node] += lines
            fleet.write(node, f"{node}-t{number}", f"step 1\n{ECC}" * lines)

    for node in NODES:
        for number in range(12):
            os.chown(fleet.write(node, f"{node}-t{number}", ""), 1000 + number % 3, -1)

    with server.bouncer() as port:
        for node in NODES:
            url = server.url(database, port if node == "n4" else None)
            fleet.add(node, "quarantine: {max_nodes: 2, max_share: 1}", url)
        island = fleet.daemons["n4"]
        log_faults()
        eventually(lambda: counts(fleet) == written)
        with cut_off(port):
            began, turn = time.monotonic(), 0
            while time.monotonic() - began < CUT_SECONDS or turn < 6:
                turn += 1
                log_faults()
                victim = fleet.daemons[dice.choice(NODES[:3])]
                time.sleep(dice.random() / 20)
                victim.stop(signal.SIGKILL)
                if turn % 5 == 0:
                    server.stop()
                log_faults()
                victim.start()
                if turn % 5 == 0:
                    server.start()
                total = sum(count for (_, node), count in written.items() if node == "n4")
                eventually(lambda total=total: island.metric("policy_matches_total", policy="ECC Error") == total)
                assert island.get("/healthz")[0] == 200
            assert island.metric("ledger_up") == 0 and island.metric("publish_lag_seconds") > CUT_SECONDS / 2
            verdict = island.verdict(next(trial for trial, node in written if node == "n4"))
            assert verdict["exclude_nodes"] == ["n4"] and "knows alone" in verdict["guards"][-1]
        eventually(lambda: counts(fleet) == written, 90)
        eventually(lambda: all(node["quarantine"] for node in fleet.ask("nodes")), 90)

    assert Counter(node["state"] for node in fleet.ask("nodes")) == {"quarantined": 2, "suspect": 2}
    assert server.execute("SELECT COUNT(*) FROM node_events WHERE action = 'quarantine_node'", database) == [(2,)]
    assert server.execute("SELECT COUNT(*) FROM decisions", database) == [(len(written),)]
