"""The command of a batch script. A retry is a requeue, after which another process takes the trial up.

An attempt is saved before its job is requeued, and the job is requeued before its exclude list grows. Whichever step
this process dies at, the job has either failed as it would without logwatch, or runs again and makes up for the rest.
"""

import time
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec.structs import replace

from logwatch.model.report import Report
from logwatch.model.trial import Attempt
from logwatch.model.verdict import Verdict
from logwatch.placement import why_unplaceable
from logwatch.schedulers.slurm.client import SlurmError
from logwatch.schedulers.slurm.jobs import Job, read_job
from logwatch.schedulers.slurm.marks import exec_mark
from logwatch.schedulers.slurm.needs import needs_of
from logwatch.schedulers.slurm.nodes import read_nodes
from logwatch.schedulers.slurm.settings import Settings, read_settings
from logwatch.text import OWN_PREFIX
from logwatch.wrapper.history import History
from logwatch.wrapper.signals import Inbox
from logwatch.wrapper.site import Request, without
from logwatch.wrapper.slurm.allocation import AllocationSite
from logwatch.wrapper.slurm.requeue import exclude, final_status, requeue, undisturbed

MAX_STEPS_ASIDE = 2
"""In a row. Past that, Slurm is not keeping to the exclude list, and requeueing again would never end."""
CLOCK_SKEW = 2.0
"""Seconds between the controller and a node. A requeued job waits for longer."""


