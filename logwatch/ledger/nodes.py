"""The evidence against nodes, where each stands with quarantine, and the events that led there."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from logwatch.ledger.outbox import Outbox
from logwatch.ledger.store import QUARANTINE, Store, digest, encoded
from logwatch.model.health import QUARANTINED, Fault, NodeEvent, NodeHealth, Standing
from logwatch.model.trial import Trial

SHOWN_FAULTS = 5
_FRESH = "faults LEFT JOIN standings USING (node) WHERE at > COALESCE(cleared, 0)"
_COUNTS = """SUM(kernel) AS kernel_faults, COUNT(DISTINCT CASE WHEN kernel = 0 THEN trial END) AS trials,
             COUNT(DISTINCT CASE WHEN kernel = 0 THEN owner END) AS owners"""


class Suspect(Struct, frozen=True):
    node: str
    kernel_faults: int
    trials: int
    owners: int


class Ranking(Struct, frozen=True):
    items: list[NodeHealth]
    next: str | None
    breaker: NodeEvent | None


class Nodes:
    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database

    def put_faults(self, trial: Trial, faults: Iterable[Fault], now: float) -> None:
        """Replaces the trial's. A fault keeps its time until it happens again."""
        known = {_id(f): f for f in self._store.select(Fault, "SELECT body FROM faults WHERE trial = ?", trial.key)}
        for fault in faults:
            old = known.pop(_id(fault), None)
            again = old is None or fault.finding.count > old.finding.count
            fault = replace(fault, at=min(fault.at or now, now) if again or old is None else old.at)
            if fault != old:
                self._database.execute(
                    """INSERT INTO faults VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (trial, id)
                       DO UPDATE SET vouched = excluded.vouched, at = excluded.at, body = excluded.body""",
                    *(trial.key, _id(fault), fault.node, trial.owner, int(fault.kernel), int(fault.vouched)),
                    *(int(fault.finding.node_source == "path"), fault.at, encoded(fault)),
                )
        self._database.execute_many("DELETE FROM faults WHERE trial = ? AND id = ?", [(trial.key, id) for id in known])

    def faults(self, node: str, limit: int = SHOWN_FAULTS) -> list[Fault]:
        """Since its last release: the kernel's first, then the newest."""
        statement = f"SELECT faults.body FROM {_FRESH} AND node = ? ORDER BY kernel DESC, at DESC LIMIT ?"
        return self._store.select(Fault, statement, node, limit)

    def suspects(self, since: float, trust_paths: bool) -> list[Suspect]:
        """Counts only faults on nodes that no user chose to name. The strongest evidence comes first."""
        rows = self._database.execute(
            f"""SELECT node, {_COUNTS} FROM {_FRESH} AND at > ? AND (vouched = 1 OR by_path = 1 AND ? = 1)
                GROUP BY node ORDER BY kernel_faults DESC, owners DESC, trials DESC, node""",
            since,
            int(trust_paths),
        )
        return [Suspect(node, *map(int, counts)) for node, *counts in rows]

    def repeat_offenders(self, since: float, trials: int) -> int:
        statement = (
            f"SELECT node FROM {_FRESH} AND at > ? AND kernel = 0 GROUP BY node HAVING COUNT(DISTINCT trial) >= ?"
        )
        return len(self._database.execute(statement, since, trials))

    def ranking(self, offset: int, limit: int) -> Ranking:
        items = self.ranked(offset, limit)
        return Ranking(items, str(offset + limit) if len(items) == limit else None, self.breaker())

    def ranked(self, offset: int = 0, limit: int = 1000) -> list[NodeHealth]:
        rows = self._database.execute(
            f"""SELECT node, COALESCE(kernel_faults, 0), COALESCE(trials, 0), COALESCE(owners, 0), latest
                FROM known_nodes LEFT JOIN standings USING (node)
                LEFT JOIN (SELECT node, {_COUNTS}, MAX(at) AS latest FROM {_FRESH} GROUP BY node) counts USING (node)
                ORDER BY COALESCE(stage, '') IN {QUARANTINED} DESC, 2 DESC, 4 DESC, 3 DESC, COALESCE(latest, 0) DESC, 1
                LIMIT ? OFFSET ?""",
            limit,
            offset,
        )
        standings = self.standings()
        return [
            NodeHealth(
                node=node,
                state="quarantined"
                if node in standings and standings[node].stage in QUARANTINED
                else "suspect"
                if latest
                else "healthy",
                kernel_faults=int(kernel_faults),
                trials=trials,
                owners=owners,
                last_fault=latest,
                quarantine=standings.get(node),
                faults=tuple(self.faults(node)) if latest else (),
            )
            for node, kernel_faults, trials, owners, latest in rows
        ]

    def count(self) -> int:
        return int(self._database.execute("SELECT COUNT(*) FROM known_nodes")[0][0])

    def is_known(self, node: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM known_nodes WHERE node = ?", node))

    def standing(self, node: str) -> Standing:
        found = self._store.select(Standing, "SELECT body FROM standings WHERE node = ?", node)
        return found[0] if found else Standing(node=node)

    def standings(self) -> dict[str, Standing]:
        """Of the nodes that are not simply in service."""
        found = self._store.select(Standing, "SELECT body FROM standings WHERE stage <> 'in_service'")
        return {standing.node: standing for standing in found}

    def put_standing(self, standing: Standing) -> None:
        self._database.execute(
            """INSERT INTO standings VALUES (?, ?, ?, ?) ON CONFLICT (node)
               DO UPDATE SET stage = excluded.stage, cleared = excluded.cleared, body = excluded.body""",
            *(standing.node, standing.stage, standing.cleared, encoded(standing)),
        )

    def put_event(self, event: NodeEvent) -> None:
        """Also sends it to the webhooks. The caller holds the quarantine lock."""
        self._database.execute(
            "INSERT INTO node_events VALUES (?, ?, ?, ?, ?)",
            *(self.last_event() + 1, event.action, event.node, event.at, encoded(event)),
        )
        for target in self._store.targets():
            Outbox(self._database).add(digest(encoded(event)), target, QUARANTINE, encoded(event), event.at)

    def events(self, offset: int = 0, limit: int = 100) -> list[NodeEvent]:
        """The newest first."""
        statement = "SELECT body FROM node_events ORDER BY number DESC LIMIT ? OFFSET ?"
        return self._store.select(NodeEvent, statement, limit, offset)

    def last_event(self) -> int:
        return int(self._database.execute("SELECT COALESCE(MAX(number), 0) FROM node_events")[0][0])

    def breaker(self) -> NodeEvent | None:
        """The event that tripped it, unless it has been reset since."""
        statement = "SELECT body FROM node_events WHERE action = 'trip_breaker' AND number > ?"
        return next(iter(self._store.select(NodeEvent, statement, self._last_reset())), None)

    def quarantines_since(self, moment: float) -> int:
        """Counts none from before the breaker's last reset."""
        statement = "SELECT COUNT(*) FROM node_events WHERE action = 'quarantine_node' AND at > ? AND number > ?"
        return int(self._database.execute(statement, moment, self._last_reset())[0][0])

    def quarantines_of(self, node: str) -> int:
        statement = "SELECT COUNT(*) FROM node_events WHERE action = 'quarantine_node' AND node = ?"
        return int(self._database.execute(statement, node)[0][0])

    def _last_reset(self) -> int:
        statement = "SELECT COALESCE(MAX(number), 0) FROM node_events WHERE action = 'reset_breaker'"
        return int(self._database.execute(statement)[0][0])


def _id(fault: Fault) -> str:
    return digest(f"{fault.node}\0{fault.finding.attempt}\0{fault.finding.policy}")
