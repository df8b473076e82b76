"""Reports, and the releases that lift what they hold."""

from msgspec import Struct

from logwatch.model.ending import Ending
from logwatch.model.experiment import Observation
from logwatch.model.finding import Finding
from logwatch.model.trial import Trial


class Report(Struct, frozen=True, kw_only=True):
    """All that one reader knows of one attempt. Counts are absolute, so the highest `sequence` wins."""

    version: int = 1
    trial: Trial
    attempt: int
    reader: str
    sequence: int = 0
    findings: tuple[Finding, ...] = ()
    endings: tuple[Ending, ...] = ()
    """At most one per log."""
    complete: bool = False
    """The attempt has ended and its logs have been read to their end."""
    faulted: dict[str, float] = {}
    """When each policy that excludes a node last matched, by the clock of the ledger that holds the report."""
    observation: Observation | None = None

    @property
    def node(self) -> str:
        """Where its reader runs."""
        return self.reader.rpartition("/")[0]


class Release(Struct, frozen=True, kw_only=True):
    """A person lifted a trial's decisions. Only what its logs say beyond these reports counts again."""

    at: float
    by: str
    reports: tuple[Report, ...]
    ended_attempts: tuple[int, ...] = ()
    """These no longer count against the trial's limits."""
