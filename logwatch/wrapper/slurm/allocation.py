"""Nodes that stay the same from one attempt to the next: under `salloc`, and inside a step."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace as replace_request
from signal import Signals

from msgspec.structs import replace

from logwatch.config.load import this_host
from logwatch.model.report import Report
from logwatch.model.trial import Attempt
from logwatch.model.verdict import Verdict
from logwatch.schedulers.slurm.client import SlurmError
from logwatch.schedulers.slurm.jobs import SCHEDULER, Job, read_job
from logwatch.wrapper.site import Request, Site
from logwatch.wrapper.slurm.srun import is_srun, labels_tasks, own_layout


class AllocationSite(Site):
    scheduler = SCHEDULER
    # Otherwise srun waits for the tasks that survive, and they wait for the one that died.
    environment: Mapping[str, str] = {"SLURM_KILL_BAD_EXIT": "1"}

    def __init__(self, request: Request, say: Callable[[str], None], job: Job) -> None:
        super().__init__(request, say)
        self.nodes, self.node = job.nodes, None if job.nodes else self.node
        self._job, self._argv = job, request.argv
        self._layout: tuple[str, ...] = ()

    def watch(self, report: Report) -> None:
        labelled = any(finding.task is not None for finding in report.findings) and labels_tasks(self._argv)
        if labelled and len(self.nodes) > 1 and not self._layout:
            self._layout = own_layout(self._job)

    def forwards(self, number: Signals) -> bool:
        """srun answers SIGTERM by killing its tasks, which Slurm has signalled and is giving time to checkpoint."""
        if number != Signals.SIGTERM or not is_srun(self._argv):
            return True
        try:
            return read_job(str(self._job.number)).is_live
        except SlurmError:
            return True

    def conclude(self, attempt: Attempt, report: Report) -> Attempt:
        layout, self._layout = self._layout, ()
        return replace(attempt, task_nodes=layout)

    def obstacle(self, verdict: Verdict) -> str | None:
        if here := ",".join(self.own(verdict.exclude_nodes)):
            return f"{self._why_in_place()}, so it cannot leave {here}; start a new one with --exclude={here}"
        return None

    def _why_in_place(self) -> str:
        return "exec requeues a job only from its batch script"


class TaskSite(Site):
    """One of a step's several tasks, as in `srun logwatch exec -- COMMAND`. Each is a trial of its own."""

    scheduler = SCHEDULER

    def __init__(self, request: Request, say: Callable[[str], None]) -> None:
        name = request.trial and f"{request.trial}/task-{os.environ.get('SLURM_PROCID')}"
        super().__init__(replace_request(request, trial=name), say)
        self.nodes = (this_host(),)

    def obstacle(self, verdict: Verdict) -> str | None:
        return "this is one of a step's tasks, which must restart together; use `logwatch exec -- srun ...`"
