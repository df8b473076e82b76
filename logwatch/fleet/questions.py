"""Questions about a trial, put to the whole fleet by a daemon or by a command on any host."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from logwatch.config.schema import FleetConfig
from logwatch.engine.judge import Judge
from logwatch.fleet.link import Link
from logwatch.fleet.requests import Request, Requests
from logwatch.ledger.history import History, UnknownTrial, resolve
from logwatch.ledger.shared import SharedLedger
from logwatch.model.decision import Decision
from logwatch.model.trial import Trial, outcome_of
from logwatch.model.verdict import Verdict
from logwatch.text import listed

DATABASE_SECONDS = 5
"""What a question allows the database, beyond the wait for other daemons."""


class Questions:
    def __init__(
        self,
        link: Link,
        config: FleetConfig,
        reader: str | None = None,
        decided: Callable[[list[Decision]], None] | None = None,
    ) -> None:
        """A command has no `reader`, and hands the decisions that it records to a daemon."""
        self._link, self._config, self._reader, self._decided = link, config, reader, decided

    async def find_trial(self, name: str, owner: str | None = None) -> Trial:
        def look(ledger: SharedLedger) -> Trial:
            return resolve(name, (trial for trial in ledger.named(name) if owner in (None, trial.owner)))

        with suppress(UnknownTrial):
            return await self._link.call(look)
        await self.barrier(Request(name), self._config.wait)
        return await self._link.call(look)

    async def barrier(self, request: Request, seconds: float) -> list[str]:
        """Waits until the other daemons have read the trial's logs to their end. Returns what is missing."""
        began = time.monotonic()
        asked = await self._link.call(lambda ledger: Requests(ledger).ask(request, self._reader))
        answers: dict[str, list[str]] = {}
        while silent := (asked.holders | asked.others) - answers.keys():
            allowed = seconds if silent & asked.holders else seconds / 2
            if (left := began + allowed - time.monotonic()) <= 0:
                break
            await asyncio.sleep(min(left, 0.05))
            answers |= await self._link.call(lambda ledger: Requests(ledger).take_answers(asked.id))
        missing = [error for _, errors in sorted(answers.items()) for error in errors]
        if nodes := sorted(reader.rpartition("/")[0] for reader in silent & asked.holders):
            missing.append(f"after {seconds:g} s, the daemon on {listed(nodes)} has not read its logs to the end")
        return missing

    async def verdict(self, trial: Trial, exit_code: int | None) -> Verdict:
        missing = await self.barrier(Request(trial.id, trial, bool(exit_code)), self._config.wait)
        if exit_code is None:
            return await self.current(trial, missing)

        def end(ledger: SharedLedger, now: float) -> None:
            latest = History.of(trial, ledger).attempts[-1]
            ended = replace(latest, outcome=outcome_of(exit_code), exit_code=exit_code, ended=now)
            ledger.merge_attempts(trial, [ended])

        verdict = await self._change(trial, end)
        return replace(verdict, guards=(*verdict.guards, *missing))

    async def current(self, trial: Trial, missing: list[str]) -> Verdict:
        verdict = await self._link.call(lambda ledger: History.of(trial, ledger).verdict())
        return replace(verdict, guards=(*verdict.guards, *missing))

    async def release(self, trial: Trial, by: str) -> Verdict:
        missing = await self.barrier(Request(trial.id, trial), self._config.wait)
        verdict = await self._change(trial, lambda ledger, now: Judge(ledger).release(trial, by, now))
        return replace(verdict, guards=(*verdict.guards, *missing))

    async def _change(self, trial: Trial, change: Callable[[SharedLedger, float], None]) -> Verdict:
        """Its holders are told, so that they know of the change if the database is down when they are next asked."""

        def work(ledger: SharedLedger) -> tuple[Verdict, list[Decision]]:
            with ledger.database.transaction():
                ledger.lock([trial], ledger.attempts(trial))
                ledger.touch([trial], now := ledger.database.now())
                change(ledger, now)
                verdict, decisions = Judge(ledger).judge(trial, now)
                Requests(ledger).ask(Request(trial.id, trial), self._reader, roll_call=False)
                if decisions and self._decided is None:
                    Requests(ledger).tell_one(Request(trial.id, trial, decisions=decisions))
            return verdict, decisions

        verdict, decisions = await self._link.call(work)
        if self._decided:
            self._decided(decisions)
        return verdict
