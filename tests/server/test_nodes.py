import json

from tests.daemon import Daemon, append, fetch
from tests.support import ECC, eventually, json_lines


def test_nodes_and_decisions_are_paged_behind_the_token(tmp_path):
    def pages(path):
        found, after = [], ""
        while after is not None:
            page = json.loads(daemon.get(f"{path}?limit=2&after={after}", daemon.token)[1])
            found, after = found + page["items"], page["next"]
        return found

    for trial, node in ("a1", "b2", "c2", "d3", "e2"):
        append(tmp_path / "runs" / trial / f"n{node}.log", ECC)
    with Daemon(tmp_path, f"{tmp_path}/runs/{{trial}}/{{node}}.log") as daemon:
        eventually(lambda: len(daemon.status()) == 5)
        nodes, decisions = pages("/api/v1/nodes"), pages("/api/v1/decisions")
        assert nodes == json_lines(daemon.command("nodes", "--json"))
        assert [node["trials"] for node in nodes] == [3, 1, 1] and nodes[0]["node"] == "n2"
        assert sorted(decision["trial"] for decision in decisions) == list("abcde")
        assert [one["at"] for one in decisions] == sorted((one["at"] for one in decisions), reverse=True)
        for path in ("/api/v1/nodes", "/api/v1/nodes/events", "/api/v1/decisions"):
            assert (daemon.get(path)[0], daemon.get(f"{path}?after=x", daemon.token)[0]) == (401, 400)
        for path in ("releases", "breaker-resets"):
            assert fetch(f"{daemon.url}/api/v1/nodes/{path}", b'{"node": "n2"}')[0] == 401
