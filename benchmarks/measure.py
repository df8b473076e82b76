"""CPU time and peak memory of a whole process, children included."""

import os
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.bench import MB, BenchmarkError


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    peak: int

    def speed(self, size: int) -> float:
        """MB per CPU-second."""
        return size / MB / self.cpu


class Process:
    """Its output goes to a file, so that it never waits for us, unless `piped` asks for it as it comes."""

    def __init__(self, argv: Sequence[object], piped: bool = False) -> None:
        self.name = Path(str(argv[0])).name
        self._stdout, self._stderr = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._peak = 0
        self._started = time.monotonic()
        stdout = subprocess.PIPE if piped else self._stdout
        self.popen = subprocess.Popen(
            list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=stdout, stderr=self._stderr
        )
        self._ended = os.pidfd_open(self.popen.pid)

    def usage(self) -> Usage:
        """So far."""
        self.check_alive()
        cpu = 0.0
        for process in self._family():
            with suppress(OSError, psutil.Error):
                times = process.cpu_times()
                # What clock_getcpuclockid(3) returns. Unlike /proc, this clock does not round to 10 ms.
                cpu += time.clock_gettime(~process.pid << 3 | 2) + times.children_user + times.children_system
        self._note_memory()
        return Usage(cpu, time.monotonic() - self._started, self._peak)

    def check_alive(self) -> None:
        if select.select([self._ended], [], [], 0)[0]:
            raise self._failure("ended early")

    def wait(self, expect: Sequence[int] = (0,)) -> Usage:
        """Memory is sampled, because wait4's figure starts at the size of the process that forked."""
        while not select.select([self._ended], [], [], 0.02)[0]:
            self._note_memory()
        wall = time.monotonic() - self._started
        _, status, used = os.wait4(self.popen.pid, 0)
        self.popen.returncode = os.waitstatus_to_exitcode(status)
        os.close(self._ended)
        if self.popen.returncode not in expect:
            raise self._failure(f"exited with {self.popen.returncode}")
        return Usage(used.ru_utime + used.ru_stime, wall, self._peak)

    def output(self) -> bytes:
        self._stdout.seek(0)
        return self._stdout.read()

    def _family(self) -> list[psutil.Process]:
        process = psutil.Process(self.popen.pid)
        return [process, *process.children(recursive=True)]

    def _note_memory(self) -> None:
        total = 0
        for process in self._family():
            with suppress(OSError, IndexError):
                total += int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        self._peak = max(self._peak, total)

    def _failure(self, what: str) -> BenchmarkError:
        self._stderr.seek(0)
        return BenchmarkError(f"{self.name} {what}: {self._stderr.read()[-2000:].decode(errors='replace')}")
