"""A job's output files as the tailer's sources. Its owner chose their paths, so they are touched only as that user."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from logwatch.model.trial import Attempt
from logwatch.pipeline.tally import Origin
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.marks import exec_mark
from logwatch.tailer.cursor import Layering, Log
from logwatch.tailer.opening import open_regular
from logwatch.tailer.pattern import Captures, PathPattern
from logwatch.tailer.scout import Source
from logwatch.text import spelled

_MARK_BYTES = 1 << 20
_NO_CAPTURES = Captures()


class OnePath(PathPattern):
    """Has no wildcards, never means the files in a folder, and is made without a look at the disk."""

    def __init__(self, text: str) -> None:
        self.text = text

    @property
    def root(self) -> str:
        return self.text

    def match(self, path: str) -> Captures | None:
        return _NO_CAPTURES if path == self.text else None

    def walk(
        self, enter: Callable[[str], None] | None = None, failed: Callable[[OSError], None] | None = None
    ) -> Iterator[tuple[str, Captures]]:
        if enter:
            enter(os.path.dirname(self.text))
        yield self.text, _NO_CAPTURES


def is_own(job: Job, info: os.stat_result) -> bool:
    """A job that names another user's log as its output must not take that log over."""
    return job.uid in (0, info.st_uid)


def log_source(job: Job, attempt: Attempt, path: str) -> Source:
    log = Log(
        trial=attempt.trial,
        attempt=attempt.number,
        origin=Origin(spelled(path)),
        layering=Layering(pool=job.partition),
        experiment=attempt.experiment,
        nodes=frozenset(attempt.nodes),
        read_as=job.uid,
        started=attempt.started,
    )
    return Source(OnePath(path), lambda _, __, info: log if is_own(job, info) else None, job.uid, attempt.trial)


def runs_under_exec(job: Job, paths: tuple[str, ...]) -> bool:
    mark = exec_mark(job.trial).encode()
    for path in paths:
        with suppress(OSError), open(open_regular(path, job.uid), "rb") as file:
            if mark in file.read(_MARK_BYTES):
                return True
            file.seek(max(0, os.fstat(file.fileno()).st_size - _MARK_BYTES))
            if mark in file.read(_MARK_BYTES):
                return True
    return False
