import pytest

from logwatch.errors import LogwatchError
from logwatch.model.quarantine import NodeState
from logwatch.schedulers.kubernetes.quarantine import KubernetesNodes
from tests.integration.kubernetes.jobs import node_of


@pytest.fixture
def control(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    yield KubernetesNodes()
    cluster.kubectl("uncordon", "n1")


async def test_a_quarantined_node_gets_no_pod_until_it_is_put_back(control, jobs):
    for reason in ("first", "second"):
        await control.take_out("n1", reason)
    assert NodeState("n1", out=True, ours=True) in await control.nodes()
    assert jobs.get("node", "n1")["metadata"]["annotations"]["logwatchd/quarantine"] == "first"
    assert node_of(jobs.start("during")) != "n1"
    await control.put_back("n1")
    assert NodeState("n1") in await control.nodes()


async def test_anothers_cordon_is_left_alone_also_where_ours_was_lifted_by_hand(control, cluster):
    await control.take_out("n1", "long ago")
    cluster.kubectl("uncordon", "n1")
    cluster.kubectl("cordon", "n1")
    await control.take_out("n1", "ours")
    await control.put_back("n1")
    assert NodeState("n1", out=True) in await control.nodes()


@pytest.mark.parametrize("name", ["n9", "n1/status", ""])
async def test_an_unknown_node_is_an_error(control, name):
    with pytest.raises(LogwatchError, match="has no node"):
        await control.take_out(name, "why")
