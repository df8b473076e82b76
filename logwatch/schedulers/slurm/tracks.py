"""The attempts whose logs are being followed."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from logwatch.engine.engine import Engine
from logwatch.model.trial import Attempt, Trial
from logwatch.schedulers.slurm.jobs import Job
from logwatch.schedulers.slurm.logs import log_source
from logwatch.schedulers.slurm.paths import output_paths
from logwatch.tailer.scout import Source


@dataclass(eq=False)
class Track:
    job: Job
    """As it was first seen in this attempt."""
    number: int
    paths: tuple[str, ...]
    sources: dict[str, Source] = field(default_factory=dict)
    since: float = field(default_factory=time.time)
    ending: bool = False
    shared: bool = False
    """Another job writes to one of its files. Nobody can tell whose a line there is, so that file is not read."""

    @property
    def trial(self) -> Trial:
        return self.job.trial

    @property
    def is_found(self) -> bool:
        return all(source.files for source in self.sources.values())


class Tracks:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.by_trial: dict[Trial, Track] = {}
        self._by_path: dict[tuple[int, str], list[Track]] = defaultdict(list)

    def attempt(self, track: Track) -> Attempt:
        return self._engine.recorder.draft(track.trial, track.number).attempt

    def amend(self, trial: Trial, number: int, **changes: object) -> None:
        draft = self._engine.recorder.draft(trial, number)
        self._engine.recorder.put_attempt(replace(draft.attempt, **changes), draft.complete)

    async def start(self, job: Job, attempt: Attempt, host: str | None) -> Track:
        """The caller has stopped the trial's earlier track."""
        track = Track(job, attempt.number, output_paths(job, host), ending=not job.is_live)
        self.by_trial[job.trial] = track
        self._engine.recorder.put_attempt(attempt)
        rivals = {path: list(self._by_path[job.uid, path]) for path in track.paths}
        for path in track.paths:
            self._by_path[job.uid, path].append(track)
        siblings = () if job.task is None else output_paths(replace(job, number=-1, task=job.task + 1), host)
        for path in track.paths:
            if path in siblings:
                track.shared = True
            elif all([await self._gives_way(rival, track, path) for rival in rivals[path]]):
                track.sources[path] = log_source(job, attempt, path)
                self._engine.tailer.add(track.sources[path])
        return track

    async def stop(self, track: Track) -> None:
        for path in track.paths:
            await self._unfollow(track, path)
        if self.by_trial.get(track.trial) is track:
            del self.by_trial[track.trial]
            for key in ((track.job.uid, path) for path in track.paths):
                self._by_path[key].remove(track)
                if not self._by_path[key]:
                    del self._by_path[key]

    async def _gives_way(self, rival: Track, track: Track, path: str) -> bool:
        """Of two jobs that name one file, the later has it, unless they ran at the same time."""
        earlier, later = sorted((rival, track), key=lambda one: one.job.started)
        if together := not earlier.ending or (not earlier.job.is_live and earlier.job.ended > later.job.started):
            rival.shared = track.shared = True
        if together or earlier is rival:
            await self._unfollow(rival, path)
        return not together and earlier is rival

    async def _unfollow(self, track: Track, path: str) -> None:
        if source := track.sources.pop(path, None):
            await self._engine.tailer.remove(source)
