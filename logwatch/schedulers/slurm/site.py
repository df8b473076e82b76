"""What changes seldom: Slurm's settings and its nodes."""

import time

from logwatch.placement import Cluster
from logwatch.schedulers.slurm.nodes import read_slurm_nodes
from logwatch.schedulers.slurm.settings import read_settings


class Site:
    """Making one calls the controller."""

    def __init__(self) -> None:
        self.settings, nodes = read_settings(), read_slurm_nodes()
        self.cluster = Cluster([one.node for one in nodes])
        self.hosts = {one.node.name: one.host.partition(".")[0] for one in nodes}
        self.read_at = time.monotonic()
