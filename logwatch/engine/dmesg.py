"""The kernel log by system call, as dmesg once read it. In a container this takes CAP_SYSLOG alone, where /dev/kmsg
takes every privilege. Records come without numbers, so their times in microseconds stand in.
"""

import asyncio
import ctypes
import os
import re

from logwatch.engine.engine import Engine
from logwatch.engine.kernel import KernelLog
from logwatch.errors import UsageError

POLL_SECONDS = 5
"""The barrier reads too, so no verdict waits for this."""
_READ_ALL, _SIZE = 3, 10
_RECORD = re.compile(rb"^<(\d+)>\[ *(\d+)\.(\d{6})\](?:\[ *[TC]\d+\])? (.*)", re.MULTILINE)


def read_ring() -> bytes:
    """All that the kernel still holds. Reading takes nothing away from other readers."""
    klogctl = ctypes.CDLL(None, use_errno=True).klogctl
    if (size := klogctl(_SIZE, None, 0)) >= 0:
        # Its prefixes make the text longer than the ring.
        buffer = ctypes.create_string_buffer(2 * size)
        if (size := klogctl(_READ_ALL, buffer, len(buffer))) >= 0:
            return ctypes.string_at(buffer, size)
    raise UsageError(f"kernel: cannot read its log: {os.strerror(ctypes.get_errno())} (it takes CAP_SYSLOG)")


class Dmesg(KernelLog):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, "dmesg")
        self._last_line = b""

    def _open(self, path: str) -> None:
        if (ring := read_ring()) and not _RECORD.search(ring):
            raise UsageError("kernel: its records have no times; boot with printk.time=1, or read /dev/kmsg instead")

    async def run(self) -> None:
        while True:
            self.read()
            await self._engine.recorder.commit_or_wait()
            await asyncio.sleep(POLL_SECONDS)

    def read(self, batches: int = 0) -> None:
        ring = read_ring()
        fresh = ring.rpartition(self._last_line)[2] if self._last_line else ring
        self._last_line = ring[ring.rfind(b"\n", 0, -1) + 1 :]
        self._engine.recorder.totals["read_bytes"] += len(fresh)
        for priority, seconds, fraction, text in _RECORD.findall(fresh):
            micros = int(seconds + fraction)
            self._take(int(priority), micros, micros / 1e6, text)
