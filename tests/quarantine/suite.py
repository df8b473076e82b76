"""What quarantine does, whatever the database. A module that imports these tests supplies the `store` fixture."""

from msgspec.structs import replace

from logwatch.config.schema import QuarantineConfig
from logwatch.engine.judge import Judge
from logwatch.engine.kernel import kernel_trial
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.outbox import Outbox
from logwatch.model.finding import Finding
from logwatch.model.quarantine import NodeState
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial
from logwatch.quarantine.releases import release_node, reset_breaker
from logwatch.quarantine.review import Survey, review


def fault(store, node, trial, scheduler="slurm", reader="head", count=1, age=0, policy="ECC", **finding):
    now, finding = store.database.now(), {"node_source": "scheduler", **finding}
    found = Finding(policy=policy, action="exclude_node", node=node, file="f", line=1, text="t", count=count, **finding)
    report = Report(trial=trial, attempt=0, reader=f"{reader}/0", sequence=count, findings=(found,))
    with store.database.transaction():
        store.touch([trial], now)
        store.put_attempts([Attempt(trial, scheduler=scheduler, nodes=(node,))])
        store.put_report(replace(report, faulted={policy: now - age}))
        Judge(store).judge(trial, now)


def kernel_fault(store, node, **details):
    fault(store, node, kernel_trial(node), "kernel", node, node_source="kernel", **details)


def look(store, cluster=10, out=(), ours=(), ttls=None, **config):
    """Reviews a cluster of the nodes n0, n1 and so on. Returns the stage, or the guard, of each that has one."""
    states = {f"n{n}": NodeState(f"n{n}", f"n{n}" in (*out, *ours), f"n{n}" in ours) for n in range(cluster)}
    review(store, QuarantineConfig(**{"max_share": 1, **config}), ttls or {}, Survey(store.database.now(), states))
    return {node: standing.guard or standing.stage for node, standing in Nodes(store).standings().items()}


def settle(store, node, stage, **changes):
    nodes = Nodes(store)
    nodes.put_standing(replace(nodes.standing(node), stage=stage, **changes))