class BatchSite(AllocationSite):
    def __init__(self, request: Request, say: Callable[[str], None], job: Job) -> None:
        super().__init__(request, say, job)
        self._named = request.trial is not None
        if not self._named:
            self.trial = job.trial
        elif job.task is not None:
            self.trial = replace(self.trial, id=f"{self.trial.id}_{job.task}")
        self.experiment = request.experiment or job.experiment
        self._started = (job.started or time.time()) - CLOCK_SKEW
        self._restarts = job.restarts
        self._unreadable: SlurmError | None = None
        self._left_to_slurm: int | None = None
        self._may_exclude = True
        self._mark = exec_mark(job.trial).removeprefix(OWN_PREFIX)
        say(self._mark)

    def take_up(self, history: History) -> bool:
        restarts = self._restarts
        earlier = [attempt for attempt in history.attempts.values() if self._is_earlier(attempt)]
        if earlier and not restarts and not self._named:
            history.forget()  # Slurm has given out this job id before.
            return False
        for attempt in earlier:
            if attempt.outcome == "running":  # It did not get as far as a requeue, so that was Slurm's doing.
                history.put_attempt(replace(attempt, outcome="preempted"))
        # These use up restarts, so that a job whose state folder is lost or is each node's own still comes to an end.
        for number in range(restarts):
            history.attempts.setdefault(number, Attempt(self.trial, number, "unknown", scheduler=self.scheduler))
        return restarts > 0 and self._is_earlier(history.latest)

    def starts_afresh(self, verdict: Verdict, latest: Attempt) -> bool:
        """A script may call `exec` several times, and the first call's success must not renew the second's restarts."""
        finished = not verdict.retry or (verdict.outcome == "succeeded" and not self._restarts)
        return finished and self._is_earlier(latest)

    def step_aside(self, verdict: Verdict, history: History) -> bool:
        if not (here := ",".join(self.own(verdict.exclude_nodes))):
            return False
        recent = [history.attempts[number] for number in sorted(history.attempts)[-MAX_STEPS_ASIDE:]]
        self._refresh()
        if self.in_place:
            problem: str | None = self._why_in_place()
        elif sum(attempt.started == attempt.ended for attempt in recent) == MAX_STEPS_ASIDE:
            problem = "Slurm keeps starting the job there"
        else:
            problem = self.why_unplaceable(verdict.exclude_nodes)
        if problem or not self._may_exclude:
            self._say(f"running on {here} although it is excluded: {problem or 'its other nodes are not known'}")
            return False
        now = time.time()
        attempt = Attempt(self.trial, history.claim(), "preempted", scheduler=self.scheduler, nodes=self.nodes)
        history.put_attempt(
            replace(attempt, experiment=self.experiment, limits=recent[-1].limits, started=now, ended=now)
        )
        self._say(f"started on {here}, which is excluded")
        return self._requeue(verdict)

    def conclude(self, attempt: Attempt, report: Report) -> Attempt:
        attempt = super().conclude(attempt, report)
        if attempt.outcome == "succeeded":
            return attempt
        self._refresh()
        job, code = self._job, attempt.exit_code
        if job.is_waiting or job.preempted:
            return replace(attempt, outcome="preempted")
        if not job.is_live:
            return replace(attempt, outcome="killed")
        if self.in_place or attempt.outcome != "failed":
            return attempt
        troubled = any(one.action for one in report.findings) or any(one.error for one in report.endings)
        if code in self._settings.requeue_exit_hold or (code in self._settings.requeue_exit and not troubled):
            self._left_to_slurm = code
            return attempt if troubled else replace(attempt, outcome="preempted")
        return attempt

    @undisturbed()
    def why_unplaceable(self, excluded: Sequence[str]) -> str | None:
        if self.in_place or set(excluded) <= set(self._job.excluded):
            return None
        try:
            # A job that is ending has begun to give its nodes back.
            return why_unplaceable(needs_of(replace(self._job, nodes=self.nodes)), excluded, read_nodes())
        except SlurmError as error:
            self._say(f"excluding nothing for now, since the job may have no other nodes to go to: {error}")
            self._may_exclude = False
            return None

    def obstacle(self, verdict: Verdict) -> str | None:
        if self._job.is_waiting:
            return "the job is being requeued already"
        if not self._job.is_live:
            return "Slurm is ending the job"
        if self._left_to_slurm is not None:
            return f"exit code {self._left_to_slurm} has Slurm requeue the job"
        return super().obstacle(verdict) if self.in_place else None

    def retry(self, verdict: Verdict, attempt: Attempt, inbox: Inbox) -> bool:
        if self.in_place:
            self._say(f"{self._why_in_place()}, so the command runs again on the same nodes")
            return super().retry(verdict, attempt, inbox)
        self._requeue(verdict)
        return False

    def leave(self, verdict: Verdict, attempt: Attempt, status: int) -> int:
        if self._job.is_waiting and self._may_exclude and not attempt.stop:
            exclude(self._job, verdict.exclude_nodes, self._say)
        if not status or not self._job.is_live or (verdict.retry and not self.in_place):
            return status
        # The daemon may no longer see the first mark, at the start of a long log.
        self._say(f"{self._mark}, which leaves it failed")
        return final_status(status, self._settings)

    def _requeue(self, verdict: Verdict) -> bool:
        if not self._may_exclude:
            verdict = replace(verdict, exclude_nodes=())
        self._say(f"requeueing job {self._job.id}{without(verdict)}")
        return requeue(self._job, verdict.exclude_nodes, self._say)

    @undisturbed()
    def _refresh(self) -> None:
        try:
            job, self._unreadable = read_job(str(self._job.number)), None
            # While a job is completing, only its count of restarts tells for certain that it will run again.
            self._job = replace(job, state="PENDING") if job.restarts > self._restarts else job
        except SlurmError as error:
            self._unreadable = error
        self.in_place = bool(self._unreadable) or not self._job.requeue
        self._may_exclude = True

    def _why_in_place(self) -> str:
        return f"the job cannot be requeued ({self._unreadable or '--no-requeue'})"

    def _is_earlier(self, attempt: Attempt) -> bool:
        """Whether it is on record from before this run of the script."""
        return 0 < attempt.started < self._started

    @cached_property
    def _settings(self) -> Settings:
        try:
            return read_settings()
        except SlurmError:
            return Settings(version=(0, 0))
