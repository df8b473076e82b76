from logwatch.model.inventory import Claim, Inventory
from logwatch.model.needs import AllOf, Gang, Needs, Node
from logwatch.model.trial import Trial
from logwatch.placement import exclude
from logwatch.placement.plan import make_plan

NODES = Node("a", 8), Node("b", 8), Node("c", 4)


def claim(name, *nodes, gang=None, owner="", stop=None, **needs):
    return Claim(Trial(name, owner), Needs(**needs), nodes, gang and Gang(gang, 2), stop)


def plan(*claims, without=(), nodes=NODES):
    return make_plan(Inventory(nodes, claims), without)


def test_equal_needs_are_one_group_whatever_their_hints():
    off_a = exclude(AllOf(), ["a"])
    claims = claim("1", slots=8, hints=("a",)), claim("2", slots=8, constraint=off_a), claim("3", slots=8, hints=("b",))
    assert [(g.trials, g.exclude_nodes, g.nodes) for g in plan(*claims).groups] == [
        (["1", "3"], (), ["a", "b"]),
        (["2"], ("a",), ["b"]),
    ]


def test_priority_orders_the_plan():
    groups = plan(claim("none"), claim("late", priority=90), claim("first", priority=1), claim("also none")).groups
    assert [group.trials for group in groups] == [["first"], ["late"], ["none", "also none"]]


def test_a_drain_tells_who_leaves_which_node_and_where_they_could_go():
    big = {"slots": 16, "node_count": 2, "queue": "x", "amounts": (("cpu", 3),)}
    claims = (
        claim("big", "a", "b", **big),
        claim("small", "a", slots=4, queue="x"),
        claim("other", "c"),
        claim("cpu", "a"),
    )
    drain = plan(*claims, without=["a"])
    assert [(d.trial, d.from_nodes, d.fits, d.nodes) for d in drain.displaced] == [
        ("big", ("a",), False, []),
        ("small", ("a",), True, ["b", "c"]),
        ("cpu", ("a",), True, ["b", "c"]),
    ]
    assert [(q.queue, q.trials, q.resources, q.unplaceable) for q in drain.queues] == [
        ("default", ["cpu"], {"slots": 0}, 0),
        ("x", ["big", "small"], {"slots": 20, "cpu": 6}, 1),
    ]


def test_a_drain_that_displaces_nothing_has_an_empty_summary():
    drain = plan(claim("1", "a"), without=["b"])
    assert drain.displaced == drain.queues == []


def test_a_gang_is_displaced_and_placed_all_or_nothing():
    claims = (
        claim("1", "a", gang="g", slots=8),
        claim("2", "b", gang="g", slots=7),
        claim("stranger", "c", gang="g", owner="other", slots=4),
    )
    assert [group.fits for group in plan(*claims).groups] == [True, True, True]
    drain = plan(*claims, without=["a"])
    assert [(d.trial, d.from_nodes, d.fits) for d in drain.displaced] == [("1", ("a",), False), ("2", ("b",), False)]


def test_a_trial_that_would_not_be_retried_goes_nowhere():
    (displaced,) = plan(claim("1", "a", stop="a typo forbids a retry"), without=["a"]).displaced
    assert (displaced.fits, displaced.reason) == (False, "a typo forbids a retry")


def test_a_trial_that_needs_a_drained_node_is_said_to_wait_for_it():
    (group,) = plan(claim("1", slots=8), nodes=(Node("a", 8, schedulable=False), Node("b", 4))).groups
    assert (group.fits, group.reason) == (False, "must wait for nodes that are out of service: a")
