import pytest

from logwatch.model.needs import AllOf, Label, Needs, Node, Taint, Toleration
from logwatch.placement import Cluster, exclude, why_unplaceable


def usable(needs, *nodes):
    cluster = Cluster(nodes)
    return "".join(cluster.names(cluster.usable(needs, cluster.all)))


@pytest.mark.parametrize(
    ("needs", "nodes"),
    [
        (Needs(), "abcd"),
        (Needs(slots=8), "a"),
        (Needs(slots=9), ""),
        (Needs(slots=8, node_count=2), "abc"),
        (Needs(slots=16, node_count=2), ""),
        (Needs(slots=16, node_count=0), "abc"),
        (Needs(slots=17, node_count=0), ""),
        (Needs(node_count=5), ""),
        (Needs(slots=4, required_nodes=("d",)), ""),
        (Needs(slots=4, hints=("d",)), "abc"),
    ],
)
def test_slots_and_node_counts_decide_what_fits(needs, nodes):
    assert usable(needs, Node("a", 8), Node("b", 4), Node("c", 4), Node("d", 0)) == nodes


def test_what_is_unknown_rules_no_node_out():
    assert usable(Needs(slots=64, pool="big", amounts=(("memory", 9e9),)), Node("a")) == "a"
    assert why_unplaceable(Needs(), ["a"], []) is None


def test_a_node_needs_enough_of_every_amount():
    nodes = Node("a", amounts={"memory": 8}), Node("b", amounts={"memory": 16}), Node("c")
    assert usable(Needs(amounts=(("memory", 16),)), *nodes) == "b"


def test_a_trial_must_fit_within_one_of_its_pools():
    nodes = Node("a", pools=("x",)), Node("b", pools=("y",)), Node("c", pools=("y",)), Node("d")
    assert usable(Needs(pool="x,y"), *nodes) == "abc"
    assert usable(Needs(pool="x,y", node_count=2), *nodes) == "bc"
    assert usable(Needs(pool="default"), *nodes) == "d"


def test_host_pools_part_preemptible_work_from_the_rest():
    nodes = Node("a", pools=("shared",)), Node("b", pools=("batch_reserved",)), Node("c", pools=("stateless",))
    assert [usable(needs, *nodes) for needs in (Needs(preemptible=True), Needs(), Needs(pool="stateless"))] == [*"abc"]


@pytest.mark.parametrize(
    ("toleration", "nodes"),
    [
        (Toleration(), "ab"),
        (Toleration("team"), "ab"),
        (Toleration("team", "red", "NoSchedule"), "ab"),
        (Toleration("team", "blue"), "b"),
        (Toleration("team", effect="NoExecute"), "b"),
    ],
)
def test_a_taint_keeps_off_whatever_does_not_tolerate_it(toleration, nodes):
    assert usable(Needs(tolerations=(toleration,)), Node("a", taints=(Taint("team", "red"),)), Node("b")) == nodes


def test_exclusions_that_leave_no_node_give_the_reason():
    nodes = [Node("a", 8, pools=("gpu",)), Node("b", 4, pools=("gpu",))]
    assert why_unplaceable(Needs(slots=8, pool="gpu"), ["b"], nodes) is None
    assert why_unplaceable(Needs(slots=8, pool="gpu"), ["a"], nodes) == (
        "cannot be placed: without a, no nodes are left that can give it 8 slots on 1 node in gpu"
    )
    assert "asks for a by name" in why_unplaceable(Needs(required_nodes=("a",)), ["a"], nodes)
    assert why_unplaceable(Needs(constraint=exclude(AllOf(), ["b"])), ["a"], nodes)


def test_a_drained_node_is_no_reason_to_stop():
    assert why_unplaceable(Needs(), ["a"], [Node("a"), Node("b", schedulable=False)]) is None


def test_a_trial_that_never_fitted_is_not_stopped():
    assert why_unplaceable(Needs(constraint=Label("ib", "Exists")), ["a"], [Node("a")]) is None


def test_a_gang_needs_room_for_all_its_members_at_once():
    nodes = [Node("a", 8), Node("b", 8), Node("c", 8)]
    assert why_unplaceable([Needs(slots=4)] * 4, ["a"], nodes) is None
    assert "all 3 members" in why_unplaceable([Needs(slots=5)] * 3, ["a"], nodes)
    assert why_unplaceable([Needs(slots=8), Needs(slots=7), Needs(slots=6)], ["a"], nodes)
    assert why_unplaceable([Needs(), Needs(required_nodes=("a",))], ["a"], nodes)
