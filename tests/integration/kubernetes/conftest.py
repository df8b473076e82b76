import itertools

import pytest

from tests.integration.kubernetes.cluster import Cluster
from tests.integration.kubernetes.controller import Controller
from tests.integration.kubernetes.jobs import Jobs

_numbers = itertools.count()


def pytest_collection_modifyitems(items):
    """After an outage the scheduler and the Job controller are slow to reconnect, so outages come last."""
    items.sort(key=lambda item: item.path.name == "test_outages.py")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Three nodes, with the chart installed. Nothing runs the chart's pods: a test starts the command itself."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        cluster.install_chart()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def jobs(cluster):
    """A namespace of the test's own."""
    namespace = f"team-{next(_numbers)}"
    cluster.add_namespace(namespace)
    return Jobs(cluster, namespace)


@pytest.fixture(scope="module")
def controller(cluster, tmp_path_factory):
    controller = Controller(cluster, tmp_path_factory.mktemp("controller"))
    try:
        controller.start()
        controller.receive_reviews()
        yield controller
    finally:
        controller.kill()
    assert "Traceback" not in controller.log.read_text(), controller.log.read_text()
