"""Telling a silent command from one that is only being held up."""

import mmap
import time

TICK = 0.25
"""Seconds between two looks at the clocks."""


class Activity:
    """What the relay is doing, in memory that is shared across `fork`."""

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 24)).cast("q")

    def begin_write(self) -> None:
        self._cells[0] += 1

    def end_write(self) -> None:
        self._cells[0] += 1

    def note_stderr(self, data: bytes) -> None:
        self._cells[1] = not data.endswith(b"\n")

    def note_reader_gone(self) -> None:
        self._cells[2] = True

    @property
    def mark(self) -> int:
        """Changes with every piece of output."""
        return self._cells[0]

    @property
    def writing(self) -> bool:
        return self._cells[0] % 2 == 1

    @property
    def stderr_mid_line(self) -> bool:
        return bool(self._cells[1])

    @property
    def reader_gone(self) -> bool:
        return bool(self._cells[2])


class Clock:
    """Seconds in which the command was free to print. Read it at least once per `TICK`.

    It stands still while our output is stuck (a pager, Ctrl-S) and while the job is suspended (Ctrl-Z).
    """

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._mark = activity.mark
        self._read_at = time.monotonic()
        self._now = self._output_at = 0.0

    def now(self) -> float:
        mark, read_at = self._activity.mark, time.monotonic()
        if mark != self._mark or not self._activity.writing:
            self._now += min(read_at - self._read_at, 2 * TICK)
        if mark != self._mark:
            self._output_at = self._now
        self._mark, self._read_at = mark, read_at
        return self._now

    def silence(self) -> float:
        return self.now() - self._output_at
