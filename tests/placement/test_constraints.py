import pytest
from hypothesis import given
from hypothesis import strategies as st

from logwatch.model.needs import NODE_NAME, AllOf, AnyOf, Label, Node
from logwatch.placement import Cluster, exclude, excluded_nodes

NODES = [
    Node("a", labels={"gpu": "a100", "cores": "64"}),
    Node("b", labels={"gpu": "h100", "cores": "128", "ib": ""}),
    Node("c", labels={"cores": "many"}),
]
A100, IB = Label("gpu", "In", ("a100",)), Label("ib", "Exists")

names = st.lists(st.sampled_from("abcz"), max_size=3).map(tuple)
labels = st.sampled_from([A100, IB, Label("gpu", "NotIn", ("h100",))]) | st.builds(
    Label, st.just(NODE_NAME), st.sampled_from(["In", "NotIn"]), names
)
trees = st.recursive(
    labels,
    lambda inner: st.builds(
        lambda kind, parts: kind(tuple(parts)), st.sampled_from([AllOf, AnyOf]), st.lists(inner, max_size=3)
    ),
)


def meeting(constraint):
    cluster = Cluster(NODES)
    return "".join(cluster.names(cluster.meeting(constraint)))


@pytest.mark.parametrize(
    ("constraint", "nodes"),
    [
        (A100, "a"),
        (Label("gpu", "NotIn", ("a100",)), "bc"),
        (IB, "b"),
        (Label("gpu", "DoesNotExist"), "c"),
        (Label("cores", "Gt", ("64",)), "b"),
        (Label("cores", "Lt", ("128",)), "a"),
        (Label(NODE_NAME, "In", ("c",)), "c"),
        (AllOf((A100, IB)), ""),
        (AnyOf((A100, IB)), "ab"),
    ],
)
def test_labels_and_and_or_pick_nodes(constraint, nodes):
    assert meeting(constraint) == nodes


def test_an_empty_list_neither_matches_nor_mismatches_as_in_peloton():
    assert meeting(AllOf()) == meeting(AnyOf()) == meeting(AnyOf((AllOf(),))) == "abc"
    assert meeting(AllOf((A100, AnyOf()))) == meeting(AnyOf((A100, AllOf()))) == "a"


def test_an_exclusion_replaces_an_empty_tree_and_is_anded_with_any_other():
    off = Label(NODE_NAME, "NotIn", ("a",))
    assert exclude(A100, []) == A100
    assert exclude(AllOf(), ["a"]) == off
    assert exclude(AnyOf((A100, IB)), ["a"]) == AllOf((AnyOf((A100, IB)), off))


def test_the_users_own_exclusions_are_kept():
    assert excluded_nodes(exclude(exclude(IB, ["c"]), ["a"])) == ("a", "c")


@given(trees, names, names)
def test_excluding_is_idempotent_in_any_order_and_removes_just_those_nodes(tree, first, second):
    both = exclude(exclude(tree, first), second)
    assert both == exclude(both, first) == exclude(exclude(tree, second), first)
    assert set(meeting(both)) == set(meeting(tree)) - {*first, *second}
