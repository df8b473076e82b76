"""What launchers, schedulers and shells say of a job's end."""

import re
from collections.abc import Iterator
from signal import Signals
from typing import Literal

from msgspec import Struct

from logwatch.model.ending import signal_of
from logwatch.pipeline.ending.aftermath import FLUSH_BYTES, aftermath
from logwatch.pipeline.ending.tail import Tail

Event = Literal["root", "peer", "worker", "task", "exit", "signalled", "step", "preempted", "requeued", "cancelled"]
"""root, peer: the entries of torchrun's summary. worker: a failure that torchrun may yet restart. task: srun's
report of one. exit: any other failed process. signalled: the launcher itself was. step: Slurm ended a job step.
"""

_SHELL_SIGNALS = {
    "Killed": 9,
    "Out Of Memory": 9,
    "Terminated": 15,
    "Segmentation fault": 11,
    "Bus error": 7,
    "Aborted": 6,
    "Illegal instruction": 4,
    "Floating point exception": 8,
    "Hangup": 1,
    "Interrupt": 2,
    "KeyboardInterrupt": 2,
}
_SAID = "(?P<signal>" + "|".join(_SHELL_SIGNALS) + ")"
_CODE = r"(?P<code>-?\d{1,9})"
_SIGNAL = r"(?P<signal>SIG[A-Z0-9]+|\d{1,2})"
_TASKS = r"srun: error: (?P<host>[\w.-]+): tasks? (?P<tasks>[\d,-]+): "
_MPI_PROCESS = r"rank (?P<rank>\d{1,9}) with PID \d+ on node (?P<host>\S+)"
_CANCELLED = r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO "

# A literal that finds the line, what the line means, and its pattern. The first that matches a line holds.
_FORMS: tuple[tuple[str, Event, str], ...] = (
    ("exitcode", "peer", rf"^\s*exitcode\s*: {_CODE}"),
    ("exitcode", "worker", rf"failed \(exitcode: {_CODE}\) local_rank"),
    ("ChildFailedError", "exit", r"ChildFailedError(?::|$)"),
    ("SignalException", "signalled", rf"SignalException: Process \d+ got signal: {_SIGNAL}"),
    (" death signal", "signalled", rf"Received (?:Signals\.)?{_SIGNAL} death signal"),
    ("srun: ", "task", rf"{_TASKS}(?:Exited with exit code {_CODE}|{_SAID})"),
    (" CANCELLED AT ", "preempted", _CANCELLED + "PREEMPTION"),
    (" CANCELLED AT ", "requeued", _CANCELLED + "JOB REQUEUE"),
    (" CANCELLED AT ", "cancelled", _CANCELLED + r"(?:TIME LIMIT|NODE FAILURE)|\*\*\* JOB \S+ ON \S+ CANCELLED AT "),
    (" CANCELLED AT ", "step", r"\*\*\* STEP \S+ ON \S+ CANCELLED AT "),
    ("Detected ", "exit", r"Detected \d+ oom[-_](?P<signal>kill) event"),
    ("exited on signal", "exit", rf"{_MPI_PROCESS} exited on signal {_SIGNAL}"),
    ("on signal", "exit", rf"(?:^|exited )on signal {_SIGNAL} \("),
    ("Exit code:", "exit", rf"^\s+Exit code:\s+{_CODE}$"),
    ("with return code", "exit", rf"exits with return code = {_CODE}"),
    ("exited with exit code", "exit", rf"pdsh@\S+ (?P<host>[\w.-]+): ssh exited with exit code {_CODE}"),
    ("ProcessRaisedException", "exit", r"ProcessRaisedException(?::|$)"),
    ("terminated with ", "exit", rf"\d terminated with (?:signal {_SIGNAL}|(?:exit )?code {_CODE})"),
    ("CalledProcessError", "exit", rf"CalledProcessError: .*(?:exit status {_CODE}|died with <Signals\.{_SIGNAL})"),
    ("RuntimeError: Engine ", "exit", r"RuntimeError: Engine (?:core initialization failed|process failed to start)"),
    ("Horovod detected", "exit", r"Horovod detected that one or more processes exited with non-zero status"),
    ("HYDRA_FULL_ERROR", "exit", r"^Set the environment variable HYDRA_FULL_ERROR=1"),
    ("Fatal Python error", "exit", rf"Fatal Python error: {_SAID}"),
    ("KeyboardInterrupt", "cancelled", r"^(?:\^C)?KeyboardInterrupt\b"),
    *(
        (said, "exit", rf"(?:^|line \d+: +\d+ |\]\s*)(?P<signal>{said})(?: +\(core dumped\)|:? \d+$|\s*$|  )")
        for said in ("Killed", "Terminated", "Segmentation fault", "Bus error", "Aborted", "Illegal instruction")
    ),
)  # fmt: skip
_LITERALS = tuple(dict.fromkeys(literal for literal, _, _ in _FORMS))
_MAX_ENDS = 16
_STARTS = ("Setting OMP_NUM_THREADS environment variable", "[runner.py:")
_ENTRY = re.compile(r"\s*(?:host\s*: (?P<host>\S+)|rank\s*: (?P<rank>\d{1,9}) |(?P<root>Root Cause))")
_MPI_RANK = re.compile(r"Process name: \[.*,(\d{1,9})\]")


