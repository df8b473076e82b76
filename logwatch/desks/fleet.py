"""Answers from a fleet's shared ledger, on a host that need have no daemon."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from typing import TypeVar

from logwatch.config.load import this_host
from logwatch.config.schema import Config
from logwatch.fleet.link import Link
from logwatch.fleet.questions import Questions
from logwatch.ledger.experiments import experiment_at, experiment_keys
from logwatch.ledger.explanation import Explanation, explain
from logwatch.ledger.history import Listing
from logwatch.ledger.postgres import Postgres
from logwatch.ledger.shared import SharedLedger
from logwatch.model.experiment import Experiment
from logwatch.model.trial import Trial
from logwatch.model.verdict import Verdict

T = TypeVar("T")


class FleetDesk:
    def __init__(self, config: Config) -> None:
        assert config.ledger
        self._config, self._url = config, config.ledger

    def status(self) -> Iterator[Verdict]:
        with closing(Postgres(self._url)) as database:
            ledger, after = SharedLedger(database), ""
            listing = Listing()
            while trials := ledger.trials_with_findings(after):
                yield from (listing.verdict(trial, ledger) for trial in trials)
                after = trials[-1].key

    def experiments(self) -> list[Experiment]:
        with closing(Postgres(self._url)) as database:
            ledger = SharedLedger(database)
            return [experiment_at(key, ledger) for key in experiment_keys(ledger, "", sys.maxsize)]

    def explain(self, name: str) -> Explanation:
        return self._ask(name, lambda link, _, trial: link.call(lambda ledger: explain(trial, ledger)))

    def verdict(self, name: str, exit_code: int | None) -> Verdict:
        return self._ask(name, lambda _, fleet, trial: fleet.verdict(trial, exit_code))

    def release(self, name: str) -> Verdict:
        by = f"uid {os.getuid()} on {this_host()}"
        return self._ask(name, lambda _, fleet, trial: fleet.release(trial, by))

    def _ask(self, name: str, question: Callable[[Link, Questions, Trial], Awaitable[T]]) -> T:
        async def answer(link: Link) -> T:
            fleet = Questions(link, self._config.fleet)
            return await question(link, fleet, await fleet.find_trial(name))

        with closing(Link(self._url)) as link:
            return asyncio.run(answer(link))
