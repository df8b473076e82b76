"""Where an attempt runs, and how the next one comes about. All that differs between schedulers is behind `Site`."""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from signal import Signals

from logwatch.config.load import this_host
from logwatch.decisions.nodes import NodeNames
from logwatch.model.finding import NodeSource
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.wrapper.history import History
from logwatch.wrapper.signals import Inbox

# Seconds.
FIRST_BACK_OFF = 1
MAX_BACK_OFF = 60
HEALTHY_RUN = 600
"""After an attempt this long, the back-off starts again."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the command line says."""

    argv: Sequence[str]
    trial: str | None
    experiment: str | None
    node: str | None


class Site:
    """This host, with no scheduler: a retry is the command run again after a pause. Schedulers override it."""

    scheduler = "exec"
    nodes: tuple[str, ...] = ()
    """Every node of an attempt, or none if that is not known."""
    environment: Mapping[str, str] = {}
    """Defaults for the command's."""
    in_place = True
    """The next attempt would run on the same nodes, under this process."""

    def __init__(self, request: Request, say: Callable[[str], None]) -> None:
        name = request.trial or f"exec-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self.experiment = request.experiment
        self.trial = Trial(f"{self.experiment}/{name}" if self.experiment else name, owner=str(os.getuid()))
        self.node: str | None = request.node or this_host()
        """The node of lines that name none."""
        self.node_source: NodeSource = "flag" if request.node else "host"
        self._say = say
        self._back_off = FIRST_BACK_OFF

    def take_up(self, history: History) -> bool:
        """Squares the history with what the scheduler knows. Returns whether this run retries its last attempt."""
        return False

    def starts_afresh(self, verdict: Verdict, latest: Attempt) -> bool:
        """Whether someone has chosen to run a trial again that had come to its end."""
        return not verdict.retry or verdict.outcome == "succeeded" or bool(self.own(verdict.exclude_nodes))

    def own(self, nodes: Iterable[str]) -> list[str]:
        """Those of `nodes` on which an attempt that starts here is sure to run."""
        names = [NodeNames([name]) for name in self.nodes or (self.node or "", this_host())]
        return [node for node in nodes if any(name.spelling(node) for name in names)]

    def step_aside(self, verdict: Verdict, history: History) -> bool:
        """Before the command first runs: whether the trial has been sent elsewhere, off an excluded node."""
        return False

    def watch(self, report: Report) -> None:
        """Gets each report while the attempt runs."""

    def forwards(self, number: Signals) -> bool:
        """Whether the command is to get a signal that was sent to this process alone."""
        return True

    def conclude(self, attempt: Attempt, report: Report) -> Attempt:
        """An attempt that has ended, with what the scheduler knows of it."""
        return attempt

    def why_unplaceable(self, excluded: Sequence[str]) -> str | None:
        return None

    def obstacle(self, verdict: Verdict) -> str | None:
        """Why the retry that the verdict allows cannot happen."""
        if here := self.own(verdict.exclude_nodes):
            return f"this node, {here[0]}, is excluded; run the command on another"
        return None

    def retry(self, verdict: Verdict, attempt: Attempt, inbox: Inbox) -> bool:
        """Brings the next attempt about, and returns whether this process is to run it."""
        self._say(f"retrying{without(verdict)}")
        if (attempt.ended or 0) - attempt.started >= HEALTHY_RUN:
            self._back_off = FIRST_BACK_OFF
        deadline = time.monotonic() + self._back_off
        self._back_off = min(2 * self._back_off, MAX_BACK_OFF)
        while not inbox.stopped_by and (left := deadline - time.monotonic()) > 0:
            inbox.wait(left)
        return not inbox.stopped_by

    def leave(self, verdict: Verdict, attempt: Attempt, status: int) -> int:
        """After the last attempt of this process. Returns the status to exit with."""
        return status


def without(verdict: Verdict) -> str:
    return f" without {','.join(verdict.exclude_nodes)}" if verdict.exclude_nodes else ""
