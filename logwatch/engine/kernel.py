"""The kernel log as a source. Its cursor is a boot and a record number, so a restart neither replays nor misses."""

import asyncio
import logging
import os
import re
import time
from collections import deque
from pathlib import Path

from msgspec import Struct

from logwatch.engine.draft import Draft
from logwatch.engine.engine import Engine
from logwatch.engine.gpus import DRIVER, Gpus
from logwatch.engine.recorder import DRAFT_SECONDS
from logwatch.errors import UsageError
from logwatch.matcher.matcher import matcher_for
from logwatch.model.finding import Finding
from logwatch.model.trial import Attempt, Limits, Trial
from logwatch.pipeline.tally import Origin, finding_of
from logwatch.tailer.cursor import Layering

log = logging.getLogger(__name__)

KMSG = "/dev/kmsg"
_RECORD = re.compile(rb"^(\d+),(\d+),(\d+),[^;\n]*;(.*)", re.MULTILINE)
_BATCH = 512
_REMEMBERED_FAULTS = 1024


class KernelCursor(Struct, frozen=True):
    boot: str
    attempt: int = 0
    """Counts boots: each is one attempt of the node's own trial."""
    next_record: int = 0


def kernel_trial(node: str) -> Trial:
    """Holds a node's kernel findings, which are evidence against it whatever was running."""
    return Trial(f"kernel/{node}", "kernel")


class KernelLog:
    def __init__(self, engine: Engine, path: str = KMSG, boot: str | None = None, driver: str = DRIVER) -> None:
        self._open(path)
        self._engine, self._origin = engine, Origin(path, engine.node, "kernel")
        self._gpus = Gpus(driver)
        boot = boot or Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        stored = engine.ledger.recall("kernel", KernelCursor) or KernelCursor(boot)
        self._cursor = stored if stored.boot == boot else KernelCursor(boot, stored.attempt + 1)
        self.layering = Layering()
        """What lies above the operator's files, where a scheduler holds layers of the operator's too."""
        self._faults: deque[tuple[float, Finding]] = deque(maxlen=_REMEMBERED_FAULTS)
        engine.before_barrier.append(self.read)

    def _open(self, path: str) -> None:
        try:
            self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise UsageError(f"kernel: cannot read {path}: {error.strerror} (it takes root with CAP_SYSLOG)") from None

    async def run(self) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._fd, ready.set)
        try:
            while True:
                await ready.wait()
                ready.clear()
                self.read(1)
                await self._engine.recorder.commit_or_wait()
                await asyncio.sleep(0.01)
        finally:
            loop.remove_reader(self._fd)
            self._engine.before_barrier.remove(self.read)
            os.close(self._fd)

    def read(self, batches: int = 64) -> None:
        """Takes in the waiting records. They become durable, with their cursor, at the recorder's next commit."""
        for _ in range(batches * _BATCH):
            try:
                data = os.read(self._fd, 16384)
            except BlockingIOError:
                return
            except BrokenPipeError:
                log.warning("the kernel overwrote records before they could be read")
                continue
            if not data:
                return
            self._engine.recorder.totals["read_bytes"] += len(data)
            for priority, number, micros, text in _RECORD.findall(data):
                self._take(int(priority), int(number), int(micros) / 1e6, text)

    def catch_up(self, attempt: Attempt, until: float) -> None:
        """Gives an attempt the faults that were logged while it ran. Call it once, before the attempt is recorded."""
        self.read()
        draft = self._engine.recorder.draft(attempt.trial, attempt.number)
        for at, finding in self._faults:
            if attempt.started <= at <= until:
                draft.faulted[finding.policy] = at
                self._engine.recorder.add(draft, finding)

    def _take(self, priority: int, number: int, uptime: float, text: bytes) -> None:
        # Programs that write to the kernel log get another facility, and are no evidence against the node.
        if number < self._cursor.next_record or priority >= 8:
            return
        engine, recorder = self._engine, self._engine.recorder
        matches = matcher_for(engine.catalog.policies(self.layering)).search(text + b"\n", number).matches
        matches = [match for match in matches if match.policy.action != "cancel_retries"]
        if not matches:
            return
        at = time.time() - time.monotonic() + uptime
        trial, boot = kernel_trial(engine.node), self._cursor.attempt
        own = recorder.draft(trial, boot)
        if own.attempt.scheduler is None:
            recorder.put_attempt(Attempt(trial, boot, "unknown", None, "kernel", (engine.node,), limits=Limits(None)))
        for match in matches:
            finding = finding_of(match, self._origin)
            recorder.count(finding.policy, finding.action, True, 1)
            recorder.add(own, finding)
            if finding.action == "exclude_node":
                own.faulted[finding.policy] = at
                self._faults.append((at, finding))
            for draft in self._concerned(finding, at):
                if finding.action == "exclude_node":
                    draft.faulted[finding.policy] = at
                recorder.add(draft, finding)
        self._cursor = KernelCursor(self._cursor.boot, boot, number + 1)
        recorder.remember("kernel", self._cursor)

    def _concerned(self, finding: Finding, moment: float) -> list[Draft]:
        """The trials that hold the GPU. If none is known to, a node fault goes to all that may."""
        device, is_fault = self._gpus.device_in(finding.text), finding.action == "exclude_node"
        running = self._running_at(moment) if device or is_fault else []
        holders = [draft for draft in running if device in draft.attempt.gpus]
        if holders or not is_fault:
            return holders
        return [draft for draft in running if not (device and draft.attempt.gpus)]

    def _running_at(self, moment: float) -> list[Draft]:
        """A set of log files has no scheduler to ask, and counts as running while its logs are being written."""
        recorder, node = self._engine.recorder, self._engine.node
        scheduled = [a for a in self._engine.ledger.running_attempts() if node in a.nodes]
        drafts = [recorder.draft(attempt.trial, attempt.number) for attempt in scheduled]
        drafts += [
            draft
            for draft in recorder.drafts.values()
            if draft.attempt.scheduler is None
            and node in (draft.node, *draft.attempt.nodes)
            and draft.active > moment - DRAFT_SECONDS
            and (draft.attempt.trial, draft.attempt.number + 1) not in recorder.drafts
        ]
        return [draft for draft in drafts if draft.attempt.outcome == "running" and draft.attempt.started <= moment]
