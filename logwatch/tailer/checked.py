"""The bytes of one file, by inode, each given out only while the file still holds those that came before."""

import fcntl
import os
from contextlib import suppress

from xxhash import xxh3_64, xxh3_64_intdigest

from logwatch.pipeline.reader import BLOCK_BYTES
from logwatch.tailer.cursor import Cursor

HEAD_BYTES = 64 * 1024
CHECK_BYTES = 256
_LOOK_BYTES = 4096
_ZEROS = bytes(CHECK_BYTES)
_FS_IOC_GETVERSION = 0x80087601


class Rewritten(Exception):
    """The bytes before the offset are no longer those that were read."""


def _generation(fd: int) -> int:
    """Differs between two files that had the same inode number, on file systems that keep it."""
    try:
        return int.from_bytes(fcntl.ioctl(fd, _FS_IOC_GETVERSION, bytes(8))[:4], "little")
    except OSError:
        return 0


class CheckedBytes:
    __slots__ = ("_generation", "_hasher", "_head", "_last", "_tail", "fd", "more", "offset")

    def __init__(self, cursor: Cursor) -> None:
        self.offset, self._generation = cursor.offset, cursor.generation
        self._head, self._tail = cursor.head, cursor.tail
        self.fd = -1
        self.more = False
        """Whether the last read left something for the next."""
        self._hasher: xxh3_64 | None = None
        self._last = b""

    def fingerprint(self) -> tuple[int, int, int]:
        """The inode's generation, and hashes of the first and the last bytes that were read."""
        if self._hasher is not None:
            self._head, self._tail = self._hasher.intdigest(), xxh3_64_intdigest(self._last)
        return self._generation, self._head, self._tail

    def rest(self) -> None:
        """Frees its memory until the next `confirm`."""
        self.fingerprint()
        self._hasher, self._last = None, b""

    def close(self) -> None:
        self.rest()
        fd, self.fd = self.fd, -1
        if fd >= 0:
            with suppress(OSError):
                os.close(fd)

    def rewind(self) -> None:
        self._generation, self.offset, self._hasher, self._last = _generation(self.fd), 0, xxh3_64(), b""

    def is_same_inode(self) -> bool:
        return _generation(self.fd) == self._generation

    def confirm(self) -> bool:
        """Whether the file holds what was read. Reading needs this or `rewind` once it has been opened."""
        if not self.offset:
            self.rewind()
            return True
        hasher, last = xxh3_64(os.pread(self.fd, min(self.offset, HEAD_BYTES), 0)), self.before(CHECK_BYTES)
        if (_generation(self.fd), hasher.intdigest(), xxh3_64_intdigest(last)) != self.fingerprint():
            return False
        self._hasher, self._last = hasher, last
        return True

    def before(self, length: int) -> bytes:
        length = min(length, self.offset)
        return os.pread(self.fd, length, self.offset - length)

    def read(self, limit: int) -> bytes:
        """The next block, or nothing at the end."""
        assert self._hasher is not None
        last, offset = self._last, self.offset
        if self.more and limit > _LOOK_BYTES:
            # A block that ends with a line is matched as it is. Any other must be copied.
            look = os.pread(self.fd, _LOOK_BYTES, offset + limit - _LOOK_BYTES)
            if len(look) == _LOOK_BYTES and (end := look.rfind(b"\n") + 1):
                limit -= _LOOK_BYTES - end
        # The check comes with the read or after it, so no truncation can fall between the two unseen.
        if self.more or not last:
            data = os.pread(self.fd, limit, offset)  # A second call costs less than copying a full block.
            intact = not last or self.before(len(last)) == last
        else:
            data = os.pread(self.fd, len(last) + limit, offset - len(last))
            intact, data = data.startswith(last), data[len(last) :]
        if not intact:
            raise Rewritten
        self.more = len(data) == limit
        if data and not data[-1] and not (self.more and self._text_follows()):
            # NFS shows zeros for bytes that have not arrived yet, so zeros at the end are read again.
            data = data.rstrip(b"\0")
            self.more = self.more and bool(data)
        if offset < HEAD_BYTES:
            self._hasher.update(memoryview(data)[: HEAD_BYTES - offset])
        self.offset += len(data)
        self._last = data[-CHECK_BYTES:] if len(data) >= CHECK_BYTES else (last + data)[-CHECK_BYTES:]
        if self.more and self._last == _ZEROS and self.offset >= HEAD_BYTES:
            with suppress(OSError):
                self.offset = os.lseek(self.fd, self.offset, os.SEEK_DATA)
        return data

    def _text_follows(self) -> bool:
        start = max(self.offset, os.fstat(self.fd).st_size - BLOCK_BYTES)
        end = os.pread(self.fd, BLOCK_BYTES, start)
        return end != bytes(len(end))
