"""What a running daemon does by the clock: store cursors, reload, fire `stalled_for`, age things out."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from logwatch.engine.engine import Engine
from logwatch.engine.recorder import DRAFT_SECONDS
from logwatch.ledger.database import LedgerError
from logwatch.tailer.tailer import HUNG_SECONDS

log = logging.getLogger(__name__)

SAVE_SECONDS = 5
RELOAD_SECONDS = 1
USER_RELOAD_SECONDS = 5
STALL_SECONDS = 0.5
AGE_SECONDS = 600


async def save_cursors(engine: Engine) -> None:
    while True:
        await asyncio.sleep(SAVE_SECONDS)
        await engine.tailer.save()
        await engine.recorder.commit_or_wait()


async def fire_stalls(engine: Engine) -> None:
    # Logs that were written while the daemon was down wind the clocks first.
    recorder, tailer = engine.recorder, engine.tailer
    await tailer.find()
    while True:
        await asyncio.sleep(STALL_SECONDS)
        now, fired = time.time(), False
        overdue = [draft for draft in recorder.overdue(now) if not tailer.is_behind(draft.attempt.trial)]
        if overdue and recorder.paused_since is None:
            with suppress(TimeoutError, LedgerError):
                async with asyncio.timeout(2 * HUNG_SECONDS):
                    # Without inotify, the sign of life may be waiting for the next sweep.
                    await tailer.find()
                    for draft in overdue:
                        if not await tailer.read_to_end(tailer.files_of(draft.attempt.trial)):
                            recorder.fire_stalls(draft, now)
                            fired = True
        if fired or recorder.is_rested:
            await recorder.commit_or_wait()


async def reload_policies(engine: Engine, hangup: asyncio.Event) -> None:
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(hangup.wait(), RELOAD_SECONDS)
        forced = hangup.is_set()
        hangup.clear()
        if await asyncio.to_thread(engine.catalog.reload, forced):
            engine.remember_setup()


async def reload_user_policies(engine: Engine) -> None:
    while True:
        await asyncio.sleep(USER_RELOAD_SECONDS)
        await engine.catalog_worker.run_alone(engine.catalog.refresh)
        await engine.mounts.follow()


async def age_out(engine: Engine) -> None:
    retention = engine.config.retention
    # A file's cursor is safe from ageing once the file is followed.
    await engine.tailer.find()
    while True:
        await asyncio.sleep(min(AGE_SECONDS, max(1, retention / 2)))
        now, recorder, tailer = time.time(), engine.recorder, engine.tailer
        engine.catalog.keep_only({file.log.layering for file in tailer.files.values()})
        with suppress(LedgerError):
            recorder.evict(now - min(DRAFT_SECONDS, retention))
            recorder.commit(partial(engine.ledger.touch, {trial for trial, _ in recorder.drafts}, now))
            engine.outbox.give_up(now - max(retention, 86400))
            engine.ledger.age_out_cursors(tailer.files, now, now - retention)
            while engine.ledger.age_out(now - retention):
                await asyncio.sleep(0)
