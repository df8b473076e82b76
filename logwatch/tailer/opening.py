"""Opens paths that users chose, with no more rights than those users have."""

import ctypes
import errno
import os
import platform
import pwd
import stat
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
# The C library's setgroups changes every thread. The system call changes the caller alone.
_SYS_SETGROUPS = {"x86_64": 116, "aarch64": 159, "ppc64le": 81}
_SYS_OPENAT2, _RESOLVE_NO_SYMLINKS = 437, 4
_WITHOUT_LINKS = struct.pack("QQQ", os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC, 0, _RESOLVE_NO_SYMLINKS)
_NOBODY = 65534
_MAX_LINKS = 40
_AS_IS = nullcontext()


@lru_cache(maxsize=4096)
def _groups(uid: int) -> tuple[int, ...]:
    """The user's groups, primary first."""
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return (_NOBODY,)
    return (user.pw_gid, *os.getgrouplist(user.pw_name, user.pw_gid))


def _become(uid: int, gid: int, groups: tuple[int, ...]) -> bool:
    listed = (ctypes.c_uint * len(groups))(*groups)
    grouped = _libc.syscall(_SYS_SETGROUPS[platform.machine()], len(groups), listed) == 0
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)
    return bool(grouped) and (_libc.setfsuid(-1), _libc.setfsgid(-1)) == (uid, gid)


def as_user(uid: int | None) -> AbstractContextManager[None]:
    """Gives this thread the file rights of `uid`, and so no file capabilities. Only root has any to give up."""
    return _switched_to(uid) if uid and os.geteuid() == 0 else _AS_IS


@contextmanager
def _switched_to(uid: int) -> Iterator[None]:
    own, groups = tuple(os.getgroups()), _groups(uid)
    try:
        if not _become(uid, groups[0], groups):
            raise PermissionError(errno.EPERM, f"cannot read as uid {uid} without CAP_SETUID and CAP_SETGID")
        yield
    finally:
        _become(0, os.getegid(), own)


def _link_owners(path: str) -> set[int]:
    """The users whose symlinks lead the way to `path`."""
    owners: set[int] = set()
    here, ahead = "/", list(reversed(Path(path).parts))
    for _ in range(_MAX_LINKS):
        while ahead:
            step = os.path.normpath(os.path.join(here, ahead.pop()))
            if stat.S_ISLNK((info := os.lstat(step)).st_mode):
                owners.add(info.st_uid)
                ahead += reversed(Path(os.readlink(step)).parts)
                break
            here = step
        else:
            return owners - {0}
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)


def _check_reach(real: str, info: os.stat_result, uid: int) -> None:
    # A link through /proc/self/fd would lend the user our own descriptors, so the real path must be open to them.
    with as_user(uid):
        if not os.path.samestat(os.stat(real), info) or real.startswith("/proc/"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), real)
        os.close(os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))


def open_log(path: str, uid: int | None, inode: int) -> int:
    """As `open_regular`, for a path at which the regular file `inode` has been seen, if it still leads there."""
    # Most paths hold no symlink, and then one call does. Whatever stops it, the long way tells.
    with as_user(uid):
        fd: int = _libc.syscall(_SYS_OPENAT2, -1, os.fsencode(path), _WITHOUT_LINKS, len(_WITHOUT_LINKS))
    if fd >= 0:
        with suppress(OSError):
            if (info := os.fstat(fd)).st_ino == inode and stat.S_ISREG(info.st_mode):
                return fd
        os.close(fd)
    try:
        return _open(path, uid, inode)
    except PermissionError:
        if uid is not None or os.geteuid() != 0:
            raise
    # Root is nobody on a squashed mount, where the file's owner can still read it.
    return _open(path, os.lstat(path).st_uid, inode, borrowed=True)


def open_regular(path: str, uid: int | None = None) -> int:
    """A descriptor on a regular file. A FIFO or a device is never opened, so it can neither block nor react.

    Root opens as `uid` where one is given. Otherwise, whoever made a symlink on the path must be able to read its end.
    """
    return _open(path, uid)


def _open(path: str, uid: int | None, inode: int | None = None, borrowed: bool = False) -> int:
    """A `borrowed` uid did not choose the path, so its rights do not vouch for the links on it."""
    with as_user(uid):
        handle = os.open(path, os.O_PATH)
    try:
        info, link = os.fstat(handle), f"/proc/self/fd/{handle}"
        if not stat.S_ISREG(info.st_mode):
            raise OSError(errno.EINVAL, "not a regular file", path)
        if inode not in (None, info.st_ino):
            raise FileNotFoundError(errno.ENOENT, "replaced by another file", path)
        if os.geteuid() == 0 and (real := os.readlink(link)) != path:
            with as_user(uid):
                owners = _link_owners(path)
                # Links can be swapped after the open. If they were, their owners are not those of this file's path.
                if not os.path.samestat(os.stat(path), info) or os.path.realpath(path) == path:
                    raise OSError(errno.EAGAIN, "its links changed while it was opened", path)
            for owner in {uid} if uid and not borrowed else owners:
                _check_reach(real, info, owner)
        with as_user(uid):
            return os.open(link, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(handle)
