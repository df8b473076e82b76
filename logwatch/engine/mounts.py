"""Keeps a source on the host for each bind mount that a configured path lies in."""

import asyncio
from functools import partial

from logwatch.config.schema import Config
from logwatch.engine.catalog import Catalog
from logwatch.engine.sources import mounted_source
from logwatch.policy.resources import BindMount
from logwatch.tailer.cursor import Layering
from logwatch.tailer.lane import Worker
from logwatch.tailer.mounts import Mounted, find_mounted, may_have_user_mounts
from logwatch.tailer.scout import Source
from logwatch.tailer.tailer import Tailer


class Mounts:
    def __init__(self, config: Config, catalog: Catalog, tailer: Tailer, worker: Worker) -> None:
        self._config, self._catalog, self._tailer, self._worker = config, catalog, tailer, worker
        self._of_users = any(map(may_have_user_mounts, config.sources))
        self._lock = asyncio.Lock()
        self.sources: dict[Mounted, Source] = {}

    async def follow(self) -> None:
        """Catches up with the layers."""
        if not (self._of_users or self.sources or any(layer.bind_mounts for layer in self._catalog.layers)):
            return
        async with self._lock:
            wanted = await self._worker.run_alone(partial(self._find, dict(self.sources)))
            for mounted in self.sources.keys() - wanted.keys():
                await self._tailer.remove(self.sources.pop(mounted))
            for mounted in wanted.keys() - self.sources.keys():
                self.sources[mounted] = wanted[mounted]
                self._tailer.add(wanted[mounted])

    def _find(self, known: dict[Mounted, Source]) -> dict[Mounted, Source]:
        operators = self._catalog.settings(Layering()).bind_mounts
        found = (one for source in self._config.sources for one in find_mounted(source, operators, self._users))
        return {mounted: known.get(mounted) or mounted_source(mounted, self._config) for mounted in found}

    def _users(self, path: str, owner: int) -> tuple[BindMount, ...]:
        layering = Layering(config=path, owner=owner)
        self._catalog.refresh({layering})
        return self._catalog.settings(layering).bind_mounts
