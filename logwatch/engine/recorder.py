"""Writes what the tailer reads to the ledger.

A finding, the cursor past it and the decisions that it leads to commit in one transaction. A cursor that passed
nothing of note waits for a later one: after a crash those bytes are read again, to the same result.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable

from msgspec import Struct, msgpack
from msgspec.structs import replace

from logwatch.engine.draft import Draft
from logwatch.engine.judge import Judge
from logwatch.ledger.database import LedgerError
from logwatch.ledger.local import LocalLedger
from logwatch.model.decision import Decision
from logwatch.model.finding import Finding
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Limits, Trial
from logwatch.model.verdict import Verdict
from logwatch.tailer.cursor import Cursor, Log
from logwatch.tailer.file import Progress

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
DRAFT_SECONDS = 600
"""How long an attempt stays in memory, and counts as running if no scheduler knows better, after its last write."""
_TOUCH_SECONDS = 30

_decode_cursor = msgpack.Decoder(Cursor).decode


class Commit(Struct):
    """What one transaction made durable."""

    attempts: list[Attempt]
    reports: list[Report]
    verdicts: dict[Trial, Verdict]
    decisions: list[Decision]
    read_at: float
    """When the oldest of its lines was read."""


class _Clocks(Struct):
    trial: Trial
    attempt: int
    clocks: dict[str, tuple[float, Finding]]


class Recorder:
    def __init__(
        self, ledger: LocalLedger, judge: Judge, reader: str, limits: Callable[[Log], Limits], patient: bool
    ) -> None:
        """A `patient` recorder waits out a ledger that cannot be written. Another raises."""
        self._ledger, self._judge, self._reader, self._limits, self._patient = ledger, judge, reader, limits, patient
        self.drafts: dict[tuple[Trial, int], Draft] = {}
        self._cursors: dict[str, tuple[Cursor, float | None]] = {}
        self._dropped: dict[int, Cursor] = {}
        self._memory: dict[str, object] = {}
        self._read_at: float | None = None
        self._touched: set[Trial] = set()
        self._attempts: set[Draft] = set()
        self._reports: set[Draft] = set()
        self._clocks: set[Draft] = set()
        self._wound: set[Draft] = set()
        self._matches: Counter[tuple[str, str]] = Counter()
        self.listeners: list[Callable[[Commit], None]] = []
        self.totals: Counter[str] = Counter()
        self.matches: Counter[tuple[str, str]] = Counter()
        """Committed matches, by policy and action."""
        self.paused_since: float | None = None
        for stored in ledger.recall_all("stalls/", _Clocks):
            draft = self.draft(stored.trial, stored.attempt)
            draft.stalls.clocks = stored.clocks
            self._wound.add(draft)

    def draft(self, trial: Trial, number: int, experiment: str | None = None) -> Draft:
        if (draft := self.drafts.get((trial, number))) is None:
            attempt = next((a for a in self._ledger.attempts(trial) if a.number == number), None)
            reports = self._ledger.reports(trial) if attempt else ()
            draft = self.drafts[trial, number] = Draft(
                attempt or Attempt(trial, number, experiment=experiment, started=time.time()),
                next((r for r in reports if (r.attempt, r.reader) == (number, self._reader)), None),
            )
            if attempt is None:
                self._attempts.add(draft)
        return draft

    def put_attempt(self, attempt: Attempt, complete: bool = False) -> None:
        """`complete` says that its logs have been read to their end. Like `add`, it takes effect at `commit`."""
        draft = self.draft(attempt.trial, attempt.number)
        draft.attempt = attempt
        self._attempts.add(draft)
        if complete != draft.complete:
            draft.complete = complete
            self._reports.add(draft)
        if attempt.outcome != "running" and draft.has_clocks:
            draft.stalls.clocks.clear()
            self._clocks.add(draft)

    def add(self, draft: Draft, finding: Finding) -> None:
        draft.add(finding)
        self._reports.add(draft)

    def remember(self, name: str, value: object) -> None:
        self._memory[name] = value

    def count(self, policy: str, action: str | None, operator: bool, count: int) -> None:
        # Users choose the names in their layers, and could make any number of series.
        self._matches[policy if operator else "(user)", action or "none"] += count

    async def record(self, visits: list[Progress]) -> None:
        now, urgent, read = time.time(), False, 0
        for visit in visits:
            if visit.lost or visit.truncated or visit.long_lines or visit.timeouts:
                self._tell_of_trouble(visit)
            where = visit.log
            draft = self.drafts.get((where.trial, where.attempt))
            if not (visit.read or visit.matches or visit.ending or (draft is None and not visit.file.offset)):
                continue
            read += visit.read
            draft = draft or self.draft(where.trial, where.attempt, where.experiment)
            if now - draft.touched > _TOUCH_SECONDS or visit.matches or visit.read == visit.file.offset:
                draft.touched, draft.node = now, where.origin.node
                self._touched.add(where.trial)
                if not visit.error and draft.note(where, self._limits(where)):
                    self._attempts.add(draft)
            draft.active = visit.file.active if visit.file.settled is None else visit.file.settled[1] / 1e9
            if draft.take(visit, now):
                self._reports.add(draft)
                urgent, self._read_at = True, self._read_at or visit.at
            if draft in self._reports or visit.matches:
                self.keep(visit.file.cursor())
            for match in visit.matches:
                self.count(match.policy.label, match.policy.action, match.policy.operator, match.count)
                if match.policy.stalled_for is not None and draft.attempt.outcome == "running":
                    self._wound.add(draft)
                    self._clocks.add(draft)
        if urgent or self.paused_since is not None:
            await self.commit_or_wait()
        self.totals["read_bytes"] += read

    def keep(self, cursor: Cursor) -> None:
        self._cursors[cursor.id] = cursor, None

    def drop(self, cursor: Cursor, lost: int) -> None:
        self._cursors[cursor.id] = cursor, time.time()
        self._dropped[cursor.inode] = cursor
        self.totals["lost_bytes"] += lost

    def recall(self, path: str, inode: int) -> list[Cursor]:
        stored = {
            c.id: c for at, body in self._ledger.cursors(path, inode) if (c := replace(_decode_cursor(body), path=at))
        }
        newer = [self._cursors[id][0] for id in stored if id in self._cursors]
        if inode in self._dropped:
            newer.append(self._dropped[inode])
        return list((stored | {cursor.id: cursor for cursor in newer}).values())

    def fire_stalls(self, is_behind: Callable[[Trial], bool], now: float) -> bool:
        """Returns whether there is something to commit."""
        for draft in list(self._wound):
            trial, number = draft.attempt.trial, draft.attempt.number
            if not draft.has_clocks:
                self._wound.discard(draft)
            elif self.paused_since is None and not is_behind(trial):
                if (trial, number + 1) in self.drafts:
                    draft.stalls.clocks.clear()
                    self._clocks.add(draft)
                for finding in draft.stalls.due(now):
                    self.add(draft, finding)
                    self._clocks.add(draft)
        return bool(self._reports)

    def evict(self, before: float) -> None:
        """Lets go of the attempts that have been idle since `before`."""
        busy = self._attempts | self._reports | self._clocks | self._wound
        self.drafts = {
            key: draft
            for key, draft in self.drafts.items()
            if max(draft.active, draft.touched) >= before or draft in busy
        }

    async def commit_or_wait(self) -> None:
        while True:
            try:
                self.commit()
            except LedgerError:
                if not self._patient:
                    raise
                await asyncio.sleep(RETRY_SECONDS)
            else:
                return

    def commit(self, also: Callable[[], None] | None = None) -> None:
        """Makes everything so far durable, with whatever `also` writes. If that fails, it is all still pending."""
        if not (
            also or self._memory or self._cursors or self._touched or self._attempts or self._reports or self._clocks
        ):
            return
        now = time.time()
        try:
            with self._ledger.database.transaction():
                commit = self._write(now)
                if also:
                    also()
        except LedgerError as error:
            if self.paused_since is None and self._patient:
                self.paused_since = now
                log.error("%s; reading is paused until it can be written", error)
            raise
        if self.paused_since is not None:
            self.paused_since = None
            log.info("the ledger can be written again; reading goes on")
        self.matches.update(self._matches)
        for pending in (self._cursors, self._touched, self._attempts, self._reports, self._clocks, self._matches):
            pending.clear()
        self._dropped.clear()
        self._memory.clear()
        self._read_at = None
        for listener in self.listeners:
            listener(commit)

    def _write(self, now: float) -> Commit:
        ledger = self._ledger
        attempts = [draft.attempt for draft in self._attempts]
        reports = [draft.report(self._reader, now) for draft in self._reports]
        ledger.touch(self._touched.union(draft.attempt.trial for draft in self._attempts | self._reports), now)
        ledger.put_attempts(attempts)
        for report in reports:
            ledger.put_report(report)
        # A path need not be valid text, so it is stored beside its cursor, as bytes.
        ledger.put_cursors(
            (c.id, c.path, c.inode, gone, msgpack.encode(replace(c, path=""))) for c, gone in self._cursors.values()
        )
        for name, value in self._memory.items():
            ledger.remember(name, value)
        for draft in self._clocks:
            trial, number = draft.attempt.trial, draft.attempt.number
            if draft.has_clocks:
                ledger.remember(f"stalls/{number}/{trial.key}", _Clocks(trial, number, draft.stalls.clocks))
            else:
                ledger.forget(f"stalls/{number}/{trial.key}")
        commit = Commit(attempts, reports, {}, [], self._read_at or now)
        # A first attempt that has only begun can decide nothing.
        for trial in {r.trial for r in reports} | {a.trial for a in attempts if a.number or a.outcome != "running"}:
            commit.verdicts[trial], new = self._judge.judge(trial, now)
            commit.decisions += new
        return commit

    def _tell_of_trouble(self, visit: Progress) -> None:
        self.totals.update(
            lost_bytes=visit.lost, truncations=visit.truncated, long_lines=visit.long_lines, timeouts=visit.timeouts
        )
        if visit.lost:
            log.warning("%d bytes of %s were gone before they could be read", visit.lost, visit.file.path)
        if visit.timeouts and self.totals["timeouts"].bit_count() == 1:
            log.warning("a pattern with look-around or a back-reference ran out of time in %s", visit.file.path)
