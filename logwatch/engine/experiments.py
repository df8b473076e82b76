"""An engine's answers about experiments."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from logwatch.engine.engine import Engine
from logwatch.ledger.experiments import experiment_at, experiment_keys
from logwatch.model.experiment import Experiment

PAGE = 1000


async def experiment_page(
    engine: Engine, after: str, limit: int, owner: str | None = None
) -> tuple[list[Experiment], str | None]:
    """With what to pass as `after` for the next page, if there may be one."""
    keys, experiments = await engine.consult(lambda store: experiment_keys(store, after, limit, owner)), []
    for key in keys:
        experiments.append(await engine.consult(partial(experiment_at, key)))
        await asyncio.sleep(0)
    return experiments, keys[-1] if len(keys) == limit else None


async def all_experiments(engine: Engine) -> AsyncIterator[Experiment]:
    after: str | None = ""
    while after is not None:
        page, after = await experiment_page(engine, after, PAGE)
        for experiment in page:
            yield experiment
