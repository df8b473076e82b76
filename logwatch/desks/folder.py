"""Answers from a daemon's state folder: through the daemon if it runs, and otherwise by reading in its place."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from logwatch.config.schema import Config
from logwatch.desks.client import TIMEOUT_SECONDS, Client, NoDaemon
from logwatch.desks.desk import Desk
from logwatch.errors import LogwatchError
from logwatch.ledger.explanation import Explanation, explain
from logwatch.ledger.history import Listing, resolve
from logwatch.ledger.local import LocalLedger, ledger_path, try_lock
from logwatch.model.experiment import Experiment
from logwatch.model.verdict import Verdict

if TYPE_CHECKING:
    from logwatch.engine.engine import Engine

T = TypeVar("T")
Question = Callable[["Engine"], Awaitable[T]]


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
        async def of_engine(engine: "Engine") -> Verdict:
            return await engine.verdict(await engine.find_trial(name), exit_code)

        return self._ask(lambda: self._client.verdict(name, exit_code), of_engine)

    def release(self, name: str) -> Verdict:
        async def of_engine(engine: "Engine") -> Verdict:
            return await engine.release(await engine.find_trial(name), f"uid {os.getuid()}")

        return self._ask(lambda: self._client.release(name), of_engine)

    def experiments(self) -> list[Experiment]:
        async def of_engine(engine: "Engine") -> list[Experiment]:
            from logwatch.engine.experiments import all_experiments

            await engine.read_experiments()
            return [experiment async for experiment in all_experiments(engine)]

        return self._ask(self._client.experiments, of_engine)

    def _may_open(self) -> bool:
        return os.access(ledger_path(self._config.state), os.R_OK | os.W_OK)

    def _ask(self, of_daemon: Callable[[], T], of_engine: Question[T]) -> T:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            try:
                return of_daemon()
            except NoDaemon:
                if not self._may_open():
                    raise
            if (lock := try_lock(self._config.state, "reader")) is not None:
                try:
                    return self._read_in_its_place(of_engine)
                finally:
                    os.close(lock)
            # A daemon is starting or stopping, or another command is reading.
            time.sleep(0.02)
        raise LogwatchError(f"the state folder {self._config.state} is busy, and no daemon answers")

    def _read_in_its_place(self, question: Question[T]) -> T:
        import asyncio

        from logwatch.engine.engine import open_engine
        from logwatch.fleet.choice import engine_for

        async def answer() -> T:
            async with open_engine(self._config, None, live=False, kind=engine_for(self._config)) as engine:
                return await question(engine)

        return asyncio.run(answer())
