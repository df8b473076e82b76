"""Runs attempts until one succeeds or something forbids the next."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from signal import Signals

from msgspec.structs import replace

from logwatch.model.experiment import Sweep
from logwatch.model.finding import Finding
from logwatch.model.needs import Gang
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Limits, outcome_of
from logwatch.model.verdict import Verdict
from logwatch.pipeline.tally import Origin
from logwatch.pipeline.values import observe_arguments
from logwatch.policy.policy import Policy
from logwatch.wrapper.history import History
from logwatch.wrapper.processes import CannotStart
from logwatch.wrapper.signals import Inbox
from logwatch.wrapper.site import Site
from logwatch.wrapper.supervisor import Supervisor
from logwatch.wrapper.watcher import Update, Watcher


@dataclass(frozen=True, kw_only=True)
class Job:
    argv: Sequence[str]
    policies: tuple[Policy, ...]
    limits: Limits
    gang: Gang | None = None
    sweep: Sweep | None = None
    stall: float | None


@dataclass
class Retries:
    job: Job
    site: Site
    history: History
    say: Callable[[str], None]
    show: Callable[[Verdict], None]
    show_success: bool
    exit_status: int = 1
    """The latest attempt's, as a shell gives it."""

    def run(self) -> int:
        """Returns the status to exit with, or a signal to die of as a negative number."""
        inbox = Inbox()
        stdin_at = _stdin_offset()
        excluded: tuple[str, ...] = ()
        with self._own_failure("this trial's earlier attempts are ignored"):
            if verdict := self._resume():
                excluded = verdict.exclude_nodes
                if self.site.step_aside(verdict, self.history):
                    return self.exit_status
        while True:
            attempt, supervisor = self._attempt(inbox, excluded)
            again = False
            with self._own_failure("there is no verdict and no retry"):
                verdict = self._judge(attempt)
                excluded = verdict.exclude_nodes
                if self.exit_status or self.show_success:
                    self.show(verdict)
                again = attempt.outcome != "succeeded" and verdict.retry and self._retry(verdict, supervisor, inbox)
                if not again:
                    if self.history.latest.awaits_retry and (self.site.in_place or not verdict.retry):
                        self.history.put_attempt(replace(self.history.latest, awaits_retry=False))
                    return self.site.leave(verdict, self.history.latest, self.exit_status)
            if not again:
                return self.exit_status
            if stdin_at is not None:
                os.lseek(0, stdin_at, os.SEEK_SET)

    def _resume(self) -> Verdict | None:
        """The verdict so far. Someone who runs a stopped trial again has presumably fixed it."""
        site, history = self.site, self.history
        is_retry = site.take_up(history)
        if not history.attempts:
            return None
        verdict = history.verdict(self.job.limits)
        if is_retry and verdict.outcome != "succeeded":
            # The scheduler may have truncated the log that it was first printed to.
            self.say("the verdict on the previous attempt:")
            self.show(verdict)
        if not site.starts_afresh(verdict, history.latest):
            return verdict
        here = site.own(verdict.exclude_nodes)
        keep = set(verdict.exclude_nodes) - set(here)
        history.release(keep if len(keep) <= self.job.limits.max_excluded_nodes else ())
        if here or not verdict.retry:
            self.say(f"trial {verdict.trial} had been stopped; running it again lifts that and renews its restarts")
        return history.verdict(self.job.limits)

    def _judge(self, attempt: Attempt) -> Verdict:
        verdict = self.history.verdict(self.job.limits)
        if attempt.outcome == "succeeded" or not verdict.retry:
            return verdict
        if stop := self.site.why_unplaceable(verdict.exclude_nodes):
            self.history.put_attempt(replace(attempt, stop=stop))
            return self.history.verdict(self.job.limits)
        return verdict

    def _attempt(self, inbox: Inbox, excluded: tuple[str, ...]) -> tuple[Attempt, Supervisor]:
        job, site, history = self.job, self.site, self.history
        attempt = Attempt(
            site.trial,
            history.claim(),
            scheduler=site.scheduler,
            nodes=site.nodes,
            experiment=site.experiment or (job.sweep.name if job.sweep else None),
            sweep=job.sweep,
            limits=job.limits,
            gang=job.gang,
            started=time.time(),
        )
        history.put_attempt(attempt)
        origin = Origin(history.log_path(attempt.number), site.node, site.node_source)
        objective = attempt.objective
        given = observe_arguments(objective, job.argv) if objective else None
        blank = Report(trial=site.trial, attempt=attempt.number, reader="exec", observation=given)
        latest = Update(blank)

        def on_update(update: Update) -> bool:
            nonlocal latest
            latest = update
            if not update.report.complete:
                history.put_report(update.report, update.log)
                with self._own_failure("the attempt runs on"):
                    site.watch(update.report)
                if any(finding.terminate for finding in update.report.findings):
                    with self._own_failure("the attempt runs on"):
                        return history.verdict(job.limits).terminate
            return False

        environment = {
            # In a pipe Python would hold its output back for kilobytes, which looks like a stall.
            "PYTHONUNBUFFERED": "1",
            **site.environment,
            **os.environ,
            "LOGWATCH_ATTEMPT": str(attempt.number),
            "LOGWATCH_EXCLUDE_NODES": ",".join(excluded),
        }
        supervisor = Supervisor(inbox, job.stall, on_update, site.forwards)
        try:
            exit_code = supervisor.run(
                job.argv,
                environment,
                lambda activity: Watcher(job.policies, blank, origin, frozenset(site.nodes), activity, objective),
            )
        except CannotStart as error:
            history.put_attempt(replace(attempt, outcome="failed", exit_code=error.exit_code, ended=time.time()))
            raise
        ended_by_us = supervisor.stalled or supervisor.terminated
        if ended_by_us:
            exit_code = exit_code or -Signals.SIGTERM  # Leaving politely does not make it a success.
        self.exit_status = exit_code if exit_code >= 0 else 128 - exit_code
        # Not `failed`: a launcher's answer to our SIGTERM would then read as a pre-emption, which uses no restart.
        outcome = "killed" if ended_by_us or (exit_code and inbox.stopped_by) else outcome_of(exit_code)
        attempt = replace(attempt, outcome=outcome, exit_code=exit_code, ended=time.time())
        attempt = replace(attempt, awaits_retry=bool(exit_code and attempt.experiment))
        report = latest.report
        if supervisor.stalled:
            report = replace(report, findings=(*report.findings, self._stall_finding(attempt, origin, latest.log)))
        report = replace(report, sequence=report.sequence + 1, complete=True)
        history.put_report(report, latest.log if exit_code or report.findings else None)
        self._remark(supervisor)
        with self._own_failure("the scheduler's view of the attempt is ignored"):
            attempt = site.conclude(attempt, report)
        history.put_attempt(attempt)
        return attempt, supervisor

    def _stall_finding(self, attempt: Attempt, origin: Origin, log: bytes) -> Finding:
        line = log.rstrip(b"\n").count(b"\n") + 1
        return Finding(
            policy="Stall",
            attempt=attempt.number,
            file=origin.file,
            line=line,
            last_line=line,
            text=f"no output for {self.job.stall:g} s",
            kind="transient",
            origin="--stall",
        )

    def _remark(self, supervisor: Supervisor) -> None:
        remarks = [f"{problem}; the verdict may miss errors" for problem in supervisor.problems]
        if supervisor.stalled:
            remarks.append(f"ended the attempt: it stalled, with no output for {self.job.stall:g} s")
        elif supervisor.terminated:
            remarks.append("ended the attempt, as a policy with `terminate` asks")
        if supervisor.activity.stderr_mid_line and (remarks or self.exit_status or self.show_success):
            with suppress(OSError):
                os.write(2, b"\n")
        for remark in remarks:
            self.say(remark)

    def _retry(self, verdict: Verdict, supervisor: Supervisor, inbox: Inbox) -> bool:
        attempt = self.history.latest
        obstacle = self.site.obstacle(verdict) or attempt.stop
        if supervisor.activity.reader_gone:
            obstacle = "nothing reads the output any more"
        elif supervisor.survivors and self.site.in_place:
            obstacle = f"processes of the last attempt cannot be killed: {' '.join(map(str, supervisor.survivors))}"
        inbox.wait(0)
        if not obstacle and not inbox.stopped_by and self.site.retry(verdict, attempt, inbox):
            return True
        if reason := obstacle or (inbox.stopped_by and f"received {inbox.stopped_by.name}"):
            self.say(f"not retrying: {reason}")
        return False

    @contextmanager
    def _own_failure(self, consequence: str) -> Iterator[None]:
        """A fault of ours must not cost the user the command or its exit status."""
        try:
            yield
        except Exception as error:
            self.say(f"{consequence}, after an error in logwatch: {error!r}")


def _stdin_offset() -> int | None:
    """Where stdin starts, if it is a file that each attempt can read again."""
    with suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR)
    return None