class TestQuarantine:
    def test_nodes_are_ranked_by_their_evidence(self, store):
        for node, owners in (("one-user", "aaa"), ("two-users", "ab"), ("once", "a")):
            for n, owner in enumerate(owners):
                fault(store, node, Trial(f"{node}{n}", owner))
        kernel_fault(store, "xid")
        ranked = [(n.node, n.kernel_faults, n.trials, n.owners) for n in Nodes(store).ranked()]
        assert ranked == [("xid", 1, 0, 0), ("two-users", 0, 2, 2), ("one-user", 0, 3, 1), ("once", 0, 1, 1)]
        assert [node.node for node in Nodes(store).ranked(1, 2)] == ["two-users", "one-user"]
        assert Nodes(store).repeat_offenders(0, 3) == 1

    def test_one_user_cannot_take_a_node_out_and_a_second_can(self, store):
        for n in range(20):
            fault(store, "n1", Trial(f"t{n}", "mallory"))
        assert look(store) == {}
        fault(store, "n1", Trial("t", "alice"))
        assert look(store) == {"n1": "pending"}

    def test_a_users_policy_and_a_node_that_a_user_named_are_no_evidence(self, store):
        for owner in "abc":
            fault(store, "n1", Trial("policy", owner), operator=False)
            fault(store, "n2", Trial("line", owner), None, node_source="line")
            fault(store, "n3", Trial("path", owner), None, node_source="path")
            fault(store, "n4", Trial("local", owner), None, reader="n4", node_source="path")
        assert look(store) == {"n4": "pending"}
        assert look(store, trust_paths=True) == {"n3": "pending", "n4": "pending"}

    def test_an_old_fault_is_no_evidence(self, store):
        kernel_fault(store, "n1", age=90000)
        kernel_fault(store, "n2", needs=3)
        assert look(store) == {}

    def test_after_a_release_only_a_new_fault_counts(self, store):
        kernel_fault(store, "n1")
        assert look(store, cluster=0) == {"n1": "recorded"}
        release_node(store, "n1", "by root")
        kernel_fault(store, "n1")
        kernel_fault(store, "n1", count=2, age=60)
        assert look(store) == {}
        kernel_fault(store, "n1", count=3)
        assert look(store) == {"n1": "pending"}

    def test_the_cap_holds_until_a_released_node_is_back(self, store):
        for node in ("n1", "n2", "n3"):
            kernel_fault(store, node)
        assert look(store, max_nodes=2) == {"n1": "pending", "n2": "pending", "n3": "max_nodes (2) is reached"}
        release_node(store, "n1", "by root")
        assert look(store, max_nodes=2)["n3"] == "max_nodes (2) is reached"
        settle(store, "n1", "in_service")
        assert look(store, max_nodes=2) == {"n2": "pending", "n3": "pending"}

    def test_one_of_two_nodes_can_go_and_never_the_last(self, store):
        kernel_fault(store, "n0")
        kernel_fault(store, "n1")
        assert look(store, cluster=2, max_share=0.1) == {"n0": "pending", "n1": "max_share (0.1) is reached"}
        assert look(store, cluster=2)["n1"] == "it is the last node in service"

    def test_protected_nodes_and_a_dry_run_stay(self, store):
        kernel_fault(store, "n1")
        kernel_fault(store, "n2")
        assert look(store, protected=("?1",), dry_run=True) == {"n1": "it is protected", "n2": "this is a dry run"}
        assert look(store, protected=("?1",)) == {"n1": "it is protected", "n2": "pending"}

    def test_the_breaker_trips_once_alerts_and_waits_for_a_person(self, store):
        store.put_targets(["hook"], 1)
        for node in ("n1", "n2", "n3"):
            kernel_fault(store, node)
        assert look(store, max_rate=2)["n3"] == look(store, rate_window=1e-6)["n3"] == "the breaker has tripped"
        store.age_out(0)
        assert release_node(store, "n1", "by root").stage == "lifting"
        assert [reset_breaker(store, "root") for _ in range(2)] == [True, False]
        assert look(store, max_rate=2)["n3"] == "pending"
        actions = [event.action for event in Nodes(store).events()]
        assert actions.count("trip_breaker") == 1 and Outbox(store.database).depth() == len(actions) == 7

    def test_a_ttl_ends_it_and_doubles_when_the_node_fails_again(self, store):
        for count, seconds in ((1, 100), (2, 200)):
            kernel_fault(store, "n1", count=count)
            look(store, cluster=0, ttls={"ECC": 100})
            standing = Nodes(store).standing("n1")
            assert round(standing.until - standing.since) == seconds
            settle(store, "n1", "recorded", until=1)
            assert look(store, cluster=0, ttls={"ECC": 100}) == {}

    def test_a_fault_without_a_ttl_makes_it_last(self, store):
        kernel_fault(store, "n1")
        look(store, ttls={"ECC": 100})
        kernel_fault(store, "n1", count=2, policy="Fell off the bus")
        look(store, ttls={"ECC": 100})
        assert Nodes(store).standing("n1").until is None

    def test_an_admins_resume_sets_the_evidence_aside(self, store):
        kernel_fault(store, "n1")
        kernel_fault(store, "n2")
        assert look(store, out=["n2"]) == {"n1": "pending", "n2": "theirs"}
        settle(store, "n1", "out")
        assert look(store, out=["n2"], ours=["n1"]) == {"n1": "out", "n2": "theirs"}
        assert look(store) == look(store) == {}

    def test_a_drain_of_ours_that_the_ledger_lost_counts_against_the_cap(self, store):
        kernel_fault(store, "n1")
        assert look(store, ours=["n5"], max_nodes=1) == {"n5": "out", "n1": "max_nodes (1) is reached"}
