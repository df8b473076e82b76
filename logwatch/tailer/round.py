"""The visits of one hop to a lane's thread, which the event loop can cut short at one that is slow."""

import asyncio
import threading
import time
from dataclasses import dataclass, field

from logwatch.model.trial import Trial
from logwatch.tailer.file import FollowedFile, Progress


class Round:
    def __init__(self) -> None:
        self.visits: list[Progress] = []
        self.late: list[Progress] = []
        """Those of the trial at which it was cut. An earlier one counts too, since its file may be moving on."""
        self._current: tuple[FollowedFile, float] | None = None
        self._is_cut = False
        self._lock = threading.Lock()

    def enter(self, file: FollowedFile) -> None:
        self._current = file, time.monotonic()

    def leave(self, visits: list[Progress]) -> bool:
        """Returns whether the thread may go on to another file."""
        with self._lock:
            self._current = None
            (self.late if self._is_cut else self.visits).extend(visits)
            return not self._is_cut

    def cut(self, seconds: float) -> FollowedFile | None:
        """Makes the present visit the last, if it has taken this long. Returns its file."""
        with self._lock:
            if (current := self._current) is None or time.monotonic() - current[1] < seconds:
                return None
            trial, self._is_cut = current[0].log.trial, True
            self.late = [visit for visit in self.visits if visit.file.log.trial == trial]
            self.visits = [visit for visit in self.visits if visit.file.log.trial != trial]
            return current[0]


@dataclass
class Aside:
    """A round that was cut, and has kept its thread for one trial's visit."""

    trial: Trial
    round: Round
    work: asyncio.Future[None]
    since: float = field(default_factory=time.monotonic)
    waiting: dict[FollowedFile, bool] = field(default_factory=dict)
    """The trial's files that are to be visited afterwards, and whether urgently."""
