"""Shares the reading of many logs between this process and forked ones.

A process pool would cost a tenth more CPU time: here no task is copied, and the parent reads too.
"""

import gc
import heapq
import mmap
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO

import msgspec

from logwatch.errors import LogwatchError
from logwatch.pipeline.reader import LogReader
from logwatch.scan.reading import Reading, Task, read_log

MAX_WORKERS = 8
"""A login node has many cores, and as many users."""
WORKER_BYTES = 128 * 1024 * 1024
"""Less than this is not worth a process."""
_COST_OF_OPENING = 64 * 1024
_COST_OF_UNPACKING = 50
_PROGRESS_SECONDS = 0.2


def read_logs(tasks: Sequence[Task], advance: Callable[[int], object]) -> Iterator[Reading]:
    """One reading for each task, in order. `advance` is told of the stored bytes as they are read."""
    # glibc hands block-sized buffers back to the kernel, to fault them in again, until it has freed a larger one.
    bytes(16 * 1024 * 1024)
    costs = [_cost(task) for task in tasks]
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS, len(tasks), sum(costs) // WORKER_BYTES)
    if workers < 2:
        return (read_log(task, advance) for task in tasks)
    shares = _deal(costs, workers)
    readings = _read_shares([[tasks[index] for index in share] for share in shares], advance)
    by_task = dict(zip((index for share in shares for index in share), readings, strict=True))
    return (by_task[index] for index in range(len(tasks)))


def _cost(task: Task) -> int:
    """In bytes of plain text."""
    packed = task.log.path.endswith((".gz", ".bz2", ".xz"))
    return _COST_OF_OPENING + (task.log.size or 0) * (_COST_OF_UNPACKING if packed else 1)


def _deal(costs: Sequence[int], workers: int) -> list[list[int]]:
    """The indexes that each worker reads. The dearest go first, each to whoever has least."""
    shares: list[list[int]] = [[] for _ in range(workers)]
    loads = [(0, worker) for worker in range(workers)]
    for index in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        load, worker = loads[0]
        heapq.heapreplace(loads, (load + costs[index], worker))
        shares[worker].append(index)
    return [sorted(share) for share in shares]


def _read_shares(shares: list[list[Task]], advance: Callable[[int], object]) -> list[Reading]:
    LogReader(shares[0][0].policies)  # Compiled once, here.
    gc.freeze()  # A worker's collector would copy every page that it walks.
    done = memoryview(mmap.mmap(-1, 8 * len(shares))).cast("q")  # Bytes read, by worker.
    told = 0

    def report(size: int) -> None:
        nonlocal told
        done[0] += size
        total = sum(done)
        advance(total - told)
        told = total

    with ExitStack() as cleanup:
        pipes = [_fork(shares[worker], done[worker:], cleanup) for worker in range(1, len(shares))]
        readings = [read_log(task, report) for task in shares[0]]
        for pipe in pipes:
            while not select.select([pipe], [], [], _PROGRESS_SECONDS)[0]:
                report(0)
            try:
                readings += msgspec.msgpack.decode(pipe.read(), type=list[Reading])
            except msgspec.DecodeError:
                raise LogwatchError("a process that was reading logs ended before it had finished") from None
    return readings


def _fork(tasks: list[Task], done: memoryview, cleanup: ExitStack) -> BinaryIO:
    """Starts a worker that counts its bytes in `done[0]`. Its readings arrive on the pipe that this returns."""
    parent = os.getpid()
    ours, theirs = os.pipe()
    if worker := os.fork():
        os.close(theirs)
        cleanup.callback(os.waitpid, worker, 0)
        cleanup.callback(os.kill, worker, signal.SIGKILL)
        return cleanup.enter_context(open(ours, "rb"))

    def count(size: int) -> None:
        done[0] += size
        if os.getppid() != parent:
            os._exit(1)

    try:
        os.close(ours)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with open(theirs, "wb") as pipe:
            pipe.write(msgspec.msgpack.encode([read_log(task, count) for task in tasks]))
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)
