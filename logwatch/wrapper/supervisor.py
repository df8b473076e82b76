"""Sees one attempt through, from its start until its processes are gone and its output has been read."""

import os
import select
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from signal import Signals

from logwatch.wrapper.activity import TICK, Activity, Clock
from logwatch.wrapper.processes import Family, group_of, send, start_command, start_helper
from logwatch.wrapper.relay import Relay, open_channels
from logwatch.wrapper.signals import Inbox
from logwatch.wrapper.watcher import Update, Watcher

# Seconds.
GRACE = 10.0
"""From TERM to KILL."""
SIGNALLED_GRACE = 30.0
"""The same once we have been signalled ourselves, when a shell's children may be writing a checkpoint."""
KILL_WAIT = 10.0
"""A process that is stuck in a driver outlives KILL."""
REPORT_WAIT = 10.0
"""For the watcher to catch up with an attempt that has ended."""


class Supervisor:
    """`on_update` gets each of the watcher's reports, and returns whether a policy ends the attempt."""

    def __init__(
        self,
        inbox: Inbox,
        stall: float | None,
        on_update: Callable[[Update], bool],
        forwards: Callable[[Signals], bool],
    ) -> None:
        self.activity = Activity()
        self.stalled = self.terminated = False
        self.problems: list[str] = []
        self.survivors: list[int] = []
        self._inbox = inbox
        self._stall = stall
        self._on_update = on_update
        self._forwards = forwards
        self._family = Family()
        self._updates: Connection[None, Update | str] | None = None
        self._complete = False

    def run(self, argv: Sequence[str], environment: Mapping[str, str], watcher: Callable[[Activity], Watcher]) -> int:
        """Returns the command's exit code, negative for a signal."""
        channels = open_channels()
        copy_out, copy_in = socket.socketpair(type=socket.SOCK_SEQPACKET)
        control, relay_control = socket.socketpair()
        self._updates, publisher = Pipe(duplex=False)

        def watch() -> None:
            try:
                watcher(self.activity).run(copy_in, publisher.send)
            except Exception as error:
                publisher.send(repr(error))

        def relay() -> None:
            Relay(channels, copy_out, relay_control, self.activity).run()

        read_ends = [channel.read_end for channel in channels]
        track = self._family.track
        self._relay = track(start_helper(relay, [*read_ends, copy_out.fileno(), relay_control.fileno()]))
        self._watcher = track(start_helper(watch, [copy_in.fileno(), publisher.fileno()]))
        for end in (copy_out, copy_in, relay_control, publisher):
            end.close()
        too_early = self._inbox.wait(0)
        try:
            outputs = {number: channel.write_end for channel in channels for number in channel.serves}
            self._command = track(start_command(argv, environment, outputs))
        except BaseException:
            self._kill_helpers()
            raise
        finally:
            for descriptor in (*read_ends, *(channel.write_end for channel in channels)):
                os.close(descriptor)

        for number, _ in too_early:
            self._forward(number, group_wide=False)
        self._await_command()
        ended_by_us = self._family.runs(self._command)
        # A command that has failed may have left a `tee` or a launcher's last words behind.
        if not ended_by_us and not self._inbox.stopped_by:
            self._await_output(control)
        if self._family.exit_codes[self._command] != 0 or self._inbox.stopped_by:
            self._end_processes()
        self._await_output(control)
        control.close()
        self._await_report()
        self.terminated &= ended_by_us
        self._kill_helpers()
        exit_code = self._family.exit_codes[self._command]
        return -Signals.SIGKILL if exit_code is None else exit_code

    def _await_command(self) -> None:
        clock = Clock(self.activity)
        while self._family.runs(self._command):
            self.stalled = self._stall is not None and clock.silence() >= self._stall and not self._inbox.stopped_by
            if self.stalled or self.terminated:
                return
            self._step(TICK)

    def _end_processes(self) -> None:
        send(members := self._members(), Signals.SIGTERM)
        send(members, Signals.SIGCONT)
        deadline = time.monotonic() + (SIGNALLED_GRACE if self._inbox.stopped_by else GRACE)
        while (members := self._members()) and time.monotonic() < deadline + KILL_WAIT:
            if time.monotonic() >= deadline:
                send(members, Signals.SIGKILL)
            self._step(TICK)
        self.survivors = members

    def _await_output(self, control: socket.socket) -> None:
        """A slow reader of our output is waited for, unless someone tells us to stop meanwhile."""
        with suppress(OSError):
            control.send(b".")
        stops = self._inbox.stops
        while not select.select([control], [], [], 0)[0] and (self._inbox.stops == stops or not self.activity.writing):
            self._step(TICK, control.fileno())

    def _await_report(self) -> None:
        """The first signal to stop does not cut this short: a scheduler sends one, and may yet run the trial again."""
        deadline = time.monotonic() + REPORT_WAIT
        stops = max(self._inbox.stops, 1)
        while self._updates and time.monotonic() < deadline and self._inbox.stops <= stops:
            self._step(TICK)
        if not self._complete and not self.problems:
            self.problems.append("matching did not finish" if self._updates else "matching crashed")

    def _kill_helpers(self) -> None:
        send(filter(self._family.runs, (self._relay, self._watcher)), Signals.SIGKILL)

    def _members(self) -> list[int]:
        return self._family.members(but=(self._relay, self._watcher, self._inbox.witness))

    def _step(self, seconds: float, *descriptors: int) -> None:
        if self._updates:
            descriptors = (*descriptors, self._updates.fileno())
        for number, group_wide in self._inbox.wait(seconds, *descriptors):
            self._forward(number, group_wide)
        self._family.reap()
        if self._updates and self._updates.poll():
            self._receive(self._updates)

    def _forward(self, number: Signals, group_wide: bool) -> None:
        group = group_of(self._command) if self._family.runs(self._command) else None
        if group is None or (group_wide and group == os.getpgrp()) or not self._forwards(number):
            return
        if number in (Signals.SIGINT, Signals.SIGQUIT):
            # As from the keyboard: a shell acts on these only once its foreground child has died of them.
            send([pid for pid in self._members() if group_of(pid) == group], number)
        else:
            send([self._command], number)

    def _receive(self, updates: "Connection[None, Update | str]") -> None:
        try:
            message = updates.recv()
        except (EOFError, OSError):
            updates.close()
            self._updates = None
            return
        if isinstance(message, str):
            self.problems.append(f"matching failed: {message}")
            return
        self._complete = message.report.complete
        if self._complete and message.skipped:
            self.problems.append("matching fell behind and skipped some output")
        self.terminated |= self._on_update(message)
