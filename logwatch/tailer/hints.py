"""inotify, as a hint of where to look first. Polling finds whatever it misses."""

import asyncio
import logging
import os
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from inotify_simple import INotify, flags, parse_events

log = logging.getLogger(__name__)

_WRITE = int(flags.MODIFY)
_MASK = _WRITE | flags.CREATE | flags.MOVED_TO | flags.MOVED_FROM | flags.DELETE | flags.ATTRIB | flags.MOVE_SELF
_UNUSED_SECONDS = 300

_PERIOD_PER_EVENT_RATE = 50e-6
_MAX_PERIOD = 0.4
_MAX_PAUSE = 0.04

# One event: three words, the length of its padded name, and the name. Most repeat, and need not be parsed.
_NAMES = (re.escape(struct.pack("I", length)) + b".{%d}" % length for length in (*range(16, 257, 16), 0))
_EVENT = re.compile(b".{12}(?:%b)" % b"|".join(_NAMES), re.DOTALL)


class _Batcher:
    """A visit costs far more than a line. So a busy file is told of once a period, and a quiet one at once."""

    def __init__(self) -> None:
        self.period = 0.0
        """Grows with the rate of events."""
        self.held: set[bytes] = set()
        self._recent: set[bytes] = set()
        self._began, self._count = 0.0, 0

    def due(self, events: list[bytes], now: float) -> set[bytes]:
        self._count += len(events)
        if now - self._began >= self.period:
            self.period = min(self._count / max(now - self._began, 0.1) * _PERIOD_PER_EVENT_RATE, _MAX_PERIOD)
            self._recent, self.held, self._began, self._count = self.held.union(events), set(), now, 0
            return self._recent
        news = set(events) - self._recent
        self.held |= self._recent.intersection(events)
        self._recent |= news
        return news


async def _readable(fd: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(fd, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(fd)


class Hints:
    """One inotify instance, which watches folders. Without one, it does nothing."""

    def __init__(
        self, written: Callable[[str], None], changed: Callable[[str, bool], None], overflowed: Callable[[], None]
    ) -> None:
        self._written, self._changed, self._overflowed = written, changed, overflowed
        self._folders: dict[int, set[str]] = {}
        self._wanted: dict[str, float] = {}
        """When each watched folder was last asked for."""
        self._inotify: INotify | None = None

    def start(self) -> None:
        try:
            self._inotify = INotify(nonblocking=True)
        except OSError as error:
            log.warning("no inotify (%s), so files are only polled", error.strerror)

    def close(self) -> None:
        if (inotify := self._inotify) is not None:
            self._inotify = None
            inotify.close()

    def watch(self, folder: str) -> None:
        """May block, so it is called from a worker."""
        if (inotify := self._inotify) is None:
            return
        if folder not in self._wanted:
            try:
                watch = inotify.add_watch(folder, _MASK | flags.ONLYDIR)
            except (OSError, ValueError):
                return
            self._folders[watch] = self._folders.get(watch, set()) | {folder}
        self._wanted[folder] = time.monotonic()

    def prune(self) -> None:
        """Gives up the folders that no sweep enters any more."""
        before = time.monotonic() - _UNUSED_SECONDS
        self._unwatch(lambda folder: self._wanted.get(folder, before) < before)

    async def run(self) -> None:
        if self._inotify is None:
            return
        fd, batcher = self._inotify.fileno(), _Batcher()
        while True:
            if not batcher.held:
                await _readable(fd)
            events: list[bytes] = []
            with suppress(BlockingIOError):
                while len(events) < 1 << 14:
                    events += _EVENT.findall(os.read(fd, 1 << 16))
            for watch, mask, _, name in parse_events(b"".join(batcher.due(events, time.monotonic()))):
                self._dispatch(watch, mask, name)
            await asyncio.sleep(min(batcher.period, _MAX_PAUSE))

    def _dispatch(self, watch: int, mask: int, name: str) -> None:
        folders = self._folders.get(watch, ())
        if mask == _WRITE:
            for folder in folders:
                self._written(f"{folder}/{name}")
        elif mask & flags.Q_OVERFLOW:
            self._overflowed()
        elif mask & (flags.IGNORED | flags.MOVE_SELF):
            if mask & flags.MOVE_SELF and (moved := tuple(f"{folder}/" for folder in folders)):
                self._unwatch(lambda folder: f"{folder}/".startswith(moved))
            self._folders.pop(watch, None)
            for folder in folders:
                self._wanted.pop(folder, None)
                self._changed(folder, True)
        else:
            for folder in folders:
                self._changed(os.path.join(folder, name), bool(mask & flags.ISDIR))

    def _unwatch(self, is_stale: Callable[[str], bool]) -> None:
        for watch, folders in list(self._folders.items()):
            if self._inotify is not None and all(map(is_stale, folders)):
                del self._folders[watch]
                for folder in folders:
                    self._wanted.pop(folder, None)
                with suppress(OSError):
                    self._inotify.rm_watch(watch)
