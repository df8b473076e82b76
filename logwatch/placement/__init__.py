"""Where a trial can still go. Pure: no I/O and no clock."""

from logwatch.placement.constraints import exclude, excluded_nodes
from logwatch.placement.fit import Cluster, why_unplaceable

__all__ = ["Cluster", "exclude", "excluded_nodes", "why_unplaceable"]
