"""The ledger of a fleet: every reader's reports, who holds which trial's logs, and who leads."""

import os
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from logwatch.ledger.database import Database, migrate
from logwatch.ledger.store import Store
from logwatch.model.health import Fault
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial

MIGRATIONS = (
    (
        "CREATE TABLE fleet (id TEXT NOT NULL)",
        "CREATE TABLE holders (trial TEXT, reader TEXT, attempt BIGINT NOT NULL, PRIMARY KEY (trial, reader))",
        """CREATE TABLE attempt_nodes (trial TEXT, number BIGINT, node TEXT, ended DOUBLE PRECISION,
           PRIMARY KEY (trial, number, node))""",
        "CREATE INDEX attempt_nodes_by_node ON attempt_nodes (node, ended)",
        """CREATE TABLE requests (reader TEXT, id TEXT, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL, answer TEXT,
           PRIMARY KEY (reader, id))""",
        "CREATE INDEX requests_by_id ON requests (id)",
        """CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, rank BIGINT NOT NULL,
           until DOUBLE PRECISION NOT NULL)""",
    ),
)
LEASE_SECONDS = 15
_ROUNDING_SECONDS = 1
"""Schedulers tell an attempt's end in whole seconds."""


def merged(known: Attempt, new: Attempt) -> Attempt:
    """One attempt as two daemons describe it. A scheduler's word wins, and then the one that knows how it ended."""

    def weight(attempt: Attempt) -> tuple[object, ...]:
        scheduled, ended = attempt.scheduler is not None, attempt.outcome != "running"
        # Commands may end a set of files twice, and the later counts. A scheduler's daemon amends its own word.
        return scheduled, ended, ended and attempt.outcome != "unknown", 0 if scheduled else attempt.ended or 0

    winner, other = (new, known) if weight(new) >= weight(known) else (known, new)
    if winner.scheduler is not None:
        return winner
    return replace(
        winner,
        nodes=tuple(dict.fromkeys((*known.nodes, *new.nodes))),
        started=known.started or new.started,
        experiment=winner.experiment or other.experiment,
        sweep=new.sweep or known.sweep,
        ended_under=winner.ended_under or (winner.sweep if winner.ended and new.sweep != winner.sweep else None),
        gang=winner.gang or other.gang,
        needs=winner.needs or other.needs,
    )


class SharedLedger(Store):
    aged_tables = (*Store.aged_tables, "holders", "attempt_nodes")

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        migrate(database, "shared", MIGRATIONS)

    def report_in(self, reader: str, node: str) -> str:
        """Says that the reader is alive. Returns the fleet's id, which is new if the database is."""
        self.database.execute(
            "INSERT INTO readers VALUES (?, ?, ?) ON CONFLICT (reader) DO UPDATE SET heard = excluded.heard",
            *(reader, node, self.database.now()),
        )
        while not (rows := self.database.execute("SELECT id FROM fleet")):
            with self.database.transaction():
                self.database.lock("fleet")
                statement = "INSERT INTO fleet SELECT ? WHERE NOT EXISTS (SELECT 1 FROM fleet)"
                self.database.execute(statement, os.urandom(8).hex())
        return str(rows[0][0])

    def leads(self, name: str, holder: str, rank: int = 0) -> bool:
        rows = self.database.execute("SELECT holder, rank, until FROM leases WHERE name = ?", name)
        now = self.database.now()
        # Most callers do not lead, and so need write nothing.
        if any(other != holder and theirs >= rank and until > now for other, theirs, until in rows):
            return False
        return bool(
            self.database.execute(
                """INSERT INTO leases VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE
                   SET holder = excluded.holder, rank = excluded.rank, until = excluded.until
                   WHERE leases.holder = excluded.holder OR leases.rank < excluded.rank OR leases.until <= ?
                   RETURNING name""",
                *(name, holder, rank, now + LEASE_SECONDS, now),
            )
        )

    def lock(self, trials: Iterable[Trial], attempts: Iterable[Attempt]) -> None:
        """Whoever judges a trial then sees all that was published before, also of the gangs of `attempts`."""
        gangs = {f"gang {attempt.trial.owner} {attempt.gang_id}" for attempt in attempts if attempt.gang_id}
        self.database.lock(*gangs, *(trial.key for trial in trials))

    def put_holder(self, trial: Trial, reader: str, attempt: int) -> None:
        self.database.execute(
            """INSERT INTO holders VALUES (?, ?, ?) ON CONFLICT (trial, reader) DO UPDATE SET attempt = excluded.attempt
               WHERE holders.attempt < excluded.attempt""",
            *(trial.key, reader, attempt),
        )

    def merge_attempts(self, trial: Trial, attempts: Iterable[Attempt]) -> None:
        """The caller holds the trial's lock."""
        known = {attempt.number: attempt for attempt in self.attempts(trial)}
        described = (merged(known.get(attempt.number, attempt), attempt) for attempt in attempts)
        changed = [attempt for attempt in described if attempt != known.get(attempt.number)]
        self.put_attempts(changed)
        for attempt in changed:
            if attempt.scheduler not in (None, "kernel"):
                self.database.execute(
                    """INSERT INTO attempt_nodes SELECT DISTINCT ?::text, ?::bigint, unnest(?::text[]), ?::float8
                       ON CONFLICT (trial, number, node) DO UPDATE SET ended = excluded.ended""",
                    *(trial.key, attempt.number, list(attempt.nodes), attempt.ended),
                )
                self.charge(attempt)

    def attempts_on(self, node: str, since: float) -> list[Attempt]:
        """Those that a scheduler ran on the node, and that had not ended by then."""
        return self.select(
            Attempt,
            """SELECT body FROM attempt_nodes JOIN attempts USING (trial, number)
               WHERE node = ? AND (ended IS NULL AND running_under IS NOT NULL OR ended > ?)""",
            node,
            since - _ROUNDING_SECONDS,
        )

    def charge(self, attempt: Attempt) -> None:
        """Adds to an attempt the faults that its nodes' kernels logged while it ran."""
        if not attempt.started or (attempt.ended is None and attempt.outcome != "running"):
            return
        faults = self.select(
            Fault,
            "SELECT body FROM faults WHERE kernel = 1 AND node = ANY(?) AND at >= ? AND at < ?",
            *(list(attempt.nodes), attempt.started, (attempt.ended or 1e18) + _ROUNDING_SECONDS),
        )
        known = {r.reader: r for r in self.reports(attempt.trial) if r.attempt == attempt.number} if faults else {}
        for fault in faults:
            reader, finding = f"{fault.node}/kernel", replace(fault.finding, attempt=attempt.number)
            old = known.get(reader) or Report(trial=attempt.trial, attempt=attempt.number, reader=reader)
            if finding not in old.findings:
                known[reader] = replace(
                    old,
                    sequence=old.sequence + 1,
                    findings=(*(one for one in old.findings if one.policy != finding.policy), finding),
                    faulted=old.faulted | {finding.policy: fault.at},
                )
                self.put_report(known[reader])

    def keep(self, trials: Sequence[Trial]) -> None:
        """Puts off the ageing out of trials whose logs are still being written."""
        self.database.execute(
            """UPDATE trials SET updated = ? WHERE trial IN
               (SELECT trial FROM trials WHERE trial = ANY(?) FOR UPDATE SKIP LOCKED)""",
            self.database.now(),
            [trial.key for trial in trials],
        )

    def age_out_readers(self, before: float) -> None:
        self.database.execute("DELETE FROM readers WHERE heard < ?", before)
