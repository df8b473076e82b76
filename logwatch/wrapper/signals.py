"""Receiving signals, and knowing whether the command has had them too."""

import os
import select
import signal
from contextlib import suppress
from pathlib import Path
from signal import Signals

STOPPING = (Signals.SIGHUP, Signals.SIGINT, Signals.SIGQUIT, Signals.SIGTERM)
FORWARDED = (*STOPPING, Signals.SIGUSR1, Signals.SIGUSR2)


class _Witness:
    """An idle member of our process group, with signals blocked, so that those sent to the whole group stay pending.

    Nothing else tells `kill PID` from Ctrl-C or `kill -PGID`. It is `cat`, so that `pkill logwatch` passes it by.
    """

    def __init__(self) -> None:
        self.pid = 0
        stdin, self._lifeline = os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0), (os.POSIX_SPAWN_DUP2, stdin, 1), (os.POSIX_SPAWN_DUP2, stdin, 2)]
        with suppress(OSError):
            self.pid = os.posix_spawnp("cat", ["cat"], os.environ, file_actions=actions, setsigmask=FORWARDED)
        os.close(stdin)

    def saw(self) -> set[Signals]:
        with suppress(OSError, IndexError):
            pending = int(Path(f"/proc/{self.pid}/status").read_text().split("ShdPnd:")[1].split()[0], 16)
            return {number for number in FORWARDED if pending >> (number - 1) & 1}
        return set()

    def dismiss(self) -> None:
        os.close(self._lifeline)


class Inbox:
    """The signals sent to this process. Those that the caller ignores (`nohup`) stay ignored, in the command too."""

    def __init__(self) -> None:
        self.stopped_by: Signals | None = None
        self.stops = 0
        self._wakeup, sender = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(sender, warn_on_full_buffer=False)
        for number in (*FORWARDED, Signals.SIGCHLD):
            if number == Signals.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        self._witness = _Witness()

    @property
    def witness(self) -> int:
        return self._witness.pid

    def wait(self, seconds: float, *descriptors: int) -> list[tuple[Signals, bool]]:
        """Returns early on a signal, a child's end or input. With each signal: whether our whole group got it."""
        poll = select.poll()
        for descriptor in (self._wakeup, *descriptors):
            poll.register(descriptor, select.POLLIN)
        if self._wakeup not in dict(poll.poll(max(seconds, 0) * 1000)):
            return []
        received = [Signals(number) for number in os.read(self._wakeup, 4096) if number in FORWARDED]
        for number in received:
            if number in STOPPING:
                self.stopped_by = self.stopped_by or number
                self.stops += 1
        group_wide = self._witness.saw() if received else set()
        if group_wide:
            self._witness.dismiss()
            self._witness = _Witness()
        return [(number, number in group_wide) for number in received]