class Exit(Struct, kw_only=True):
    index: int
    event: Event
    code: int | None = None
    signal: int | None = None
    rank: int | None = None
    host: str | None = None
    tasks: str = ""
    """As srun writes them: `0-3,8`."""


def find_exits(tail: Tail) -> list[Exit]:
    return [found for index in tail.find(_LITERALS) for found in _parse(tail, index)]


def run_start(tail: Tail, exits: list[Exit], last_error: int) -> int:
    """The index at which the last run begins. A requeue or a restart appends to the log of the run before."""
    banners = tail.find(_STARTS) if exits else []
    start = max((found.index + 1 for found in exits if banners and found.index < banners[-1]), default=0)
    # One process's failure is often followed by the others' last steps, so only the last of those can end a run.
    ends = [found for found in exits[:-1] if found.event not in ("root", "peer", "worker", "task")] + exits[-1:]
    for found in reversed(ends[-_MAX_ENDS:]):
        if found.index < start:
            break
        after = aftermath(tail, found.index).after
        if found.event == "worker" and after != "nothing":
            return found.index + 1
        if after != "progress":
            continue
        # A job that is told to stop may still finish its step and save a checkpoint.
        told = found.event in ("preempted", "requeued", "cancelled", "signalled", "step")
        if found is exits[-1] and (not told or tail.bytes_after(found.index) > FLUSH_BYTES):
            return found.index + 1
        if last_error > found.index and aftermath(tail, found.index, last_error).after == "progress":
            return found.index + 1
    return start


def summarize(exits: list[Exit], culprit: bool) -> tuple[Literal["failed", "preempted", "killed"] | None, int | None]:
    """The outcome, and the signal to blame. `culprit` tells whether some rank ended with an error of its own."""
    exits = _without_fallout(exits)
    events = {found.event for found in exits}
    if "preempted" in events:
        return "preempted", None
    if "requeued" in events and exits[0].event not in ("root", "peer", "worker", "task", "exit"):
        return "preempted", None
    if "cancelled" in events or events == {"step"}:
        return "killed", None
    # torchrun itself ends the peers of a failed worker, so their signals matter only if no rank is at fault.
    blamed = [
        found
        for found in exits
        if found.signal
        and (found.event != "peer" or (not culprit and found.signal != Signals.SIGTERM))
        and (found.event != "worker" or "root" not in events)
    ]
    if blamed and blamed[0] is exits[0] and blamed[0].event == "signalled":
        if "step" in events or blamed[0].signal != Signals.SIGTERM:
            return "killed", blamed[0].signal
        return "preempted", blamed[0].signal
    return "failed" if exits else None, blamed[0].signal if blamed else None


def _without_fallout(exits: list[Exit]) -> list[Exit]:
    """Once a task has failed, srun and mpirun signal the others, and a requeue cancels what is left."""
    first = next((found for found in exits if found.event == "task"), None)
    if first is None or first.signal or any(found.event == "signalled" for found in exits[: exits.index(first)]):
        return exits
    ending = min((found.index for found in exits if found.event == "step"), default=exits[-1].index)
    return [
        found
        for found in exits
        if found.index <= first.index
        or not (found.signal == Signals.SIGTERM or (found.index > ending and found.event != "preempted"))
    ]


def _parse(tail: Tail, index: int) -> Iterator[Exit]:
    text = tail[index].text
    for literal, event, pattern in _FORMS:
        if literal in text and (match := re.search(pattern, text)):
            parts = match.groupdict()
            found = Exit(index=index, event=event, signal=_signal(parts), host=parts.get("host"))
            found.tasks = parts.get("tasks") or ""
            found.code, found.rank = (int(parts[key]) if parts.get(key) else None for key in ("code", "rank"))
            if event == "peer":
                _read_entry(tail, found)
            elif literal == "Exit code:" and (name := _MPI_RANK.search(tail[max(0, index - 1)].text)):
                found.rank = int(name[1])
            yield found
            return


def _read_entry(tail: Tail, found: Exit) -> None:
    """Adds what the lines above `exitcode` say in torchrun's summary."""
    for seen, (_, text) in enumerate(tail.beside(found.index, -40)):
        if seen > 5 or "exitcode" in text:
            break
        if entry := _ENTRY.match(text):
            found.host = found.host or entry["host"]
            found.rank = int(entry["rank"]) if entry["rank"] else found.rank
            found.event = "root" if entry["root"] else found.event


def _signal(parts: dict[str, str | None]) -> int | None:
    if said := parts.get("signal"):
        return int(said) if said.isdigit() else _SHELL_SIGNALS.get(said) or int(getattr(Signals, said, 9))
    return signal_of(int(parts.get("code") or 0))
