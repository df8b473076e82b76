"""Reads one pod's logs from inside it, and leaves the report as its container's termination message."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from logwatch.config.schema import Config
from logwatch.documents.parse import read_file
from logwatch.engine import upkeep
from logwatch.engine.engine import Engine, open_engine
from logwatch.engine.recorder import Commit
from logwatch.errors import UsageError
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict
from logwatch.pipeline.tally import Origin
from logwatch.policy.layers import Layer, layer_files, operator_layers
from logwatch.schedulers.kubernetes.layers import LayerText, stack
from logwatch.schedulers.kubernetes.reports import PodReport, encode_report
from logwatch.schedulers.kubernetes.supervisor import ENDING, LEAVE_SECONDS
from logwatch.schedulers.kubernetes.workloads import TRIAL_PREFIX
from logwatch.tailer.cursor import Layering, Log
from logwatch.tailer.pattern import Captures, PathPattern
from logwatch.tailer.scout import Source
from logwatch.text import spelled

log = logging.getLogger(__name__)

_READ_SECONDS = LEAVE_SECONDS - 2
_SKEW_SECONDS = 5
"""How far a file server's clock may lag. A Job waits twice this before it replaces a pod."""


class Sidecar:
    def __init__(self, engine: Engine, patterns: Sequence[PathPattern], termination_log: str) -> None:
        self._engine, self._termination_log = engine, termination_log
        namespace, pod = os.environ.get("LOGWATCH_NAMESPACE", "default"), os.environ.get("LOGWATCH_POD", "pod")
        trial = Trial(f"{TRIAL_PREFIX}{namespace}/{os.environ.get('LOGWATCH_JOB') or pod}", namespace, pod)
        started = _pod_start()
        self._attempt = Attempt(
            trial,
            # What a volume held before this pod began is an earlier attempt's.
            number=1 if started else 0,
            scheduler="kubernetes",
            nodes=(engine.node,),
            limits=replace(engine.catalog.last_settings(Layering()).limits, max_restarts=None),
            started=started,
        )
        engine.recorder.listeners.append(self._committed)
        engine.recorder.put_attempt(self._attempt)
        for pattern in patterns:
            engine.sources.append(source := Source(pattern, self._describe))
            engine.tailer.add(source)

    async def finish(self) -> Verdict | None:
        """Reads to the end and judges the pod by its logs alone. None if some could not be read."""
        engine, attempt = self._engine, self._attempt
        problems = [f"the logs could not be read to their end in {_READ_SECONDS} s"]
        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_SECONDS):
                await engine.tailer.find()
                problems = await engine.read_to_end(attempt.trial, failed=attempt.number)
        for source in engine.sources:
            if not source.files:
                log.warning("no file matches %s", source.pattern.text)
        for problem in problems:
            log.warning("%s, so nothing forbids a retry", problem)
        verdict = await engine.end_attempt(replace(attempt, outcome="unknown"), complete=not problems)
        return None if problems else replace(verdict, attempt=0)

    def _describe(self, path: str, captures: Captures, _: os.stat_result) -> Log | None:
        attempt, node = self._attempt, self._engine.node
        if path.startswith(os.path.join(self._engine.config.state, "")) or captures.node not in (None, node):
            return None
        origin = Origin(spelled(path), node, "scheduler", captures.rank)
        return Log(attempt.trial, attempt.number, origin, nodes=frozenset({node}), started=attempt.started)

    def _committed(self, commit: Commit) -> None:
        """The message is kept current, since a kubelet reads it even if this container is killed."""
        for report in commit.reports:
            text = encode_report(PodReport(findings=report.findings, endings=report.endings, complete=report.complete))
            try:
                with open(self._termination_log, "wb") as file:
                    file.write(text.encode())
            except OSError as error:
                if report.complete:
                    log.warning("cannot write the report to %s: %s", self._termination_log, error.strerror)


async def run_sidecar(
    config: Config,
    patterns: Sequence[PathPattern],
    termination_log: str,
    serve: Callable[[Engine], Coroutine[Any, Any, None]],
) -> Verdict | None:
    """Follows until SIGTERM. One that came before the call, while the signal was blocked, counts too."""
    ended = asyncio.Event()
    if signal.sigpending() & ENDING:
        ended.set()
    for signum in ENDING:
        asyncio.get_running_loop().add_signal_handler(signum, ended.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING)
    async with open_engine(config, _good_layers(config), live=True) as engine, asyncio.TaskGroup() as group:
        sidecar = Sidecar(engine, patterns, termination_log)
        jobs = () if ended.is_set() else (serve, upkeep.save_cursors, upkeep.fire_stalls)
        tasks = [group.create_task(job(engine)) for job in jobs]
        await ended.wait()
        for task in tasks:
            task.cancel()
        return await sidecar.finish()


def _good_layers(config: Config) -> tuple[Layer, ...]:
    """Nobody is there to mend a broken file. An empty one is what the downward API makes of a missing annotation."""
    texts, problems = [], []
    for file in (file for path in config.policies for file in layer_files(path)):
        try:
            texts.append(LayerText(file, read_file(file).decode(errors="replace"), operator=True))
        except UsageError as error:
            problems.append(str(error))
    layers, broken = stack(operator_layers((), config.no_builtin), (one for one in texts if one.text.strip()))
    for problem in (*problems, *broken.values()):
        log.warning("%s; going on without this layer", problem)
    return layers


def _pod_start() -> float:
    """A container runtime writes /etc/hostname once, as it makes the pod. Outside Kubernetes this is 0."""
    with suppress(OSError):
        if "KUBERNETES_SERVICE_HOST" in os.environ:
            return min(os.stat("/etc/hostname").st_mtime, time.time()) - _SKEW_SECONDS
    return 0
