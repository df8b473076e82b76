"""Passes the command's output on, and only then offers a copy to the watcher, for which it never waits."""

import errno
import fcntl
import os
import select
import signal
import socket
import termios
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from logwatch.text import OWN_PREFIX
from logwatch.wrapper.activity import Activity

CHUNK_BYTES = 1 << 16
BACKLOG_BYTES = 256 << 20
"""How far the watcher may fall behind. Past that it loses the oldest output, since the ending matters most."""
LINGER = 2.0
"""Seconds for which output is still passed on once the command has ended, if something holds its pipe open."""
CATCH_UP = 5.0
"""Seconds for which the watcher may then work through its backlog, before it has to skip to the ending."""
GAP = 0
"""A message to the watcher is one byte, the stream's descriptor number or this, and then a chunk."""

_MESSAGE_COST = 64
_ENDING_BYTES = 2 << 20


@dataclass
class Channel:
    """A pipe, or a pty if `target` is a terminal."""

    target: int
    serves: tuple[int, ...]
    read_end: int
    write_end: int
    terminal: bool
    warned: bool = False

    @classmethod
    def open(cls, *serves: int) -> "Channel":
        if os.isatty(serves[0]):
            with suppress(OSError, termios.error):
                channel = cls(serves[0], serves, *os.openpty(), terminal=True)
                modes = termios.tcgetattr(channel.target)
                modes[1] &= ~termios.OPOST  # The real terminal turns \n into \r\n. Twice would change the bytes.
                termios.tcsetattr(channel.write_end, termios.TCSANOW, modes)
                channel.resize()
                return channel
        return cls(serves[0], serves, *os.pipe(), terminal=False)

    def resize(self) -> bool:
        """Gives the pty the terminal's size, and returns whether that changed it."""
        with suppress(termios.error):
            if (size := termios.tcgetwinsize(self.target)) != termios.tcgetwinsize(self.read_end):
                termios.tcsetwinsize(self.read_end, size)
                return True
        return False

    @property
    def capacity(self) -> int:
        return 2 * CHUNK_BYTES if self.terminal else fcntl.fcntl(self.read_end, fcntl.F_GETPIPE_SZ)


def open_channels() -> list[Channel]:
    """Streams that lead to one place share one channel, which is the only way to keep their order."""
    return [Channel.open(1, 2)] if os.path.sameopenfile(1, 2) else [Channel.open(1), Channel.open(2)]


class Backlog:
    """Messages that the watcher has not taken yet."""

    def __init__(self, watcher: socket.socket, limit: int = BACKLOG_BYTES) -> None:
        self._watcher = watcher
        self._limit = limit
        self._messages: deque[bytes] = deque()
        self._size = 0
        self._gap = False

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, stream: int, data: bytes) -> None:
        self._messages.append(bytes([stream]) + data)
        self._size += len(self._messages[-1]) + _MESSAGE_COST
        self._trim(self._limit)

    def finish(self) -> None:
        deadline = time.monotonic() + CATCH_UP
        while self and (left := deadline - time.monotonic()) > 0:
            select.select([], [self._watcher], [], left)
            self.send()
        self._trim(_ENDING_BYTES)
        self.send(wait=True)

    def send(self, wait: bool = False) -> None:
        flags = 0 if wait else socket.MSG_DONTWAIT
        try:
            if self._gap:
                self._watcher.send(bytes([GAP]), flags)
                self._gap = False
            while self._messages:
                self._watcher.send(self._messages[0], flags)
                self._pop()
        except BlockingIOError:
            pass
        except OSError:
            self._messages.clear()
            self._size = 0

    def _trim(self, size: int) -> None:
        while self._size > size:
            self._pop()
            self._gap = True

    def _pop(self) -> None:
        self._size -= len(self._messages.popleft()) + _MESSAGE_COST


class Relay:
    """`control` brings one byte when the command has ended, and is shut down once all output has been passed on."""

    def __init__(
        self, channels: list[Channel], watcher: socket.socket, control: socket.socket, activity: Activity
    ) -> None:
        self._channels = {channel.read_end: channel for channel in channels}
        self._watcher = watcher
        self._control = control
        self._activity = activity
        self._backlog = Backlog(watcher)
        self._epoll = select.epoll()  # It lists descriptors in the order in which they became ready.

    def run(self) -> None:
        signal.signal(signal.SIGWINCH, self._resize)
        signal.signal(signal.SIGCONT, self._resize)
        for descriptor in (*self._channels, self._control.fileno()):
            os.set_blocking(descriptor, False)
            self._epoll.register(descriptor, select.EPOLLIN)
        self._follow()
        for channel in list(self._channels.values()):
            self._drain(channel)
        self._control.close()
        self._backlog.finish()

    def _follow(self) -> None:
        deadline = None
        while self._channels and (deadline is None or time.monotonic() < deadline):
            waiting = bool(self._backlog)
            if waiting:
                self._epoll.register(self._watcher, select.EPOLLOUT)
            ready = dict(self._epoll.poll(None if deadline is None else max(deadline - time.monotonic(), 0)))
            if waiting:
                self._epoll.unregister(self._watcher)
            channels = [self._channels[descriptor] for descriptor in ready if descriptor in self._channels]
            for channel, data in [(channel, self._read(channel)) for channel in channels]:
                self._pass_on(channel, data)
            if self._control.fileno() in ready:
                self._epoll.unregister(self._control)
                if self._control.recv(1):  # Otherwise the supervisor has died, and the command runs on.
                    deadline = time.monotonic() + LINGER
            self._backlog.send()

    def _drain(self, channel: Channel) -> None:
        """What the command wrote before it ended is passed on, however slow our reader is."""
        left = channel.capacity
        while left > 0 and channel.read_end in self._channels and (data := self._read(channel)):
            self._pass_on(channel, data)
            left -= len(data)
        self._close(channel)

    def _read(self, channel: Channel) -> bytes:
        try:
            if data := os.read(channel.read_end, CHUNK_BYTES):
                return data
        except BlockingIOError:
            return b""
        except OSError:  # A pty's way to say that it has no writers left.
            pass
        self._close(channel)
        return b""

    def _pass_on(self, channel: Channel, data: bytes) -> None:
        if not data:
            return
        self._activity.begin_write()
        try:
            _write(channel.target, data)
        except OSError as error:
            if isinstance(error, ConnectionError) or (channel.terminal and error.errno == errno.EIO):
                self._activity.note_reader_gone()
                self._close(channel)  # The command's next write fails as this one did.
            elif not channel.warned:
                channel.warned = True
                with suppress(OSError):
                    _write(2, f"{OWN_PREFIX}some of the command's output is lost: {error.strerror}\n".encode())
        if 2 in channel.serves:
            self._activity.note_stderr(data)
        self._activity.end_write()
        self._backlog.add(channel.target, data)

    def _close(self, channel: Channel) -> None:
        if self._channels.pop(channel.read_end, None):
            self._epoll.unregister(channel.read_end)
            os.close(channel.read_end)

    def _resize(self, *_: object) -> None:
        if [channel for channel in self._channels.values() if channel.terminal and channel.resize()]:
            os.killpg(0, signal.SIGWINCH)  # The command may have asked for the size before its pty had it.


def _write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
