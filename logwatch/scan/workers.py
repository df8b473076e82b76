"""Shares the reading of many logs among processes."""

import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence

from logwatch.errors import LogwatchError
from logwatch.pipeline.reader import LogReader
from logwatch.scan.reading import Reading, Task, read_log

MAX_WORKERS = 8
"""A login node has many cores, and as many users."""
WORKER_BYTES = 128 * 1024 * 1024
"""Less than this is read sooner than it is handed over."""
_BATCH_BYTES = 32 * 1024 * 1024
_BATCH_LOGS = 512
_PROGRESS_SECONDS = 0.2

_inherited: tuple[Sequence[Task], Callable[[int], object]]
"""In a worker: every task, and where to report progress. Forking hands these over without a copy."""


def read_logs(tasks: Sequence[Task], advance: Callable[[int], object]) -> Iterator[Reading]:
    """One reading for each task, in order."""
    # glibc hands block-sized buffers back to the kernel, to fault them in again, until it has freed a larger one.
    bytes(16 * 1024 * 1024)
    sizes = [task.log.size for task in tasks if task.log.size is not None]
    batches = list(_batches(sizes))
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS, len(batches), sum(sizes) // WORKER_BYTES)
    if workers < 2 or len(sizes) < len(tasks):  # A worker cannot read our standard input.
        return (read_log(task, advance) for task in tasks)
    return _read_in_workers(tasks, batches, workers, advance)


def _batches(sizes: Sequence[int]) -> Iterator[range]:
    start = total = 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= _BATCH_BYTES or end - start >= _BATCH_LOGS or end == len(sizes):
            yield range(start, end)
            start, total = end, 0


def _read_in_workers(
    tasks: Sequence[Task], batches: list[range], workers: int, advance: Callable[[int], object]
) -> Iterator[Reading]:
    import multiprocessing
    from concurrent.futures import wait
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    LogReader(tasks[0].policies).feed(b"\n" * 65536)  # Compile once, not in each worker.
    gc.freeze()  # Or each worker's collector would copy the pages that it shares with us.
    context = multiprocessing.get_context("fork")
    done = context.RawValue("q", 0)  # Unlocked: a lost update only holds the progress bar back.

    def count(size: int) -> None:
        done.value += size

    told = 0
    pool = ProcessPoolExecutor(workers, context, _start_worker, (tasks, count))
    try:
        futures = [pool.submit(_read_batch, batch) for batch in batches]
        for future in futures:
            while True:
                finished = wait([future], _PROGRESS_SECONDS).done
                advance((now := done.value) - told)
                told = now
                if finished:
                    break
            yield from future.result()
    except BrokenProcessPool:
        raise LogwatchError("a process that was reading logs was killed") from None
    finally:
        for child in multiprocessing.active_children():
            child.terminate()
        pool.shutdown(cancel_futures=True)


def _start_worker(tasks: Sequence[Task], advance: Callable[[int], object]) -> None:
    import multiprocessing
    import threading

    global _inherited
    _inherited = tasks, advance
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _read_batch(batch: range) -> list[Reading]:
    tasks, advance = _inherited
    return [read_log(tasks[index], advance) for index in batch]
