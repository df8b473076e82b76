"""Answers from a daemon's state folder: through the daemon if it runs, and otherwise by reading in its place."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING

from logwatch.config.schema import Config
from logwatch.desks.client import TIMEOUT_SECONDS, Client, NoDaemon
from logwatch.desks.desk import Desk
from logwatch.errors import LogwatchError
from logwatch.ledger.explanation import Explanation, explain
from logwatch.ledger.history import Listing, resolve
from logwatch.ledger.local import LocalLedger, ledger_path, try_lock
from logwatch.model.trial import Trial
from logwatch.model.verdict import Verdict

if TYPE_CHECKING:
    from logwatch.engine.engine import Engine

Question = Callable[["Engine", Trial], Awaitable[Verdict]]


def fleet_desk(config: Config) -> Desk:
    from logwatch.desks.fleet import FleetDesk

    return FleetDesk(config)


class FolderDesk:
    def __init__(self, config: Config) -> None:
        self._config, self._client = config, Client(config.state)

    def status(self) -> Iterator[Verdict]:
        if not self._may_open() or self._config.ledger:
            try:
                yield from self._client.status()
            except NoDaemon:
                if not self._config.ledger:
                    raise
                yield from fleet_desk(self._config).status()
            return
        ledger, after = LocalLedger(self._config.state), ""
        listing = Listing()
        while trials := ledger.trials_with_findings(after):
            yield from (listing.verdict(trial, ledger) for trial in trials)
            after = trials[-1].key

    def explain(self, name: str) -> Explanation:
        try:
            return self._client.explain(name)
        except NoDaemon:
            if not self._may_open():
                raise
        if self._config.ledger:
            return fleet_desk(self._config).explain(name)
        ledger = LocalLedger(self._config.state)
        return explain(resolve(name, ledger.named(name)), ledger)

    def verdict(self, name: str, exit_code: int | None) -> Verdict:
        return self._ask(
            name, lambda: self._client.verdict(name, exit_code), lambda engine, trial: engine.verdict(trial, exit_code)
        )

    def release(self, name: str) -> Verdict:
        by = f"uid {os.getuid()}"
        return self._ask(name, lambda: self._client.release(name), lambda engine, trial: engine.release(trial, by))

    def _may_open(self) -> bool:
        return os.access(ledger_path(self._config.state), os.R_OK | os.W_OK)

    def _ask(self, name: str, of_daemon: Callable[[], Verdict], of_engine: Question) -> Verdict:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            try:
                return of_daemon()
            except NoDaemon:
                if not self._may_open():
                    raise
            if (lock := try_lock(self._config.state, "reader")) is not None:
                try:
                    return self._read_in_its_place(name, of_engine)
                finally:
                    os.close(lock)
            # A daemon is starting or stopping, or another command is reading.
            time.sleep(0.02)
        raise LogwatchError(f"the state folder {self._config.state} is busy, and no daemon answers")

    def _read_in_its_place(self, name: str, question: Question) -> Verdict:
        import asyncio

        from logwatch.engine.engine import open_engine
        from logwatch.fleet.choice import engine_for

        async def answer() -> Verdict:
            async with open_engine(self._config, None, live=False, kind=engine_for(self._config)) as engine:
                return await question(engine, await engine.find_trial(name))

        return asyncio.run(answer())
