"""Groups logs into trials and attempts, and has each trial decided."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

from msgspec import Struct

from logwatch.config.load import this_host
from logwatch.config.schema import Config, SourceConfig
from logwatch.decisions.gangs import decide_gang
from logwatch.errors import UsageError
from logwatch.model.finding import NodeSource
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial, outcome_of
from logwatch.model.verdict import Verdict
from logwatch.pipeline.tally import Origin, Tally
from logwatch.pipeline.terms import with_terms
from logwatch.placement import Cluster
from logwatch.policy.layers import listed_nodes, operator_layers, pool_layers, read_layers
from logwatch.policy.merge import Settings, merge
from logwatch.scan.logs import Log
from logwatch.scan.reading import Reading, Task
from logwatch.scan.workers import read_logs
from logwatch.tailer.mounts import Mounted, find_mounted

_NO_NODES: frozenset[str] = frozenset()


class _Plan(Struct, frozen=True, gc=False):
    """One trial: its attempts in order, each with the logs to read."""

    attempts: list[tuple[Attempt, list[Task]]]
    gang: tuple[int, str] | None
    """Its owner and its id."""


class _Read(Struct, frozen=True, gc=False):
    attempts: Sequence[Attempt]
    reports: Sequence[Report]
    releases: Sequence[Release] = ()


class Scanner:
    def __init__(self, config: Config, exit_code: int | None, warn: Callable[[str], None]) -> None:
        """`exit_code` is that of each trial's last attempt."""
        self._layers = operator_layers(config.policies, config.no_builtin) + pool_layers(config.pools)
        self._settings = cache(self._merge)
        self._node = config.node or this_host()
        self._node_source: NodeSource = "flag" if config.node else "host"
        self._exit_code = exit_code
        self._warn = warn
        nodes = listed_nodes(self._layers, config.nodes)
        self._cluster = cache(lambda: Cluster(nodes)) if nodes else None

    def mounts(self, source: SourceConfig) -> Iterator[Mounted]:
        return find_mounted(source, self._settings(None).bind_mounts, lambda path, _: self._settings(path).bind_mounts)

    def verdicts(self, logs: Sequence[Log], advance: Callable[[int], object]) -> Iterator[Verdict]:
        """One for each trial that has a readable log, in the order of `logs`. A gang waits for its last member."""
        trials: dict[str, list[Log]] = {}
        for log in logs:
            trials.setdefault(log.trial, []).append(log)
        plans = [self._plan(Trial(trial), its_logs) for trial, its_logs in trials.items()]
        tasks = [task for plan in plans for _, its_tasks in plan.attempts for task in its_tasks]
        if not any(task.policies for task in tasks):
            self._warn("no policies are in force, so nothing can match; give some with -p")
        readings = read_logs(tasks, advance)
        last: dict[object, _Plan] = {plan.gang: plan for plan in plans if plan.gang}
        gangs: dict[object, list[_Read]] = {}
        for plan in plans:
            reports = [self._report(attempt, its_tasks, readings) for attempt, its_tasks in plan.attempts]
            members = gangs.setdefault(plan.gang, []) if plan.gang else []
            if readable := [report for report in reports if report]:
                members.append(_Read([attempt for attempt, _ in plan.attempts], readable))
            if members and last.get(plan.gang, plan) is plan:
                yield from decide_gang(members, self._cluster)

    def _merge(self, user_layer: str | None) -> Settings:
        if user_layer and os.path.lexists(user_layer):
            try:
                return merge(self._layers + read_layers(user_layer, operator=False))
            except UsageError as error:
                self._warn(f"{error}; this layer is left out")
                return self._settings(None)
        return self._settings(None) if user_layer else merge(self._layers)

    def _plan(self, trial: Trial, logs: list[Log]) -> _Plan:
        by_attempt: dict[int, list[Log]] = {}
        for log in logs:
            by_attempt.setdefault(log.attempt, []).append(log)
        last = max(by_attempt)
        settings = self._settings(by_attempt[last][0].config)
        attempts = []
        for number, its_logs in sorted(by_attempt.items()):
            exit_code = self._exit_code if number == last else None
            nodes = frozenset([log.node for log in its_logs if log.node]) or _NO_NODES
            attempt = Attempt(
                trial,
                number,
                "unknown" if exit_code is None else outcome_of(exit_code),
                exit_code,
                nodes=tuple(sorted(nodes)),
            )
            tasks = [
                Task(log, self._origin(log), self._settings(log.config).policies, nodes, bool(exit_code))
                for log in its_logs
            ]
            attempts.append((with_terms(attempt, settings), tasks))
        latest = attempts[-1][0]
        if latest.gang and latest.gang.error:
            self._warn(f"{trial.id}: {latest.gang.error}")
        return _Plan(attempts, (by_attempt[last][0].owner, latest.gang_id) if latest.gang_id else None)

    def _origin(self, log: Log) -> Origin:
        if log.node:
            return Origin(log.name, log.node, "path", log.rank)
        return Origin(log.name, self._node, self._node_source, log.rank)

    def _report(self, attempt: Attempt, tasks: list[Task], readings: Iterator[Reading]) -> Report | None:
        """Takes the readings of `tasks`. None if none of them could be read."""
        ours = list(islice(readings, len(tasks)))
        for task, reading in zip(tasks, ours, strict=True):
            if reading.problem:
                self._warn(f"{task.origin.file}: {reading.problem}")
        if all(reading.unread for reading in ours):
            return None
        findings = [finding for reading in ours for finding in reading.findings]
        return Report(
            trial=attempt.trial,
            attempt=attempt.number,
            reader="scan",
            findings=Tally(attempt.number, findings).findings if findings else (),
            endings=tuple(reading.ending for reading in ours if reading.ending),
            complete=True,
        )
