"""Tells where a file went when its path stopped leading to it, and whether it is still the same log there."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from logwatch.tailer.cursor import Log
from logwatch.tailer.file import FollowedFile
from logwatch.tailer.opening import as_user

_NUMBER = re.compile(r"[._-](?=[0-9][0-9_-]*$)")

Missed = tuple[FollowedFile, str, os.stat_result]
"""A file, and the path and status of one that took its place and was rotated away in turn, unseen."""


def continues(old: Log, new: Log) -> bool:
    """Whether a file that has been renamed, and would be `new` by its path, is still the log `old`."""
    same_attempt = (old.trial.id, old.attempt) == (new.trial.id, new.attempt)
    if same_attempt and (old.origin.node, old.origin.rank) == (new.origin.node, new.origin.rank):
        return True
    was, now = old.origin.file, new.origin.file
    rotated = os.path.dirname(was) == os.path.dirname(now) and _is_rotation(was, now)
    return rotated and (same_attempt or new.trial.id == now)


def trace(files: Iterable[FollowedFile]) -> list[Missed]:
    """Sets the whereabouts of retired files, listing each folder once. What was missed comes oldest first."""
    listing, missed = cache(_listing), []
    for file in files:
        found = None
        with suppress(OSError), as_user(file.log.read_as):
            folder, name = os.path.split(_behind_own_link(file.path))
            names, rotations = listing(folder, file.log.read_as)
            # Under an unrelated name, it may be another log that was given the inode.
            if _is_rotation(name, renamed := names.get(file.inode, "")):
                found = os.path.join(folder, renamed)
            # Only a file that was itself given a number shows that its numbered neighbours are rotations.
            if found and renamed in (numbered := rotations.get(name, ())):
                own = os.stat(found)
                for path in (os.path.join(folder, other) for other in numbered):
                    if _came_after(info := os.lstat(path), own):
                        missed.append((file, path, info))
        file.whereabouts = found
        file.deleted |= found is None and not file.is_open
    return sorted(missed, key=lambda one: one[2].st_mtime_ns)


def _is_rotation(was: str, now: str) -> bool:
    """As `a.log.1`, `a.log-20260101`, `a.1.log` and `a.log.old` are of `a.log`."""
    stem = os.path.splitext(was)[0]
    return len(now) > len(was) and now.startswith(stem) and now[len(stem)] in "._-"


def _came_after(info: os.stat_result, own: os.stat_result) -> bool:
    kin = stat.S_ISREG(info.st_mode) and info.st_uid == own.st_uid and info.st_ino != own.st_ino
    return kin and info.st_mtime_ns >= own.st_mtime_ns


def _listing(folder: str, uid: int | None) -> tuple[dict[int, str], dict[str, list[str]]]:
    """A folder's names by inode, and its numbered names by what they were before."""
    with os.scandir(folder) as entries:
        names = {entry.inode(): entry.name for entry in entries}
    rotations: dict[str, list[str]] = {}
    for name in names.values():
        for end in _NUMBER.finditer(name):
            rotations.setdefault(name[: end.start()], []).append(name)
    return names, rotations


def _behind_own_link(path: str) -> str:
    """A user's link is not resolved: a path that went round it would be opened without a check of their rights."""
    with suppress(OSError):
        link = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            if os.fstat(link).st_uid in (0, os.geteuid()):
                return os.path.join(os.path.dirname(path), os.readlink("", dir_fd=link))
        finally:
            os.close(link)
    return path
