"""One reader at work on one state folder, and the questions that it answers."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from logwatch.config.load import this_host
from logwatch.config.schema import Config, SourceConfig, WebhookConfig
from logwatch.engine.catalog import Catalog
from logwatch.engine.judge import Judge
from logwatch.engine.mounts import Mounts
from logwatch.engine.recorder import Recorder
from logwatch.engine.sources import pattern_source
from logwatch.errors import LogwatchError
from logwatch.ledger.database import LedgerError
from logwatch.ledger.explanation import Explanation, explain
from logwatch.ledger.history import History, UnknownTrial, resolve
from logwatch.ledger.local import LocalLedger
from logwatch.ledger.outbox import Outbox
from logwatch.ledger.store import Store
from logwatch.model.trial import Attempt, Trial, outcome_of
from logwatch.model.verdict import Verdict
from logwatch.pipeline.terms import gang_in
from logwatch.policy.layers import Layer, listed_nodes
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
        self.shared_ledger: str | None = None
        """Its fleet's, without the password."""
        if (reader := ledger.recall("reader", str)) is None:
            ledger.remember("reader", reader := f"{self.node}/{os.urandom(4).hex()}")
        self.reader = reader
        self.recorder = Recorder(ledger, self.judge, reader, lambda log: self.catalog.last_settings(log.layering), live)
        self.tailer = Tailer(self.catalog.policies, self.recorder, tasks, live, self.catalog.objective)
        self.sources = [pattern_source(source, config) for source in config.sources]
        for source in self.sources:
            self.tailer.add(source)
        self.catalog_worker = Worker()
        self.mounts = Mounts(config, self.catalog, self.tailer, self.catalog_worker)
        self.before_barrier: list[Callable[[], None]] = []
        """Sources that are not files take in what is waiting."""

    @property
    def stalled_for(self) -> float:
        paused = self.recorder.paused_since
        return max(self.tailer.stalled_for, 0 if paused is None else time.time() - paused)

    async def close(self) -> None:
        await self.tailer.close()
        self.catalog_worker.close()

    def remember_setup(self) -> None:
        self.recorder.remember("ledger", self.shared_ledger or "")
        self.recorder.remember("setup", Setup.of(self.config, self.catalog.layers))
        with suppress(LedgerError):
            self.ledger.put_nodes(listed_nodes(self.catalog.layers, self.config.nodes))
            self.recorder.commit(self._name_targets)

    def _name_targets(self) -> None:
        self.ledger.forget_targets(math.inf)
        self.ledger.put_targets((webhook.target for webhook in self.config.webhooks), time.time())

    async def consult(self, work: Callable[[Store], T]) -> T:
        """Runs `work` on the ledger that holds all readers' reports."""
        return work(self.ledger)

    async def find_trial(self, name: str, owner: str | None = None) -> Trial:
        """With an `owner`, other owners' trials do not exist."""
        async with _bounded(name), self.recorder.unless_paused():
            await self.mounts.follow()
            await self.tailer.find()
        known = [*self.ledger.named(name), *self.tailer.trials]
        return resolve(name, (trial for trial in known if owner in (None, trial.owner)))

    async def read_to_end(self, trial: Trial, failed: int | None = None) -> list[str]:
        """The barrier: commits all that the known logs of the trial and its gang held. Returns what could not be read.

        `failed` is the number of an attempt that is known to have failed.
        """
        for take_in in self.before_barrier:
            take_in()
        errors = await self._read_trials([trial], failed)
        if (attempts := self.ledger.attempts(trial)) and attempts[-1].gang_id:
            errors += await self._read_trials(await self._peers(attempts[-1]))
        if attempts and _may_be_saved(attempts[-1]):
            await self._read_trials(self.ledger.experiment(attempts[-1]))
        return errors

    async def read_experiments(self, owner: str | None = None) -> set[Trial]:
        """The barrier for every trial that belongs to an experiment, or for one owner's. Returns them."""
        async with _bounded("the experiments"):
            await self.mounts.follow()
            await self.tailer.find()
            files = [file for file in self.tailer.files.values() if owner in (None, file.log.trial.owner)]
            layerings = {file.log.layering for file in files}
            current = await self.catalog_worker.run_alone(partial(self.catalog.current, layerings))
            files = [file for file in files if file.log.experiment or current[file.log.layering].sweeps]
            for file in files:
                if file not in self.tailer.errors:
                    self.recorder.note(file.log)
            await self._read_trials(trials := {file.log.trial for file in files})
        return trials

    async def _peers(self, attempt: Attempt) -> set[Trial]:
        """Among them are those that the ledger has yet to hear of."""
        peers = set(self.ledger.gang(attempt))
        if attempt.scheduler is None:
            logs = [file.log for file in self.tailer.files.values() if file.log.trial.owner == attempt.trial.owner]
            current = await self.catalog_worker.run_alone(partial(self.catalog.current, {log.layering for log in logs}))
            peers |= {
                log.trial for log in logs if (gang := gang_in(current[log.layering])) and gang.id == attempt.gang_id
            }
        return peers - {attempt.trial}

    async def _read_trials(self, trials: Iterable[Trial], failed: int | None = None) -> list[str]:
        files = [file for trial in trials for file in self.tailer.files_of(trial)]
        if layerings := {file.log.layering for file in files if file.log.layering.config}:
            await self.catalog_worker.run_alone(partial(self.catalog.current, layerings))
        errors = await self.tailer.read_to_end([file for file in files if file.log.attempt != failed])
        errors += await self.tailer.read_to_end([file for file in files if file.log.attempt == failed], failed=True)
        for file in files:
            # Its layer may have changed since it was last written.
            if file.log.layering.config and file not in self.tailer.errors:
                self.recorder.note(file.log)
        self.recorder.commit()
        return [f"cannot read {visit.file.path}: {visit.error}" for visit in errors]

    async def catch_up(self, trial: Trial, failed: bool = False) -> list[str]:
        """`read_to_end` within a bound. `failed` speaks of the latest attempt."""
        async with _bounded(trial.id), self.recorder.unless_paused():
            return await self.read_to_end(trial, self._latest(trial) if failed else None)

    def record_end(self, attempt: Attempt, complete: bool) -> None:
        self.recorder.put_attempt(replace(attempt, ended=attempt.ended or time.time()), complete)
        self.recorder.commit()

    async def end_attempt(self, attempt: Attempt, complete: bool = True) -> Verdict:
        """Records how an attempt ended, after `read_to_end`, and returns the final verdict."""
        self.record_end(attempt, complete)
        return self.history(attempt.trial).verdict()

    def history(self, trial: Trial) -> History:
        """In a fleet, only what this daemon knows."""
        return History.of(trial, self.ledger)

    def exited(self, trial: Trial, exit_code: int) -> Attempt:
        attempt = self.recorder.draft(trial, self._latest(trial)).attempt
        return replace(attempt, outcome=outcome_of(exit_code), exit_code=exit_code)

    def _latest(self, trial: Trial) -> int:
        numbers = [file.log.attempt for file in self.tailer.files_of(trial)]
        return max([*numbers, self.history(trial).attempts[-1].number])

    async def verdict(self, trial: Trial, exit_code: int | None = None) -> Verdict:
        errors = await self.catch_up(trial, failed=bool(exit_code))
        if exit_code is not None:
            self.record_end(self.exited(trial, exit_code), complete=not errors)
        verdict = self.history(trial).verdict()
        return replace(verdict, guards=(*verdict.guards, *errors))

    async def explain(self, trial: Trial) -> Explanation:
        return explain(trial, self.ledger)

    async def release(self, trial: Trial, by: str) -> Verdict:
        await self.catch_up(trial)
        now = time.time()

        def write() -> None:
            self.ledger.touch([trial], now)
            self.judge.release(trial, by, now)
            self.judge.judge(trial, now)

        self.recorder.commit(write)
        return self.history(trial).verdict()


