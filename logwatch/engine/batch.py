"""What waits for the recorder's next transaction, and how it is written."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Struct, msgpack
from msgspec.structs import replace

from logwatch.engine.draft import Draft
from logwatch.engine.judge import Judge
from logwatch.ledger.local import LocalLedger
from logwatch.model.decision import Decision
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.tailer.cursor import Cursor

_decode_cursor = msgpack.Decoder(Cursor).decode


class Commit(Struct):
    """What one transaction made durable."""

    attempts: list[Attempt]
    reports: list[Report]
    verdicts: dict[Trial, Verdict]
    decisions: list[Decision]
    read_at: float
    """When the oldest of its lines was read."""


class Clocks(Struct):
    """The `stalled_for` clocks of one attempt, as stored."""

    trial: Trial
    attempt: int
    clocks: dict[str, tuple[float, Finding]]


def stored_clocks(ledger: LocalLedger) -> list[Clocks]:
    return ledger.recall_all("stalls/", Clocks)


@dataclass
class Batch:
    cursors: dict[str, tuple[Cursor, float | None]] = field(default_factory=dict)
    """Each with the time at which its file stopped being followed."""
    dropped: dict[int, set[str]] = field(default_factory=dict)
    """The ids of those that have stopped, by inode."""
    memory: dict[str, object] = field(default_factory=dict)
    touched: set[Trial] = field(default_factory=set)
    attempts: set[Draft] = field(default_factory=set)
    reports: set[Draft] = field(default_factory=set)
    clocks: set[Draft] = field(default_factory=set)
    matches: Counter[tuple[str, str]] = field(default_factory=Counter)
    read_at: float | None = None

    def __bool__(self) -> bool:
        return bool(self.cursors or self.memory or self.touched or self.attempts or self.reports or self.clocks)

    def recall(self, ledger: LocalLedger, path: str, inode: int) -> list[Cursor]:
        """What the ledger would give for this path and inode once the batch is written."""
        found = [replace(_decode_cursor(body), path=at) for at, body in ledger.cursors(path, inode)]
        if not found and inode not in self.dropped:
            return found
        latest = {id: self.cursors[id] for id in self.dropped.get(inode, ())}
        latest |= {cursor.id: self.cursors.get(cursor.id, (cursor, None)) for cursor in found}
        return [cursor for cursor, gone in latest.values() if gone is None or cursor.inode == inode]

    def write(self, ledger: LocalLedger, judge: Judge, reader: str, now: float) -> Commit:
        attempts = [draft.attempt for draft in self.attempts]
        reports = [draft.report(reader, now) for draft in self.reports]
        ledger.touch(self.touched.union(draft.attempt.trial for draft in self.attempts | self.reports), now)
        ledger.put_attempts(attempts)
        for report in reports:
            ledger.put_report(report)
        # A path need not be valid text, so it is stored beside its cursor, as bytes.
        ledger.put_cursors(
            (c.id, c.path, c.inode, gone, msgpack.encode(replace(c, path=""))) for c, gone in self.cursors.values()
        )
        for name, value in self.memory.items():
            ledger.remember(name, value)
        for draft in self.clocks:
            trial, number = draft.attempt.trial, draft.attempt.number
            if draft.has_clocks:
                ledger.remember(f"stalls/{number}/{trial.key}", Clocks(trial, number, draft.stalls.clocks))
            else:
                ledger.forget(f"stalls/{number}/{trial.key}")
        # A first attempt that has only begun can decide nothing, unless it joins a gang.
        changed = {a.trial for a in attempts if a.number or a.outcome != "running" or a.gang}
        verdicts, decisions = judge.judge_all(changed.union(report.trial for report in reports), now)
        return Commit(attempts, reports, verdicts, decisions, self.read_at or now)
