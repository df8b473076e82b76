"""When evidence is enough to take a node out, and when a guard forbids it."""

import math
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from logwatch.config.schema import QuarantineConfig
from logwatch.ledger.nodes import Suspect
from logwatch.model.health import Fault
from logwatch.text import listed

MAX_DOUBLINGS = 6


class Room(Struct, frozen=True):
    """The cluster, as the guards see it."""

    nodes: int
    taken: int
    """By quarantine."""
    serving: int | None
    """How many take new jobs, where a scheduler tells."""


def is_enough(suspect: Suspect, config: QuarantineConfig) -> bool:
    return suspect.kernel_faults > 0 or (suspect.trials >= config.trials and suspect.owners >= config.owners)


def reason_for(suspect: Suspect, faults: Sequence[Fault]) -> str:
    """It names the operator's policies, and holds no log text."""
    policies = listed(list(dict.fromkeys(fault.finding.policy for fault in faults)), 3)
    where = "the kernel log" if suspect.kernel_faults else f"{suspect.trials} trials of {suspect.owners} owners"
    return f"{policies} in {where}"


def lifetime(faults: Sequence[Fault], ttls: Mapping[str, float], earlier: int) -> float | None:
    """The longest of its policies' TTLs, doubled for each earlier quarantine. None if one of them sets none."""
    if not faults or any(fault.finding.policy not in ttls for fault in faults):
        return None
    return max(ttls[fault.finding.policy] for fault in faults) * 2.0 ** min(earlier, MAX_DOUBLINGS)


def guard_for(node: str, room: Room, config: QuarantineConfig) -> str | None:
    if any(fnmatchcase(node, pattern) for pattern in config.protected):
        return "it is protected"
    if room.taken >= config.max_nodes:
        return f"max_nodes ({config.max_nodes}) is reached"
    # A share that rounds to nothing would switch quarantine off on a small cluster.
    if room.taken >= max(1, math.floor(config.max_share * room.nodes + 1e-9)):
        return f"max_share ({config.max_share:g}) is reached"
    if room.serving is not None and room.serving <= 1:
        return "it is the last node in service"
    return None
