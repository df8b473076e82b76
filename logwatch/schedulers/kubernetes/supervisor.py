"""Stands between a kubelet and the sidecar's reader, so that no failure of the reader's can touch the pod.

A sidecar that exits at once keeps its pod's containers from starting, one that lingers keeps the pod alive, and an
exit code of its own may meet a Job's failure rules. So this process stays until SIGTERM, leaves within a bound after
it, and exits with `EXIT_STOP` or 0. The reader is its child.
"""

import ctypes
import os
import signal
import time
from typing import NoReturn

from logwatch.errors import UsageError
from logwatch.schedulers.kubernetes.names import EXIT_STOP
from logwatch.text import OWN_PREFIX

ENDING = {signal.SIGTERM, signal.SIGINT}
LEAVE_SECONDS = 10
RESTART_SECONDS = 10
_SET_PARENT_DEATH_SIGNAL = 1


def supervise() -> None:
    """Returns only in a child, which starts with `ENDING` blocked. It may return in several, one after another."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {*ENDING, signal.SIGCHLD})
    ending = False
    while child := os.fork():
        code = None
        while not ending and code is None:
            ending = signal.sigwait({*ENDING, signal.SIGCHLD}) in ENDING
            code = _exit_code(child)
        if code is None:
            _leave(child)
        _say(f"the reader ended with status {code}; the pod goes on")
        if not ending:
            # Bad arguments stay bad.
            hopeless = code == UsageError.exit_code
            ending = bool(signal.sigwait(ENDING) if hopeless else signal.sigtimedwait(ENDING, RESTART_SECONDS))
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _leave(child: int) -> NoReturn:
    os.kill(child, signal.SIGTERM)
    deadline = time.monotonic() + LEAVE_SECONDS
    while (code := _exit_code(child)) is None:
        if not signal.sigtimedwait({signal.SIGCHLD}, max(0, deadline - time.monotonic())):
            _say(f"the reader did not finish in {LEAVE_SECONDS} s, so nothing forbids a retry")
            break
    os._exit(EXIT_STOP if code == EXIT_STOP else 0)


def _exit_code(child: int) -> int | None:
    ended, status = os.waitpid(child, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _say(problem: str) -> None:
    os.write(2, f"{OWN_PREFIX}error: {problem}\n".encode())
