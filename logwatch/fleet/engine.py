"""An engine whose verdicts come from the whole fleet. Reading and its own ledger go on whatever the database does."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from logwatch.engine.batch import Commit
from logwatch.engine.engine import Engine
from logwatch.engine.kernel import kernel_trial
from logwatch.fleet.link import Link
from logwatch.fleet.publisher import Publisher
from logwatch.fleet.questions import DATABASE_SECONDS, Questions
from logwatch.fleet.requests import Request
from logwatch.ledger.database import LedgerError
from logwatch.ledger.explanation import Explanation, explain
from logwatch.ledger.history import UnknownTrial
from logwatch.ledger.postgres import without_password
from logwatch.ledger.shared import merged
from logwatch.ledger.store import Store
from logwatch.model.decision import Decision
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict

log = logging.getLogger(__name__)

T = TypeVar("T")

HOOK_WAIT_SECONDS = 0.9
"""How long `end_attempt` waits for other daemons. A scheduler's hook has 2 s in all."""
HOOK_SECONDS = 1.2


class FleetEngine(Engine):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        assert self.config.ledger
        self.link, self.shared_ledger = Link(self.config.ledger), without_password(self.config.ledger)
        self.judge.records = False
        self.publisher = Publisher(self.ledger, self.link, self.reader, self.decided)
        self._fleet = Questions(self.link, self.config.fleet, self.reader, self.decided)
        self.read_at: float | None = None
        """When the oldest line was read that has not been published."""
        self.outage: LedgerError | None = None
        """Why the shared ledger could not be reached, the last time that the daemon tried."""
        if not self.ledger.shared_ledger():
            self.recorder.remember("fleet", "")

    async def close(self) -> None:
        """Whatever the database does not take now is published at the next start."""
        await super().close()
        with suppress(LedgerError), closing(self.link):
            self.recorder.commit()
            async with self.link.within(2):
                while await self.publisher.send_some():
                    pass

    def decided(self, decisions: Sequence[Decision]) -> None:
        """Tells of decisions that are new to the whole fleet."""
        for listener in self.recorder.listeners if decisions else ():
            listener(Commit([], [], {}, list(decisions), self.read_at or time.time()))

    async def consult(self, work: Callable[[Store], T]) -> T:
        return await self.link.call(work)

    async def find_trial(self, name: str, owner: str | None = None) -> Trial:
        local = None
        with suppress(UnknownTrial):
            local = await super().find_trial(name, owner)
            if not self.ledger.attempts(local):
                await self.catch_up(local)
        try:
            async with self._asking(*([local] if local else [])):
                return await self._fleet.find_trial(name, owner)
        except (LedgerError, UnknownTrial):
            if local is None:
                raise
            return local

    async def read_experiments(self, owner: str | None = None) -> set[Trial]:
        async with self._asking(*(trials := await super().read_experiments(owner))):
            return trials

    async def verdict(self, trial: Trial, exit_code: int | None = None) -> Verdict:
        errors = await self.catch_up(trial, failed=bool(exit_code))
        try:
            async with self._asking(trial):
                verdict = await self._fleet.verdict(trial, exit_code)
                await self.copy(trial)
        except LedgerError as error:
            if not self.ledger.attempts(trial):
                raise
            if exit_code is not None:
                self.record_end(self.exited(trial, exit_code), complete=not errors)
            verdict = self._alone(trial, error)
        return replace(verdict, guards=(*verdict.guards, *errors))

    async def end_attempt(self, attempt: Attempt, complete: bool = True) -> Verdict:
        trial, began = attempt.trial, time.monotonic()
        amended = self.recorder.draft(trial, attempt.number).attempt.outcome != "running"
        self.record_end(attempt, complete)
        if self.outage:
            return self._alone(trial, self.outage)
        try:
            async with self.link.within(HOOK_SECONDS):
                await self.publish(trial)
                missing = []
                if attempt.outcome != "succeeded" and not amended:
                    wait = round(max(0, began + HOOK_WAIT_SECONDS - time.monotonic()), 1)
                    missing = await self._fleet.barrier(Request(trial.id, trial, failed=True), wait)
                return await self._fleet.current(trial, missing)
        except LedgerError as error:
            return self._alone(trial, error)

    async def explain(self, trial: Trial) -> Explanation:
        try:
            async with self._asking(trial):
                return await self.link.call(lambda ledger: explain(trial, ledger))
        except LedgerError as error:
            explanation = explain(trial, self.ledger)
            return replace(explanation, guards=(*explanation.guards, self._note(trial, error)))

    async def release(self, trial: Trial, by: str) -> Verdict:
        await self.catch_up(trial)
        async with self._asking(trial):
            verdict = await self._fleet.release(trial, by)
            await self.copy(trial)
        return verdict

    async def publish(self, *trials: Trial) -> None:
        """With this node's kernel log, which may explain them."""
        await self.publisher.flush([*trials, kernel_trial(self.node)])

    async def copy(self, trial: Trial) -> None:
        """Keeps what the fleet knows of one of this reader's trials, for when the database cannot be reached."""
        if not (own := {attempt.number: attempt for attempt in self.ledger.attempts(trial)}):
            return
        attempts, reports, releases = await self.link.call(
            lambda shared: (shared.attempts(trial), shared.reports(trial), shared.releases(trial))
        )
        for attempt in attempts:
            if attempt.outcome != "running" and attempt.number in own:
                draft = self.recorder.draft(trial, attempt.number)
                if draft.attempt.outcome == "running" and draft.attempt.scheduler is None:
                    # Its times are by the database's clock, and must not be shifted again.
                    ended = replace(merged(draft.attempt, attempt), started=draft.attempt.started, ended=None)
                    self.recorder.put_attempt(ended, draft.complete)

        def write() -> None:
            for report in reports:
                if report.reader != self.reader and report.findings and report.attempt <= max(own):
                    self.ledger.put_report(report)
            known = self.ledger.releases(trial)
            for release in releases:
                if release not in known:
                    self.ledger.put_release(trial, release)

        self.recorder.commit(write)

    @asynccontextmanager
    async def _asking(self, *trials: Trial) -> AsyncIterator[None]:
        """Publishes the trials first, and bounds the time of the whole question."""
        try:
            async with self.link.within(1 if self.outage else DATABASE_SECONDS):
                await self.publish(*trials)
                await self.link.call(lambda ledger: ledger.database.now())
            async with self.link.within(self.config.fleet.wait + DATABASE_SECONDS):
                yield
        except LedgerError as error:
            self.outage = error
            raise

    def _note(self, trial: Trial, error: LedgerError) -> str:
        note = f"{error}; this verdict rests on what {self.node} knows alone"
        log.warning("%s: %s", trial.id, note)
        return note

    def _alone(self, trial: Trial, error: LedgerError) -> Verdict:
        history = self.history(trial)
        verdict, note = history.verdict(), self._note(trial, error)
        first_of_many = len(history.attempts) == 1 and len(history.attempts[0].nodes) > 1
        if first_of_many and not history.attempts[0].stop and (cause := verdict.cancellation) and cause.when == "fatal":
            reason = f"{cause.policy} would forbid a retry, but a fault on another node may explain it"
            verdict = replace(verdict, retry=True, cancellation=None, reason=reason)
        return replace(verdict, guards=(*verdict.guards, note))
