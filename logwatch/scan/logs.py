"""Finds the logs that a scan is to read, each once."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from logwatch.config.schema import SourceConfig
from logwatch.tailer.mounts import Mounted
from logwatch.tailer.opening import as_user
from logwatch.tailer.pattern import Captures, PathPattern
from logwatch.text import spelled

STDIN = "-"


class Log(Struct, frozen=True, gc=False):
    path: str
    name: str
    """The path, as findings show it."""
    trial: str
    attempt: int = 0
    node: str | None = None
    rank: int | None = None
    size: int | None = None
    """None for a pipe."""
    config: str | None = None
    """The path of the user's layer."""
    owner: int = 0
    read_as: int | None = None
    """The user whose bind mount leads to it."""


def _log(path: str, captures: Captures, info: os.stat_result, mounted: Mounted) -> Log:
    captures, config = mounted.complete(captures), mounted.source.config
    return Log(
        path,
        spelled(path),
        spelled(captures.trial_id(path)),
        captures.attempt or 0,
        captures.node and spelled(captures.node),
        captures.rank,
        info.st_size if stat.S_ISREG(info.st_mode) else None,
        config and captures.fill(config),
        mounted.uid or info.st_uid,
        mounted.uid,
    )


def find_logs(
    sources: Iterable[SourceConfig], mounts: Callable[[SourceConfig], Iterable[Mounted]], warn: Callable[[str], None]
) -> list[Log]:
    """Of several paths to one file, one that names a trial wins, then one that is no symlink, then the first."""
    chosen: dict[object, tuple[tuple[bool, bool], Log]] = {}
    for source in sources:
        if source.path == STDIN:
            chosen[STDIN] = (True, True), Log(STDIN, "stdin", "stdin")
            continue
        for mounted, path, captures in _places(source, mounts, warn):
            try:
                info = os.lstat(path)
                if is_link := stat.S_ISLNK(info.st_mode):
                    info = os.stat(path)
            except OSError as error:
                warn(f"{path}: {error.strerror}")
                continue
            identity, merit = (info.st_dev, info.st_ino), (captures.trial is not None, not is_link)
            if mounted.admits(info) and (identity not in chosen or merit > chosen[identity][0]):
                chosen[identity] = merit, _log(path, captures, info, mounted)
    return [log for _, log in chosen.values()]


def _places(
    source: SourceConfig, mounts: Callable[[SourceConfig], Iterable[Mounted]], warn: Callable[[str], None]
) -> list[tuple[Mounted, str, Captures]]:
    """A path inside a container need not exist on the host."""
    places = []
    for mounted in mounts(source):
        with as_user(mounted.uid):
            places += [(mounted, *found) for found in PathPattern(mounted.source.path).walk()]
    direct = Mounted(source)
    return [(direct, *found) for found in _paths(source.path, (lambda _: None) if places else warn)] + places


def _paths(text: str, warn: Callable[[str], None]) -> Iterator[tuple[str, Captures]]:
    try:
        mode = os.stat(text).st_mode
    except OSError as error:
        mode, why_none = 0, f"{text}: {error.strerror}"
        if isinstance(error, FileNotFoundError):
            why_none = f"no file matches {text}"
    else:
        why_none = f"no file in {text}" if stat.S_ISDIR(mode) else f"{text}: not a regular file or a pipe"
    if stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or text in ("/dev/stdin", os.devnull):
        yield os.path.abspath(text), Captures()
        return
    found = False
    for match in PathPattern(text).walk(failed=lambda error: warn(f"{error.filename}: {error.strerror}")):
        found = True
        yield match
    if not found:
        warn(why_none)