def _may_be_saved(attempt: Attempt) -> bool:
    """Whether a goal in another trial's unread log could keep its experiment from failing."""
    objective = attempt.objective
    return attempt.failure_limited and attempt.scheduler is None and bool(objective and objective.goal is not None)


@asynccontextmanager
async def _bounded(name: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(BARRIER_SECONDS):
            yield
    except TimeoutError:
        raise LogwatchError(f"the logs of {name} could not be read to their end in {BARRIER_SECONDS} s") from None


@asynccontextmanager
async def open_engine(
    config: Config, layers: tuple[Layer, ...] | None, live: bool, kind: type[Engine] = Engine
) -> AsyncIterator[Engine]:
    """The caller holds the state folder's `reader` lock. Without `layers`, it takes up the last daemon's setup."""
    ledger = LocalLedger(config.state)
    if layers is None:
        if (setup := ledger.recall("setup", Setup)) is None:
            raise UnknownTrial(f"no daemon has run with the state folder {config.state}")
        config, layers = setup.over(config), setup.layers
    with closing(ledger.database):
        try:
            async with asyncio.TaskGroup() as tasks:
                engine = kind(config, layers, ledger, tasks, live)
                try:
                    yield engine
                finally:
                    await engine.close()
        except ExceptionGroup as group:
            error: Exception = group
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise error from None
        # Whatever cannot be written now is read again at the next start.
        with suppress(LedgerError):
            engine.recorder.commit()
