"""One reader at work on one state folder, and the questions that it answers."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from logwatch.config.load import this_host
from logwatch.config.schema import Config, SourceConfig, WebhookConfig
from logwatch.engine.catalog import Catalog
from logwatch.engine.judge import Judge
from logwatch.engine.recorder import Recorder
from logwatch.engine.sources import pattern_source
from logwatch.errors import LogwatchError
from logwatch.ledger.database import LedgerError
from logwatch.ledger.history import History, UnknownTrial, resolve
from logwatch.ledger.local import LocalLedger
from logwatch.ledger.outbox import Outbox
from logwatch.ledger.store import Store
from logwatch.model.trial import Attempt, Trial, outcome_of
from logwatch.model.verdict import Verdict
from logwatch.policy.layers import Layer
from logwatch.tailer.lane import Worker
from logwatch.tailer.tailer import Tailer

BARRIER_SECONDS = 60

T = TypeVar("T")


class Setup(Struct, frozen=True):
    """What the ledger remembers of the last daemon, so that a command needs only the state folder."""

    sources: tuple[SourceConfig, ...]
    node: str | None
    policies: tuple[str, ...]
    pools: dict[str, tuple[str, ...]]
    no_builtin: bool
    webhooks: tuple[WebhookConfig, ...]
    layers: tuple[Layer, ...]

    @classmethod
    def of(cls, config: Config, layers: tuple[Layer, ...]) -> "Setup":
        return cls(*(getattr(config, key) for key in cls.__struct_fields__[:-1]), layers)  # type: ignore[call-arg]

    def over(self, config: Config) -> Config:
        return replace(config, **{key: getattr(self, key) for key in self.__struct_fields__[:-1]})


class Engine:
    def __init__(
        self, config: Config, layers: tuple[Layer, ...], ledger: LocalLedger, tasks: asyncio.TaskGroup, live: bool
    ) -> None:
        self.config, self.ledger, self.outbox = config, ledger, Outbox(ledger.database)
        self.node = config.node or this_host()
        self.catalog = Catalog(config, layers)
        self.judge = Judge(ledger)
        if (reader := ledger.recall("reader", str)) is None:
            ledger.remember("reader", reader := f"{self.node}/{os.urandom(4).hex()}")
        self.reader = reader
        self.recorder = Recorder(ledger, self.judge, reader, lambda log: self.catalog.limits(log.layering), live)
        self.tailer = Tailer(self.catalog.policies, self.recorder, tasks, live)
        self.sources = [pattern_source(source, config) for source in config.sources]
        for source in self.sources:
            self.tailer.add(source)
        self.catalog_worker = Worker()
        self.before_barrier: list[Callable[[], None]] = []
        """Sources that are not files take in what is waiting."""

    @property
    def stalled_for(self) -> float:
        paused = self.recorder.paused_since
        return max(self.tailer.stalled_for, 0 if paused is None else time.time() - paused)

    def remember_setup(self) -> None:
        self.recorder.remember("setup", Setup.of(self.config, self.catalog.layers))
        with suppress(LedgerError):
            self.recorder.commit(self._name_targets)

    def _name_targets(self) -> None:
        self.ledger.forget_targets(math.inf)
        self.ledger.put_targets((webhook.target for webhook in self.config.webhooks), time.time())

    async def consult(self, work: Callable[[Store], T]) -> T:
        """Runs `work` on the ledger that holds all readers' reports."""
        return work(self.ledger)

    async def find_trial(self, name: str, owner: str | None = None) -> Trial:
        """With an `owner`, other owners' trials do not exist."""
        async with _bounded(name):
            await self.tailer.find()
        known = [*self.ledger.named(name), *self.tailer.trials]
        return resolve(name, (trial for trial in known if owner in (None, trial.owner)))

    async def read_to_end(self, trial: Trial, failed: int | None = None) -> list[str]:
        """The barrier: commits all that the trial's known logs held at the call. Returns what could not be read.

        `failed` is the number of an attempt that is known to have failed.
        """
        for take_in in self.before_barrier:
            take_in()
        files = self.tailer.files_of(trial)
        if layerings := {file.log.layering for file in files if file.log.layering.config}:
            await self.catalog_worker.run_alone(partial(self.catalog.refresh, layerings))
        errors = await self.tailer.read_to_end([file for file in files if file.log.attempt != failed])
        errors += await self.tailer.read_to_end([file for file in files if file.log.attempt == failed], failed=True)
        self.recorder.commit()
        return [f"cannot read {visit.file.path}: {visit.error}" for visit in errors]

    async def end_attempt(self, attempt: Attempt, complete: bool = True) -> Verdict:
        """Records how an attempt ended, after `read_to_end`, and returns the final verdict."""
        self.recorder.put_attempt(replace(attempt, ended=attempt.ended or time.time()), complete)
        self.recorder.commit()
        return self.history(attempt.trial).verdict()

    def history(self, trial: Trial) -> History:
        return History.of(trial, self.ledger)

    async def verdict(self, trial: Trial, exit_code: int | None = None) -> Verdict:
        numbers = [file.log.attempt for file in self.tailer.files_of(trial)]
        latest = max([*numbers, self.history(trial).attempts[-1].number])
        async with _bounded(trial.id):
            errors = await self.read_to_end(trial, latest if exit_code else None)
        if exit_code is None:
            verdict = self.history(trial).verdict()
        else:
            attempt = self.recorder.draft(trial, latest).attempt
            ended = replace(attempt, outcome=outcome_of(exit_code), exit_code=exit_code)
            verdict = await self.end_attempt(ended, complete=not errors)
        return replace(verdict, guards=(*verdict.guards, *errors))

    async def release(self, trial: Trial, by: str) -> Verdict:
        async with _bounded(trial.id):
            await self.read_to_end(trial)
        now = time.time()

        def write() -> None:
            self.ledger.touch([trial], now)
            self.ledger.put_release(trial, self.history(trial).release(by, now))
            self.judge.judge(trial, now)

        self.recorder.commit(write)
        return self.history(trial).verdict()


@asynccontextmanager
async def _bounded(name: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(BARRIER_SECONDS):
            yield
    except TimeoutError:
        raise LogwatchError(f"the logs of {name} could not be read to their end in {BARRIER_SECONDS} s") from None


@asynccontextmanager
async def open_engine(config: Config, layers: tuple[Layer, ...] | None, live: bool) -> AsyncIterator[Engine]:
    """The caller holds the state folder's `reader` lock. Without `layers`, it takes up the last daemon's setup."""
    ledger = LocalLedger(config.state)
    if layers is None:
        if (setup := ledger.recall("setup", Setup)) is None:
            raise UnknownTrial(f"no daemon has run with the state folder {config.state}")
        config, layers = setup.over(config), setup.layers
    with closing(ledger.database):
        try:
            async with asyncio.TaskGroup() as tasks:
                engine = Engine(config, layers, ledger, tasks, live)
                try:
                    yield engine
                finally:
                    await engine.tailer.close()
                    engine.catalog_worker.close()
        except ExceptionGroup as group:
            error: Exception = group
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise error from None
        # Whatever cannot be written now is read again at the next start.
        with suppress(LedgerError):
            engine.recorder.commit()
