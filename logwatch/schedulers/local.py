"""The inventory where there is no scheduler: the `nodes:` list, and the trials in the ledger."""

from collections.abc import Iterator

from msgspec.structs import replace

from logwatch.config.schema import Config
from logwatch.ledger.history import Listing
from logwatch.ledger.store import Store
from logwatch.model.inventory import Claim, Inventory
from logwatch.model.needs import ONE_SLOT
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial
from logwatch.placement import exclude
from logwatch.policy.layers import listed_nodes, operator_layers


def inventory(config: Config, store: Store | None) -> Inventory:
    """The nodes are those of `config`, or else those that the daemon last had."""
    nodes = listed_nodes(operator_layers(config.policies, no_builtin=True), config.nodes)
    if store is None:
        return Inventory(nodes)
    if not nodes and (cluster := store.cluster()):
        nodes = tuple(cluster.nodes)
    return Inventory(nodes, tuple(_claims(store)))


def _claims(store: Store) -> Iterator[Claim]:
    """The trials that run, and those that have ended and may be retried."""
    records, listing = _Snapshot(store), Listing()
    for trial, attempts in records.trials.items():
        verdict, attempt = listing.verdict(trial, records), attempts[-1]
        running = verdict.outcome == "running"
        if attempt.scheduler != "kernel" and (running or (verdict.retry and verdict.outcome != "succeeded")):
            needs = attempt.needs or ONE_SLOT
            if verdict.exclude_nodes:
                needs = replace(needs, constraint=exclude(needs.constraint, verdict.exclude_nodes))
            stop = None if verdict.retry else verdict.reason
            yield Claim(trial, needs, attempt.nodes if running else (), attempt.gang, stop)


class _Snapshot:
    """All of a store's records, read in three queries and not in three for each trial."""

    def __init__(self, store: Store) -> None:
        self.gang, self.roll_up, self._store = store.gang, store.roll_up, store
        self.trials: dict[Trial, list[Attempt]] = {}
        self._reports: dict[Trial, list[Report]] = {}
        for attempt in store.select(Attempt, "SELECT body FROM attempts ORDER BY trial, number"):
            self.trials.setdefault(attempt.trial, []).append(attempt)
        for report in store.select(Report, "SELECT body FROM reports"):
            self._reports.setdefault(report.trial, []).append(report)
        self._released = {key for (key,) in store.database.execute("SELECT trial FROM releases")}

    def attempts(self, trial: Trial) -> list[Attempt]:
        return self.trials.get(trial, [])

    def reports(self, trial: Trial) -> list[Report]:
        return self._reports.get(trial, [])

    def releases(self, trial: Trial) -> list[Release]:
        return self._store.releases(trial) if trial.key in self._released else []

    def cluster(self) -> None:
        """The plan does its own check, perhaps of other nodes."""
