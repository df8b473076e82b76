"""inotify, as a hint of where to look first. Polling finds whatever it misses."""

import asyncio
import logging
import os
import time
from collections.abc import Callable

from inotify_simple import INotify, flags

log = logging.getLogger(__name__)

_CHANGES = flags.CREATE | flags.MOVED_TO | flags.MOVED_FROM | flags.DELETE | flags.ATTRIB
_WRITE = int(flags.MODIFY)

# A wake-up costs far more than a line, so the pause before the next one grows with the rate of events.
_PAUSE_PER_EVENT_RATE = 50e-6
_MAX_PAUSE = 0.3


class Hints:
    """One inotify instance, which watches folders. Without one, it does nothing."""

    def __init__(
        self, written: Callable[[str], None], changed: Callable[[str, bool], None], overflowed: Callable[[], None]
    ) -> None:
        self._written, self._changed, self._overflowed = written, changed, overflowed
        self._folders: dict[int, set[str]] = {}
        self._watched: set[str] = set()
        self._inotify: INotify | None = None

    def start(self) -> None:
        try:
            self._inotify = INotify(nonblocking=True)
        except OSError as error:
            log.warning("no inotify (%s), so files are only polled", error.strerror)

    def watch(self, folder: str) -> None:
        """May block, so it is called from a worker."""
        if self._inotify is not None and folder not in self._watched:
            try:
                watch = self._inotify.add_watch(folder, _CHANGES | _WRITE | flags.MOVE_SELF | flags.ONLYDIR)
            except OSError:
                return
            self._folders[watch] = self._folders.get(watch, set()) | {folder}
            self._watched.add(folder)

    async def run(self) -> None:
        if self._inotify is None:
            return
        loop, ready, last = asyncio.get_running_loop(), asyncio.Event(), 0.0
        with self._inotify as inotify:
            while True:
                ready.clear()
                loop.add_reader(inotify.fileno(), ready.set)
                try:
                    await ready.wait()
                finally:
                    loop.remove_reader(inotify.fileno())
                events, now = inotify.read(timeout=0), time.monotonic()
                for watch, mask, _, name in set(events):
                    self._dispatch(watch, mask, name)
                rate, last = len(events) / max(now - last, 0.01), now
                await asyncio.sleep(min(rate * _PAUSE_PER_EVENT_RATE, _MAX_PAUSE))

    def _dispatch(self, watch: int, mask: int, name: str) -> None:
        folders = self._folders.get(watch, ())
        if mask == _WRITE:
            for folder in folders:
                self._written(f"{folder}/{name}")
        elif mask & flags.Q_OVERFLOW:
            self._overflowed()
        elif mask & (flags.IGNORED | flags.MOVE_SELF):
            self._watched -= self._folders.pop(watch, set())
            for folder in folders:
                self._changed(folder, True)
        else:
            for folder in folders:
                self._changed(os.path.join(folder, name), bool(mask & flags.ISDIR))
