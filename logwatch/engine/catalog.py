"""The policies in force for each trial. A layer that an edit breaks keeps its last good content."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from logwatch.config.schema import Config
from logwatch.documents.limits import MAX_BYTES
from logwatch.errors import UsageError
from logwatch.model.experiment import Objective
from logwatch.policy.layers import Layer, layer_files, operator_layers, parse_layers, pool_layers
from logwatch.policy.merge import Settings, merge
from logwatch.policy.policy import Policy
from logwatch.tailer.cursor import Layering, Log
from logwatch.tailer.opening import open_regular

log = logging.getLogger(__name__)


def read_operator_layers(config: Config) -> tuple[Layer, ...]:
    layers = operator_layers(config.policies, config.no_builtin) + pool_layers(config.pools)
    for pool in (None, *config.pools):
        merge(layers, pool)
    return layers


def _stamp(paths: Sequence[str]) -> object:
    stamps: list[object] = []
    for path in paths:
        with suppress(OSError):
            info = os.stat(path)
            stamps.append((path, info.st_ino, info.st_size, info.st_ctime_ns))
    return stamps


def _read_user_layers(path: str, owner: int | None) -> tuple[Layer, ...]:
    try:
        fd = open_regular(path)
    except PermissionError:
        fd = open_regular(path, owner)
    with open(fd, "rb") as file:
        author = os.fstat(fd).st_uid
        # Containers write their logs as root, whoever submitted them. Such a trial goes by the owner of the folder.
        trusted = (0, os.geteuid(), owner or os.stat(os.path.dirname(path)).st_uid)
        if author not in trusted:
            raise UsageError(f"{path}: belongs to uid {author}, not to the owner of the trial")
        return parse_layers(file.read(MAX_BYTES + 1), path, operator=False)


class Catalog:
    """Lookups may read a user's file, so they belong in a worker thread."""

    def __init__(self, config: Config, layers: tuple[Layer, ...]) -> None:
        self._config = config
        self.layers = layers
        """The operator's."""
        self._stamp: object = None
        self._user: dict[Layering, tuple[object, tuple[Layer, ...]]] = {}
        self._settings: dict[Layering, Settings] = {}
        self._merge = lru_cache(maxsize=256)(merge)
        self.reloads = {"success": 0, "failure": 0}
        self.broken = False

    def settings(self, layering: Layering) -> Settings:
        if (settings := self._settings.get(layering)) is None:
            settings = self._settings[layering] = self._merged(layering)
        return settings

    def policies(self, layering: Layering) -> tuple[Policy, ...]:
        return self.settings(layering).policies

    def objective(self, log: Log) -> Objective | None:
        settings = self.settings(log.layering)
        # A config's name can put bare logs in an experiment, but not a job that a scheduler started.
        if not settings.sweeps or (log.started and not log.experiment):
            return None
        sweep = settings.sweep_for(log.experiment)
        return sweep.objective if sweep and (log.experiment or sweep.name) else None

    def last_settings(self, layering: Layering) -> Settings:
        """As of the last lookup. It reads no file."""
        return self._settings.get(layering) or self._merge(self.layers, layering.pool)

    def reload(self, force: bool = False) -> bool:
        """Reads the operator's layers again if a file has changed. Returns whether they differ."""
        paths = [*self._config.policies, *(path for paths in self._config.pools.values() for path in paths)]
        try:
            stamp = _stamp([file for path in paths for file in layer_files(path)])
        except UsageError as error:
            stamp = str(error)
        first, changed, self._stamp = self._stamp is None, stamp != self._stamp, stamp
        if not (changed or force):
            return False
        try:
            layers = read_operator_layers(self._config)
        except UsageError as error:
            self.reloads["failure"] += 1
            self.broken = True
            log.error("%s; the last good policies stay in force", error)
            return False
        differ, self.layers, self.broken = layers != self.layers, layers, False
        if differ:
            self._settings = {}
        if differ or force or not first:
            self.reloads["success"] += 1
            log.info("reloaded %d policies", len(self.policies(Layering())))
        return differ

    def refresh(self, layerings: set[Layering] | None = None) -> None:
        """Notices changes to these users' files, or to all."""
        for layering in layerings or list(self._user):
            if layering.config and (known := self._user.get(layering)) and _stamp([layering.config]) != known[0]:
                self._settings.pop(layering, None)

    def current(self, layerings: set[Layering]) -> dict[Layering, Settings]:
        """As their files are now."""
        self.refresh(layerings)
        return {layering: self.settings(layering) for layering in layerings}

    def keep_only(self, layerings: set[Layering]) -> None:
        for cache in (self._user, self._settings):
            for layering in set(cache) - layerings - {Layering()}:
                cache.pop(layering, None)

    def _merged(self, layering: Layering) -> Settings:
        below = self.layers + layering.layers
        last_good = self._user.get(layering, (None, ()))[1]
        if layering.config:
            stamp = _stamp([layering.config])
            try:
                above = _read_user_layers(layering.config, layering.owner) if stamp else ()
                self._user[layering] = stamp, above
                return self._merge(below + above, layering.pool)
            except (UsageError, OSError) as error:
                self._user[layering] = stamp, last_good
                self.reloads["failure"] += 1
                log.warning("%s; its trials go on without this change", error)
        try:
            return self._merge(below + last_good, layering.pool)
        except UsageError as error:
            log.warning("%s; its trials go on under the operator's layers alone", error)
            return self._merge(self.layers, layering.pool)
