import pytest

from tests.integration.slurm.cluster import VERSIONS, Cluster


@pytest.fixture(scope="module", params=VERSIONS)
def slurm(request):
    """A cluster of each version, with the module's `SLURM_CONF` lines. PATH and SLURM_CONF lead to it."""
    with Cluster(request.param, getattr(request.module, "SLURM_CONF", "")) as cluster:
        yield cluster
