"""Attempts, reports, releases and decisions in a SQL database. Each is a JSON body beside the columns that find it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import json

from logwatch.decisions.experiments import RollUp
from logwatch.ledger.database import Database, migrate
from logwatch.ledger.history import History
from logwatch.model.decision import Decision
from logwatch.model.experiment import Waiting
from logwatch.model.needs import Node
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial
from logwatch.placement import Cluster

T = TypeVar("T")

QUARANTINE = Trial("quarantine", "logwatch")
"""Stands in the outbox for what belongs to no trial."""
_SUFFIX_CHARS = 500
_IN_EXPERIMENT = "trial IN (SELECT trial FROM attempts WHERE experiment = ?)"

MIGRATIONS = (
    (
        """CREATE TABLE trials (trial TEXT PRIMARY KEY, reversed_id TEXT NOT NULL, owner TEXT NOT NULL,
           has_findings BIGINT NOT NULL DEFAULT 0, updated DOUBLE PRECISION NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX trials_by_suffix ON trials (reversed_id)",
        "CREATE INDEX trials_with_findings ON trials (trial) WHERE has_findings = 1",
        """CREATE TABLE attempts (trial TEXT, number BIGINT, running_under TEXT, experiment TEXT, body TEXT NOT NULL,
           gang TEXT, PRIMARY KEY (trial, number))""",
        "CREATE INDEX attempts_by_gang ON attempts (gang) WHERE gang IS NOT NULL",
        "CREATE INDEX attempts_by_experiment ON attempts (experiment) WHERE experiment IS NOT NULL",
        "CREATE TABLE waiting (experiment TEXT PRIMARY KEY, owner TEXT NOT NULL, body TEXT NOT NULL)",
        "CREATE TABLE listed_nodes (body TEXT NOT NULL)",
        "CREATE INDEX attempts_running ON attempts (running_under) WHERE running_under IS NOT NULL",
        """CREATE TABLE reports (trial TEXT, attempt BIGINT, reader TEXT, sequence BIGINT NOT NULL, body TEXT NOT NULL,
           PRIMARY KEY (trial, attempt, reader))""",
        "CREATE TABLE releases (trial TEXT, number BIGINT, body TEXT NOT NULL, PRIMARY KEY (trial, number))",
        """CREATE TABLE decisions (trial TEXT, id TEXT, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
           PRIMARY KEY (trial, id))""",
        "CREATE INDEX decisions_by_time ON decisions (at, id)",
        """CREATE TABLE outbox (id TEXT, target TEXT, trial TEXT NOT NULL, state TEXT NOT NULL, tries BIGINT NOT NULL,
           due DOUBLE PRECISION NOT NULL, error TEXT, body TEXT NOT NULL, PRIMARY KEY (id, target))""",
        "CREATE INDEX outbox_pending ON outbox (target, due) WHERE state = 'pending'",
        "CREATE INDEX outbox_by_trial ON outbox (trial)",
    ),
    (
        """CREATE TABLE faults (trial TEXT, id TEXT, node TEXT NOT NULL, owner TEXT NOT NULL, kernel INTEGER NOT NULL,
           vouched INTEGER NOT NULL, by_path INTEGER NOT NULL, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
           PRIMARY KEY (trial, id))""",
        "CREATE INDEX faults_by_node ON faults (node, at)",
        "CREATE INDEX faults_by_time ON faults (at)",
        """CREATE TABLE standings (node TEXT PRIMARY KEY, stage TEXT NOT NULL, cleared DOUBLE PRECISION NOT NULL,
           body TEXT NOT NULL)""",
        """CREATE TABLE node_events (number BIGINT PRIMARY KEY, action TEXT NOT NULL, node TEXT,
           at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX node_events_by_action ON node_events (action, number)",
        "CREATE TABLE targets (target TEXT PRIMARY KEY, heard DOUBLE PRECISION NOT NULL)",
        "CREATE TABLE readers (reader TEXT PRIMARY KEY, node TEXT NOT NULL, heard DOUBLE PRECISION NOT NULL)",
        "CREATE INDEX readers_by_node ON readers (node)",
        """CREATE VIEW known_nodes AS SELECT node FROM faults UNION SELECT node FROM standings
           UNION SELECT node FROM readers""",
    ),
)


def encoded(value: object) -> str:
    return json.encode(value).decode()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _gang(attempt: Attempt) -> str | None:
    return attempt.gang_id and encoded((attempt.trial.owner, attempt.gang_id))


def experiment_key(name: str, owner: str) -> str:
    return encoded((name, owner))


@lru_cache(maxsize=1)
def _cluster(body: str) -> Cluster:
    return Cluster(json.decode(body, type=list[Node]))


class Store:
    aged_tables: Sequence[str] = ("attempts", "reports", "releases", "decisions", "faults", "outbox", "trials")

    def __init__(self, database: Database) -> None:
        self.database = database
        migrate(database, "store", MIGRATIONS)

    def select(self, kind: type[T], statement: str, *values: object) -> list[T]:
        return [json.decode(row[0], type=kind) for row in self.database.execute(statement, *values)]

    def touch(self, trials: Iterable[Trial], now: float) -> None:
        """Adds the trials, and puts off their ageing out."""
        self.database.execute_many(
            """INSERT INTO trials (trial, reversed_id, owner, updated, body) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT (trial) DO UPDATE SET updated = excluded.updated""",
            [(trial.key, trial.id[::-1][:_SUFFIX_CHARS], trial.owner, now, encoded(trial)) for trial in trials],
        )

    def named(self, name: str) -> list[Trial]:
        """The trials that `name` may stand for, the most recently updated last."""
        statement = "SELECT body FROM trials WHERE reversed_id >= ? AND reversed_id < ? ORDER BY updated"
        starts = {suffix[::-1][:_SUFFIX_CHARS] for suffix in (name, name.rpartition("@")[0]) if suffix}
        return [trial for start in starts for trial in self.select(Trial, statement, start, start + "\U0010ffff")]

    def trials_with_findings(self, after: str = "", limit: int = 1000, owner: str | None = None) -> list[Trial]:
        """One page, in the order of `Trial.key`."""
        return self.select(
            Trial,
            """SELECT body FROM trials WHERE has_findings = 1 AND trial > ? AND owner = COALESCE(?, owner)
               ORDER BY trial LIMIT ?""",
            after,
            owner,
            limit,
        )

    def put_attempts(self, attempts: Iterable[Attempt]) -> None:
        self.database.execute_many(
            """INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (trial, number) DO UPDATE
               SET running_under = excluded.running_under, experiment = excluded.experiment, body = excluded.body,
               gang = excluded.gang""",
            [
                (
                    a.trial.key,
                    a.number,
                    a.scheduler if a.outcome == "running" else None,
                    a.experiment and experiment_key(a.experiment, a.trial.owner),
                    encoded(a),
                    _gang(a),
                )
                for a in attempts
            ],
        )

    def attempts(self, trial: Trial) -> list[Attempt]:
        return self.select(Attempt, "SELECT body FROM attempts WHERE trial = ? ORDER BY number", trial.key)

    def running_attempts(self) -> list[Attempt]:
        """Those that a scheduler says are running."""
        return self.select(Attempt, "SELECT body FROM attempts WHERE running_under IS NOT NULL")

    def gang(self, attempt: Attempt) -> list[Trial]:
        """The trials that have had an attempt in its gang."""
        statement = "SELECT body FROM trials WHERE trial IN (SELECT trial FROM attempts WHERE gang = ?)"
        return self.select(Trial, statement, _gang(attempt))

    def experiment(self, attempt: Attempt) -> list[Trial]:
        """The trials of its experiment."""
        key = experiment_key(attempt.experiment or "", attempt.trial.owner)
        return self.select(Trial, f"SELECT body FROM trials WHERE {_IN_EXPERIMENT}", key)

    def roll_up(self, experiment: str, owner: str) -> RollUp:
        """It takes four queries, however many trials there are."""
        key = experiment_key(experiment, owner)
        attempts, reports, releases = (defaultdict[str, list[Any]](list) for _ in range(3))
        for table, kind, order, by_trial in (
            ("attempts", Attempt, "number", attempts),
            ("reports", Report, "attempt, reader", reports),
            ("releases", Release, "number", releases),
        ):
            statement = f"SELECT trial, body FROM {table} WHERE {_IN_EXPERIMENT} ORDER BY {order}"
            for trial, body in self.database.execute(statement, key):
                by_trial[trial].append(json.decode(body, type=kind))
        members = [History(own[0].trial, own, reports[trial], releases[trial]) for trial, own in attempts.items()]
        waiting = self.select(Waiting, "SELECT body FROM waiting WHERE experiment = ?", key)
        return RollUp(members, waiting[0] if waiting else Waiting(experiment, owner))

    def put_nodes(self, nodes: Sequence[Node]) -> None:
        """The `nodes:` list."""
        with self.database.transaction():
            self.database.lock("listed nodes")
            self.database.execute("DELETE FROM listed_nodes")
            if nodes:
                self.database.execute("INSERT INTO listed_nodes VALUES (?)", encoded(nodes))

    def cluster(self) -> Cluster | None:
        return next((_cluster(body) for (body,) in self.database.execute("SELECT body FROM listed_nodes")), None)

    def put_report(self, report: Report) -> None:
        """The newest wins, so sending one twice or late is harmless."""
        self.database.execute(
            """INSERT INTO reports VALUES (?, ?, ?, ?, ?) ON CONFLICT (trial, attempt, reader) DO UPDATE
               SET sequence = excluded.sequence, body = excluded.body WHERE excluded.sequence > reports.sequence""",
            report.trial.key,
            report.attempt,
            report.reader,
            report.sequence,
            encoded(report),
        )
        if report.findings:
            self.show_in_status(report.trial)

    def show_in_status(self, trial: Trial) -> None:
        self.database.execute("UPDATE trials SET has_findings = 1 WHERE trial = ? AND has_findings = 0", trial.key)

    def reports(self, trial: Trial) -> list[Report]:
        return self.select(Report, "SELECT body FROM reports WHERE trial = ? ORDER BY attempt, reader", trial.key)

    def put_release(self, trial: Trial, release: Release) -> None:
        self.database.execute(
            "INSERT INTO releases SELECT ?, COUNT(*), ? FROM releases WHERE trial = ?",
            trial.key,
            encoded(release),
            trial.key,
        )

    def releases(self, trial: Trial) -> list[Release]:
        return self.select(Release, "SELECT body FROM releases WHERE trial = ? ORDER BY number", trial.key)

    def put_decision(self, trial: Trial, id: str, decision: Decision) -> bool:
        """Returns whether it is new."""
        return bool(
            self.database.execute(
                "INSERT INTO decisions VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
                trial.key,
                id,
                decision.at,
                encoded(decision),
            )
        )

    def decisions(self, trial: Trial) -> list[Decision]:
        return self.select(Decision, "SELECT body FROM decisions WHERE trial = ? ORDER BY at", trial.key)

    def decisions_by_id(self, trial: Trial) -> list[tuple[str, Decision]]:
        return self._decisions("WHERE trial = ?", trial.key)

    def _decisions(self, clauses: str, *values: object) -> list[tuple[str, Decision]]:
        rows = self.database.execute(f"SELECT id, body FROM decisions {clauses}", *values)
        return [(id, json.decode(body, type=Decision)) for id, body in rows]

    def latest_decisions(self, before: tuple[float, str], limit: int) -> list[tuple[str, Decision]]:
        """One page, the newest first, each with its id. `before` is a time and an id."""
        return self._decisions("WHERE (at, id) < (?, ?) ORDER BY at DESC, id DESC LIMIT ?", *before, limit)

    def leads(self, name: str, holder: str, rank: int = 0) -> bool:
        """Whether it is `holder`'s turn at a job that one daemon does for all. A higher `rank` takes over."""
        return True

    def put_targets(self, targets: Iterable[str], now: float) -> None:
        self.database.execute_many(
            "INSERT INTO targets VALUES (?, ?) ON CONFLICT (target) DO UPDATE SET heard = excluded.heard",
            [(target, now) for target in sorted(targets)],
        )

    def targets(self) -> list[str]:
        """The webhooks that hear of every decision, whoever records it."""
        return [row[0] for row in self.database.execute("SELECT target FROM targets")]

    def forget_targets(self, before: float) -> None:
        self.database.execute("DELETE FROM targets WHERE heard < ?", before)

    def age_out(self, before: float, limit: int = 1000) -> int:
        """Removes trials that have not changed since `before` and have nothing left to deliver. Returns how many."""
        with self.database.transaction():
            old = self.database.execute(
                """SELECT trial FROM trials WHERE updated < ?
                   AND trial NOT IN (SELECT trial FROM outbox WHERE state = 'pending')
                   AND trial NOT IN (SELECT trial FROM attempts WHERE running_under IS NOT NULL) LIMIT ?""",
                before,
                limit,
            )
            for table in self.aged_tables:
                self.database.execute_many(f"DELETE FROM {table} WHERE trial = ?", old)
            self.database.execute("DELETE FROM node_events WHERE at < ? AND action NOT LIKE '%breaker'", before)
            self.database.execute(
                "DELETE FROM outbox WHERE trial = ? AND state <> 'pending' AND due < ?", QUARANTINE.key, before
            )
        return len(old)
