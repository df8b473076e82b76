"""Where a source's path inside a container lies on the host, by the layers' `bind_mounts`.

A user chooses their own mounts, so through those only that user's logs are found, with that user's rights.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import asdict, replace

from logwatch.config.schema import SourceConfig
from logwatch.policy.resources import BindMount
from logwatch.tailer.pattern import Captures, PathPattern, quote

WORK_FOLDER = "/run/determined/workdir"
"""Where a relative `container_path` lies."""
_NOTHING = Captures()


class Mounted(Struct, frozen=True):
    source: SourceConfig
    """With the host's path."""
    known: Captures = _NOTHING
    """Captured from the path of the user's layer, and written out in the source's."""
    uid: int | None = None
    """The user who chose the mount."""
    admits_root: bool = False
    """The folder is that user's, and their container may write to it as root."""

    def admits(self, info: os.stat_result) -> bool:
        return self.uid in (None, info.st_uid) or (self.admits_root and info.st_uid == 0)

    def complete(self, captures: Captures) -> Captures:
        if self.known == _NOTHING:
            return captures
        known = {name: value for name, value in asdict(self.known).items() if value is not None}
        return replace(captures, **known | {"spellings": captures.spellings + self.known.spellings})


def may_have_user_mounts(source: SourceConfig) -> bool:
    """A layer's path is the host's, so logs that lie in one tree with it need no mount."""
    folder = os.path.dirname(re.split(r"[*?\[{]", source.path)[0])
    return source.config is not None and not source.config.startswith(os.path.join(folder, ""))


def find_mounted(
    source: SourceConfig, operators: Sequence[BindMount], users: Callable[[str, int], Sequence[BindMount]]
) -> Iterator[Mounted]:
    """`users` gives all the mounts that hold under a user's layer, from its path and its owner."""
    if found := _on_host(source.path, operators):
        yield Mounted(replace(source, path=found[0]))
    if source.config is None or not may_have_user_mounts(source):
        return
    for path, known in PathPattern(source.config).walk():
        with suppress(OSError):
            # A master writes its users' configs as root.
            uid = os.lstat(path).st_uid or os.stat(os.path.dirname(path)).st_uid
            texts = {name: quote(value) for name, value in asdict(known).items() if isinstance(value, str)}
            found = _on_host(replace(known, **texts).fill(source.path), users(path, uid))
            if not found or found[1] in operators:
                continue
            if uid in (0, os.geteuid()):
                yield Mounted(replace(source, path=found[0]), known)
            else:
                admits_root = os.geteuid() == 0 and os.stat(found[1].host_path).st_uid == uid
                yield Mounted(replace(source, path=found[0]), known, uid, admits_root)


def _on_host(pattern: str, mounts: Sequence[BindMount]) -> tuple[str, BindMount] | None:
    """The innermost mount that holds the pattern counts."""
    points = {quote(os.path.normpath(os.path.join(WORK_FOLDER, one.container_path))): one for one in reversed(mounts)}
    for point in sorted(points, key=len, reverse=True):
        if f"{pattern}/".startswith(os.path.join(point, "")) and "\0" not in (host := points[point].host_path):
            return quote(host) + pattern[len(point.rstrip("/")) :], points[point]
    return None
