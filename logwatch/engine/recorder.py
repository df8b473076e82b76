"""Writes what the tailer reads to the ledger.

A finding, the cursor past it and the decisions that it leads to commit in one transaction. Whatever can change no
verdict, such as a count that rises or a cursor that passed nothing, waits for a later one: after a crash those bytes
are read again, to the same result.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from logwatch.engine.batch import Batch, stored_clocks
from logwatch.engine.batch import Commit as Commit
from logwatch.engine.draft import Draft
from logwatch.engine.judge import Judge
from logwatch.ledger.database import LedgerError
from logwatch.ledger.local import LocalLedger
from logwatch.model.finding import Finding
from logwatch.model.trial import Attempt, Trial
from logwatch.policy.merge import Settings
from logwatch.tailer.cursor import Cursor, Log
from logwatch.tailer.file import Progress

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
DRAFT_SECONDS = 600
"""How long an attempt stays in memory, and counts as running if no scheduler knows better, after its last write."""
_TOUCH_SECONDS = 30
_BATCH_CURSORS = 500
_COMMIT_SHARE = 50
"""Commits that could have waited take at most one part in so many of the time."""
_NEWS_SHARE = 10
_BULKY_FINDINGS = 200


class Recorder:
    def __init__(
        self, ledger: LocalLedger, judge: Judge, reader: str, settings: Callable[[Log], Settings], patient: bool
    ) -> None:
        """A `patient` recorder waits out a ledger that cannot be written. Another raises."""
        self._ledger, self._judge, self._reader, self._patient = ledger, judge, reader, patient
        self._settings = settings
        self.drafts: dict[tuple[Trial, int], Draft] = {}
        self._batch = Batch()
        self._wound: set[Draft] = set()
        self._rested = self._breathed = 0.0
        self._bulky: set[Draft] = set()
        """Those whose reports were so large that even their news waits a little."""
        self.listeners: list[Callable[[Commit], None]] = []
        self.totals: Counter[str] = Counter()
        self.matches: Counter[tuple[str, str]] = Counter()
        """Committed matches, by policy and action."""
        self.paused_since: float | None = None
        self._impatient: set[asyncio.Timeout] = set()
        self._failure = ""
        for stored in stored_clocks(ledger):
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
                self._batch.attempts.add(draft)
        return draft

    def put_attempt(self, attempt: Attempt, complete: bool = False) -> None:
        """`complete` says that its logs have been read to their end. Like `add`, it takes effect at `commit`."""
        draft = self.draft(attempt.trial, attempt.number)
        draft.attempt = attempt
        self._batch.attempts.add(draft)
        if complete != draft.complete:
            draft.complete = complete
            self._batch.reports.add(draft)
        if attempt.outcome != "running":
            self._stop_clocks(draft)

    def note(self, where: Log) -> None:
        """Brings an attempt up to date with a log's path and layers."""
        draft = self.draft(where.trial, where.attempt, where.experiment)
        if draft.note(where, self._settings(where)):
            self._batch.attempts.add(draft)

    def add(self, draft: Draft, finding: Finding) -> None:
        draft.add(finding)
        self._batch.reports.add(draft)

    def remember(self, name: str, value: object) -> None:
        self._batch.memory[name] = value

    def count(self, policy: str, action: str | None, operator: bool, count: int) -> None:
        # Users choose the names in their layers, and could make any number of series.
        self._batch.matches[policy if operator else "(user)", action or "none"] += count

    async def record(self, visits: list[Progress]) -> None:
        now, urgent, read = time.time(), False, 0
        for visit in visits:
            if visit.lost or visit.truncated or visit.long_lines or visit.timeouts:
                self._tell_of_trouble(visit)
            read += visit.read
            urgent |= self._take(visit, now)
        if urgent or self.paused_since is not None or self.is_rested:
            await self.commit_or_wait()
        self.totals["read_bytes"] += read

    def keep(self, cursor: Cursor) -> None:
        self._batch.cursors[cursor.id] = cursor, None

    def drop(self, cursor: Cursor, lost: int) -> None:
        self._batch.cursors[cursor.id] = cursor, time.time()
        self._batch.dropped.setdefault(cursor.inode, set()).add(cursor.id)
        self._lose(lost, cursor.path)

    def recall(self, path: str, inode: int) -> list[Cursor]:
        return self._batch.recall(self._ledger, path, inode)

    def recall_paths(self, folder: str) -> list[tuple[str, int]]:
        return self._ledger.followed_paths(folder)

    def overdue(self, now: float) -> list[Draft]:
        """The attempts in which a `stalled_for` clock has run out."""
        self._wound = {draft for draft in self._wound if draft.has_clocks}
        return [draft for draft in self._wound if any(at <= now for at, _ in draft.stalls.clocks.values())]

    def fire_stalls(self, draft: Draft, now: float) -> None:
        """Call only once the attempt's logs have been read to where they ended at `now`."""
        if any(attempt.number > draft.attempt.number for attempt in self._ledger.attempts(draft.attempt.trial)):
            self._stop_clocks(draft)
        for finding in draft.stalls.due(now):
            self.add(draft, finding)
            self._batch.clocks.add(draft)

    def evict(self, before: float) -> None:
        """Lets go of the attempts that have been idle since `before`."""
        busy = self._batch.attempts | self._batch.reports | self._batch.clocks | self._wound
        self.drafts = {
            key: draft
            for key, draft in self.drafts.items()
            if max(draft.active, draft.touched) >= before or draft in busy
        }

    @property
    def is_rested(self) -> bool:
        """Whether it is time for a commit that is in no hurry."""
        return time.monotonic() >= self._rested or (len(self._batch.cursors) >= _BATCH_CURSORS and not self._bulky)

    async def commit_or_wait(self) -> None:
        while True:
            try:
                self.commit()
            except LedgerError as error:
                if not self._patient:
                    raise
                self._failure = str(error)
                while self._impatient:
                    self._impatient.pop().reschedule(0)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                return

    @asynccontextmanager
    async def unless_paused(self) -> AsyncIterator[None]:
        """Fails work that waits for reading, with the cause, once reading waits for the ledger."""
        try:
            async with asyncio.timeout(None) as limit:
                self._impatient.add(limit)
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            raise LedgerError(f"{self._failure}; reading is paused until it can be written") from None
        finally:
            self._impatient.discard(limit)

    def commit(self, also: Callable[[], None] | None = None) -> None:
        """Makes everything so far durable, with whatever `also` writes. If that fails, it is all still pending."""
        if not (also or self._batch):
            self.paused_since = None
            return
        now, began = time.time(), time.monotonic()
        try:
            with self._ledger.database.transaction():
                commit = self._batch.write(self._ledger, self._judge, self._reader, now)
                if also:
                    also()
        except LedgerError as error:
            if self.paused_since is None and self._patient and self._batch:
                self.paused_since = now
                log.error("%s; reading is paused until it can be written", error)
            raise
        if self.paused_since is not None:
            self.paused_since = None
            log.info("the ledger can be written again; reading goes on")
        self.matches.update(self._batch.matches)
        self._bulky = {self.drafts[r.trial, r.attempt] for r in commit.reports if len(r.findings) > _BULKY_FINDINGS}
        self._batch = Batch()
        for listener in self.listeners:
            listener(commit)
        ended = time.monotonic()
        self._rested, self._breathed = (
            ended + min((ended - began) * share, 2) for share in (_COMMIT_SHARE, _NEWS_SHARE)
        )

    def _take(self, visit: Progress, now: float) -> bool:
        """Returns whether it may change a verdict."""
        where, file, batch = visit.log, visit.file, self._batch
        draft = self.drafts.get((where.trial, where.attempt))
        if not (visit.read or visit.matches or visit.ending or visit.observation or (visit.first and not visit.error)):
            return False
        draft = draft or self.draft(where.trial, where.attempt, where.experiment)
        if visit.first or visit.matches or now - draft.touched > _TOUCH_SECONDS:
            draft.touched, draft.node = now, where.origin.node
            batch.touched.add(where.trial)
            if not visit.error:
                self.note(where)
        draft.active = max(draft.active, file.active if file.settled is None else min(now, file.settled[1] / 1e9))
        change = draft.take(visit, now)
        if change:
            batch.reports.add(draft)
            batch.read_at = batch.read_at or visit.at
        if change or visit.matches:
            self.keep(file.cursor())
        for match in visit.matches:
            self.count(match.policy.label, match.policy.action, match.policy.operator, match.count)
            if match.policy.stalled_for is not None and draft.has_clocks:
                self._wound.add(draft)
                batch.clocks.add(draft)
        if change == "news" and draft in self._bulky:
            self._rested = self._breathed
            return False
        return change == "news"

    def _stop_clocks(self, draft: Draft) -> None:
        if draft.has_clocks:
            draft.stalls.clocks.clear()
            self._batch.clocks.add(draft)

    def _tell_of_trouble(self, visit: Progress) -> None:
        self.totals.update(truncations=int(visit.truncated), long_lines=visit.long_lines, timeouts=visit.timeouts)
        self._lose(visit.lost, visit.file.path)
        if visit.timeouts and self.totals["timeouts"].bit_count() == 1:
            log.warning("a pattern with look-around or a back-reference ran out of time in %s", visit.file.path)

    def _lose(self, count: int, path: str) -> None:
        if count:
            self.totals["lost_bytes"] += count
            log.warning("%d bytes of %s were gone before they could be read", count, path)
