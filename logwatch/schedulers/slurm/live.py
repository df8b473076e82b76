"""What cannot wait for an attempt's end: asking which node a task is on, and `terminate`."""

import asyncio
import logging
from contextlib import suppress
from itertools import zip_longest
from weakref import WeakKeyDictionary, WeakSet

from logwatch.config.schema import SlurmConfig
from logwatch.engine.batch import Commit
from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.jobs import read_job
from logwatch.schedulers.slurm.logs import runs_under_exec
from logwatch.schedulers.slurm.marks import opts_out
from logwatch.schedulers.slurm.rounds import Spawn
from logwatch.schedulers.slurm.steps import agreed, read_layout, read_steps
from logwatch.schedulers.slurm.tracks import Track, Tracks

log = logging.getLogger(__name__)

KILL_SECONDS = 30
_MAX_STEPS = 8
_CATCH_UP_SECONDS = 2


class Live:
    def __init__(self, tracks: Tracks, config: SlurmConfig, spawn: Spawn) -> None:
        self._tracks, self._config, self._spawn = tracks, config, spawn
        self._asked: WeakKeyDictionary[Track, set[int]] = WeakKeyDictionary()
        self._terminated: WeakSet[Track] = WeakSet()
        self._one_at_a_time = asyncio.Lock()

    def committed(self, commit: Commit) -> None:
        for report in commit.reports:
            if (track := self._tracks.by_trial.get(report.trial)) is None or track.ending:
                continue
            faults = (one for one in report.findings if one.action == "exclude_node" and one.node is None)
            asked = self._asked.setdefault(track, set())
            if len(track.job.nodes) > 1 and (tasks := {one.task for one in faults if one.task is not None} - asked):
                asked |= tasks
                self._spawn(self._place(track, tasks, commit.read_at))
            verdict = commit.verdicts.get(report.trial)
            if verdict and verdict.terminate and track not in self._terminated:
                self._terminated.add(track)
                self._spawn(self._terminate(track))

    async def _place(self, track: Track, tasks: set[int], read_at: float) -> None:
        """The controller is asked about a job only when a node fault shows in its log."""
        async with self._one_at_a_time:
            layout = () if track.ending else await asyncio.to_thread(_layout_at, track, read_at)
        if layout and not track.ending:
            both = enumerate(zip_longest(self._tracks.attempt(track).task_nodes, layout, fillvalue=""))
            task_nodes = tuple(now if task in tasks else known for task, (known, now) in both)
            self._tracks.amend(track.trial, track.number, task_nodes=task_nodes)

    async def _terminate(self, track: Track) -> None:
        """Signals the job and does not cancel it, so that it ends as failed and the hook can move it."""
        if not self._config.enforces(track.job.partition):
            return
        if await asyncio.to_thread(runs_under_exec, track.job, track.paths):
            return
        for options in (("--full", "--signal=TERM"), ("--batch", "--signal=KILL")):
            try:
                job = await asyncio.to_thread(read_job, track.job.id)
                if not job.is_live or job.restarts != track.number or opts_out(job):
                    return
                await asyncio.to_thread(run, ["scancel", *options, job.id])
            except SlurmError as error:
                log.warning("cannot terminate %s: %s", track.trial.id, error)
            await asyncio.sleep(KILL_SECONDS)


def _layout_at(track: Track, read_at: float) -> tuple[str, ...]:
    """Empty unless a step that runs now must have written the lines that were read then."""
    fresh = read_at > track.since + _CATCH_UP_SECONDS
    with suppress(SlurmError):
        steps = read_steps(track.job)
        none_has_ended = {step.number for step in steps} == set(range(len(steps)))
        # Slurm's times are whole seconds.
        if len(steps) <= _MAX_STEPS and (none_has_ended or (fresh and all(s.started + 1 <= read_at for s in steps))):
            return agreed(read_layout(track.job, step) for step in steps)
    return ()
