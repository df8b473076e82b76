"""Where an attempt runs, and how the next one comes about. All that differs between schedulers is behind `Site`."""

import os
import secrets
import time
from collections.abc import Iterable
from typing import Protocol

from logwatch.config.load import this_host
from logwatch.decisions.nodes import NodeNames
from logwatch.model.finding import NodeSource
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.wrapper.signals import Inbox

# Seconds.
FIRST_BACK_OFF = 1
MAX_BACK_OFF = 60
HEALTHY_RUN = 600
"""After an attempt this long, the back-off starts again."""


class Site(Protocol):
    trial: Trial
    node: str
    """The node of lines that name none."""
    node_source: NodeSource
    nodes: tuple[str, ...]
    """Every node of an attempt, or none if that is not known."""
    scheduler: str
    started_by_hand: bool
    """Whether this run is someone's decision to try the trial again, rather than a retry."""

    def own(self, nodes: Iterable[str]) -> list[str]:
        """Those of `nodes` on which an attempt that starts here is sure to run."""

    def obstacle(self, verdict: Verdict) -> str | None:
        """Why the retry that the verdict allows cannot happen."""

    def retry(self, verdict: Verdict, attempt: Attempt, inbox: Inbox) -> bool:
        """Brings the next attempt about, and returns whether this process is to run it."""


class LocalSite:
    """This host, with no scheduler. A retry is the command run again after a pause."""

    scheduler = "exec"
    nodes: tuple[str, ...] = ()
    started_by_hand = True

    def __init__(self, name: str | None, experiment: str | None, node: str | None) -> None:
        name = name or f"exec-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self.trial = Trial(f"{experiment}/{name}" if experiment else name, owner=str(os.getuid()))
        self.node = node or this_host()
        self.node_source: NodeSource = "flag" if node else "host"
        self._back_off = FIRST_BACK_OFF

    def own(self, nodes: Iterable[str]) -> list[str]:
        names = NodeNames([self.node]), NodeNames([this_host()])
        return [node for node in nodes if any(name.spelling(node) for name in names)]

    def obstacle(self, verdict: Verdict) -> str | None:
        if here := self.own(verdict.exclude_nodes):
            return f"this node, {here[0]}, is excluded; run the command on another"
        return None

    def retry(self, verdict: Verdict, attempt: Attempt, inbox: Inbox) -> bool:
        if (attempt.ended or 0) - attempt.started >= HEALTHY_RUN:
            self._back_off = FIRST_BACK_OFF
        deadline = time.monotonic() + self._back_off
        self._back_off = min(2 * self._back_off, MAX_BACK_OFF)
        while not inbox.stopped_by and (left := deadline - time.monotonic()) > 0:
            inbox.wait(left)
        return not inbox.stopped_by
