"""The daemon: an engine that follows its sources, with the server, the dispatcher and the upkeep around it."""

import asyncio
import ctypes
import logging
import os
import resource
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from sdnotify import SystemdNotifier

from logwatch.config.schema import Config, SlurmConfig
from logwatch.dispatcher.dispatcher import Dispatcher, Target
from logwatch.dispatcher.webhook import Webhook
from logwatch.engine import upkeep
from logwatch.engine.catalog import read_operator_layers
from logwatch.engine.engine import Engine, open_engine
from logwatch.engine.kernel import KernelLog
from logwatch.engine.recorder import Commit
from logwatch.errors import LogwatchError
from logwatch.fleet.choice import engine_for
from logwatch.ledger.local import make_state_folder, try_lock
from logwatch.model.decision import Decision
from logwatch.quarantine.warden import Warden
from logwatch.schedulers.controls import node_controls
from logwatch.server.access import TOKEN, operator_token
from logwatch.server.api import TrialApi
from logwatch.server.app import make_app, serving
from logwatch.server.experiments import ExperimentApi
from logwatch.server.metrics import ReaderMetrics, new_registry
from logwatch.server.nodes import NodeApi
from logwatch.server.page import StatusPage
from logwatch.tailer.cursor import Layering
from logwatch.text import counted

if TYPE_CHECKING:
    from logwatch.fleet.engine import FleetEngine

log = logging.getLogger(__name__)

STALLED_SECONDS = 30
"""Reading that has stood still for this long is unhealthy."""
DRAIN_SECONDS = 5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class Daemon:
    def __init__(self, engine: Engine, announce: Callable[[Decision], None]) -> None:
        self.engine, self._announce = engine, announce
        self.stop, self._hangup = asyncio.Event(), asyncio.Event()
        self._ready = False
        self.awaited: list[asyncio.Event] = []
        """What must have happened before it is ready."""
        self._systemd = SystemdNotifier()
        targets: list[Target] = [Webhook(webhook) for webhook in engine.config.webhooks]
        self.dispatcher = Dispatcher(engine.consult, targets, shared=engine.shared_ledger is not None)
        self.registry = new_registry()
        self.registry.register(ReaderMetrics(engine, self.dispatcher))
        self.app = make_app(self.registry, self._unhealthy, lambda: None if self._ready else "still looking for logs")
        self.app[TOKEN] = operator_token(engine.config)
        self.app.add_routes(TrialApi(engine).routes())
        self.app.add_routes(NodeApi(engine).routes())
        self.app.add_routes(StatusPage(engine).routes())
        self.jobs: list[Callable[[], Coroutine[Any, Any, None]]] = [
            self._get_ready,
            self._feed_watchdog,
            self.dispatcher.run,
            lambda: upkeep.save_cursors(engine),
            lambda: upkeep.fire_stalls(engine),
            lambda: upkeep.reload_policies(engine, self._hangup),
            lambda: upkeep.reload_user_policies(engine),
            lambda: upkeep.age_out(engine),
        ]
        """What runs until the daemon stops. If one fails, the daemon does."""
        self.registry.register(experiments := ExperimentApi(engine))
        self.app.add_routes(experiments.routes())
        self.jobs.append(experiments.run)
        if engine.config.kernel:
            self.jobs.append(KernelLog(engine).run)
        if engine.config.slurm:
            self._follow_slurm(engine.config.slurm)
        self._join_fleet()
        warden = Warden(engine, node_controls(engine.config), self.dispatcher.wake)
        self.registry.register(warden)
        self.jobs.append(warden.run)
        engine.recorder.listeners.append(self._committed)

    def _join_fleet(self) -> None:
        if self.engine.shared_ledger is not None:
            from logwatch.fleet.member import Member

            member = Member(cast("FleetEngine", self.engine))
            self.registry.register(member)
            self.jobs.append(member.run)
            self.awaited.append(member.tried)

    async def run(self) -> None:
        loop, config = asyncio.get_running_loop(), self.engine.config
        loop.add_signal_handler(signal.SIGHUP, self._hangup.set)
        for signum in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(signum, self.stop.set)
        async with serving(self.app, config.listen, config.state), asyncio.TaskGroup() as group:
            self.engine.remember_setup()
            tasks = [group.create_task(job()) for job in self.jobs]
            await self.stop.wait()
            self._systemd.notify("STOPPING=1")
            await self._drain()
            for task in tasks:
                task.cancel()

    def _follow_slurm(self, config: SlurmConfig) -> None:
        from logwatch.schedulers.slurm.watcher import Watcher
        from logwatch.server.slurm import SlurmApi

        watcher = Watcher(self.engine, config)
        self.registry.register(api := SlurmApi(watcher, config))
        self.app.add_routes(api.routes())
        self.jobs.append(watcher.run)
        self.awaited.append(watcher.polled)

    async def _drain(self) -> None:
        """Whatever is left after the time allowed is read at the next start."""
        tailer = self.engine.tailer
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await tailer.find()
                await tailer.read_to_end(file for file in tailer.files.values() if file.is_unsettled)

    def _committed(self, commit: Commit) -> None:
        for decision in commit.decisions:
            self._announce(decision)
        if commit.decisions:
            self.dispatcher.wake()

    def _unhealthy(self) -> str | None:
        if self.engine.recorder.paused_since is not None:
            return "reading is paused: the ledger cannot be written"
        if (stalled := self.engine.stalled_for) > STALLED_SECONDS:
            return f"reading has stalled for {stalled:.0f} s"
        return None

    async def _get_ready(self) -> None:
        engine = self.engine
        policies = await asyncio.to_thread(engine.catalog.policies, Layering())
        if not policies:
            log.warning("there are no policies, so nothing will match")
        for event in self.awaited:
            await event.wait()
        await engine.mounts.follow()
        await engine.tailer.find()
        for source in engine.sources:
            if not source.files and not engine.mounts.sources:
                log.warning("no file matches %s yet", source.pattern.text)
        status = f"following {counted(len(engine.tailer.files), 'file')} with {len(policies)} policies"
        log.info(status)
        self._ready = True
        self._systemd.notify(f"READY=1\nSTATUS={status}")

    async def _feed_watchdog(self) -> None:
        while period := int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6:
            # A restart cures no full disk, and would forget what is waiting to be written.
            if self.engine.tailer.stalled_for < period:
                self._systemd.notify("WATCHDOG=1")
            await asyncio.sleep(period / 4)


def _tune_heap() -> None:
    with suppress(AttributeError):  # Only glibc has these settings.
        mallopt = ctypes.CDLL(None).mallopt
        # A heap for each thread would stay as large as it ever was.
        mallopt(_M_ARENA_MAX, 1)
        # Blocks and tails would be handed back to the kernel, to be faulted in again.
        mallopt(_M_MMAP_THRESHOLD, 2 << 20)
        mallopt(_M_TRIM_THRESHOLD, 4 << 20)


async def run_daemon(
    config: Config, announce: Callable[[Decision], None], extend: Callable[[Daemon], None] = lambda _: None
) -> None:
    layers = read_operator_layers(config)
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    _tune_heap()
    make_state_folder(config.state)
    if try_lock(config.state, "daemon") is None:
        raise LogwatchError(f"another daemon is already running on the state folder {config.state}")
    # A command that found no daemon may be reading in its place.
    while try_lock(config.state, "reader") is None:
        await asyncio.sleep(0.05)
    async with open_engine(config, layers, live=True, kind=engine_for(config)) as engine:
        extend(daemon := Daemon(engine, announce))
        await daemon.run()
