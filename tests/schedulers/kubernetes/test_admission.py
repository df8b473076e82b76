from logwatch.schedulers.kubernetes.admission import keeping_off
from logwatch.schedulers.kubernetes.needs import needs_of
from tests.schedulers.kubernetes.pods import pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ZONE = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
OFF = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in ("n1", "n2")]


def requiring(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def test_exclusions_join_every_term_once_and_an_empty_term_stays_empty():
    once = keeping_off(requiring(ZONE, {"matchFields": OFF[:1]}, {}), ["n1", "n2"])
    assert once == requiring(ZONE | {"matchFields": OFF}, {"matchFields": OFF}, {})
    assert keeping_off(once, ["n1", "n2"]) == once


def test_other_affinities_are_kept():
    others = {"podAffinity": {"x": 1}}
    assert keeping_off(others | {"nodeAffinity": None}, ["n1", "n2"]) == others | requiring({"matchFields": OFF})


def test_what_the_webhook_added_is_no_need_of_the_pods_own():
    for affinity in ({}, requiring(ZONE)):
        added = {"annotations": {"logwatchd/excluded-nodes": "n1,n2"}}
        admitted = pod("p", metadata=added, spec={"affinity": keeping_off(affinity, ["n1", "n2"])})
        assert needs_of(admitted) == needs_of(pod("p", spec={"affinity": affinity}))
