"""Starting, finding and reaping the processes of an attempt."""

import ctypes
import os
import signal
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

import psutil

from logwatch.errors import LogwatchError
from logwatch.wrapper.signals import FORWARDED

_PR_SET_CHILD_SUBREAPER = 36


class CannotStart(LogwatchError):
    def __init__(self, program: str, error: OSError) -> None:
        missing = isinstance(error, FileNotFoundError)
        super().__init__(
            f"cannot run {program}: {'command or its interpreter not found' if missing else error.strerror}"
        )
        self.exit_code = 127 if missing else 126


def fill_standard_descriptors() -> None:
    """After `>&-`, a pipe of ours would become descriptor 1."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def start_command(argv: Sequence[str], environment: Mapping[str, str], outputs: Mapping[int, int]) -> int:
    """`outputs` says what to give the command as descriptors 1 and 2. It inherits the rest, stdin included."""
    actions = [(os.POSIX_SPAWN_DUP2, given, number) for number, given in outputs.items()]
    ignored_by_python = signal.SIGPIPE, signal.SIGXFSZ
    try:
        return os.posix_spawnp(argv[0], list(argv), environment, file_actions=actions, setsigdef=ignored_by_python)
    except OSError as error:
        raise CannotStart(argv[0], error) from None


def start_helper(work: Callable[[], None], keep: Iterable[int]) -> int:
    """Runs `work` in a fork that has only the descriptors in `keep`, and is deaf to the command's signals."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED)
    if pid := os.fork():
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return pid
    try:
        signal.set_wakeup_fd(-1)
        for below, above in pairwise(sorted({2, *keep, os.sysconf("SC_OPEN_MAX")})):
            os.closerange(below + 1, above)
        work()
        os._exit(0)
    finally:
        os._exit(1)


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def group_of(pid: int) -> int | None:
    with suppress(ProcessLookupError):
        return os.getpgid(pid)
    return None


class Family:
    """Our descendants from now on. Orphans come to us, so a new session or a double fork does not hide one."""

    def __init__(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self._elders = set(psutil.Process().children())
        """A shell that ran `exec logwatch` left us its background jobs."""
        self.exit_codes: dict[int, int | None] = {}
        """Of the children passed to `track`. None while one runs, negative for a signal."""

    def track(self, pid: int) -> int:
        self.exit_codes[pid] = None
        return pid

    def runs(self, pid: int) -> bool:
        return self.exit_codes[pid] is None

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if self.exit_codes.get(ended[0], 0) is None:
                    self.exit_codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])

    def members(self, but: Collection[int]) -> list[int]:
        found = []
        for child in psutil.Process().children():
            if child.pid not in but and child not in self._elders:
                found.append(child.pid)
                with suppress(psutil.Error):
                    found += [descendant.pid for descendant in child.children(recursive=True)]
        return found
