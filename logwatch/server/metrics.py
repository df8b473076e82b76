"""What Prometheus scrapes. Values are read when it asks, so the reading path pays nothing for them."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logwatch.dispatcher.dispatcher import Dispatcher
from logwatch.engine.engine import Engine
from logwatch.engine.recorder import Commit
from logwatch.tailer.cursor import Layering

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


def counter(name: str, help: str, value: float) -> Metric:
    return CounterMetricFamily(f"logwatch_{name}", help, value)


def gauge(name: str, help: str, value: float) -> Metric:
    return GaugeMetricFamily(f"logwatch_{name}", help, value)


def new_registry() -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


class ReaderMetrics(Collector):
    def __init__(self, engine: Engine, dispatcher: Dispatcher) -> None:
        self._engine, self._dispatcher = engine, dispatcher
        self._decisions: Counter[str] = Counter()
        self._latency = Histogram(
            "logwatch_decision_latency_seconds",
            "From reading a line to committing the decision that it led to.",
            buckets=_BUCKETS,
            registry=None,
        )
        engine.recorder.listeners.append(self._committed)

    def _committed(self, commit: Commit) -> None:
        for decision in commit.decisions:
            self._decisions[decision.action] += 1
            self._latency.observe(max(0, time.time() - commit.read_at))

    def collect(self) -> Iterator[Metric]:
        yield from self._reading()
        yield from self._policies()
        yield from self._deciding()

    def _reading(self) -> Iterator[Metric]:
        engine, tailer, totals = self._engine, self._engine.tailer, self._engine.recorder.totals
        yield counter("read_bytes", "Bytes of log read.", totals["read_bytes"])
        yield counter("lost_bytes", "Bytes seen in a log that were gone before they were read.", totals["lost_bytes"])
        yield counter("truncations", "Logs truncated or rewritten in place.", totals["truncations"])
        yield counter("long_lines", "Lines so long that they were matched in windows.", totals["long_lines"])
        yield gauge("lag_bytes", "Bytes written and not yet read.", tailer.lag)
        yield gauge("files_followed", "Files being followed.", len(tailer.files))
        yield gauge("files_unreadable", "Followed files that cannot be read.", len(tailer.errors))
        empty = sum(not source.files for source in engine.sources)
        yield gauge("patterns_without_files", "Path patterns that match no file.", empty)
        yield gauge("reader_stalled_seconds", "How long a mount or the ledger has held up reading.", engine.stalled_for)

    def _policies(self) -> Iterator[Metric]:
        catalog, recorder = self._engine.catalog, self._engine.recorder
        policies = catalog.policies(Layering())
        matches = CounterMetricFamily("logwatch_policy_matches", "Lines that matched.", labels=["policy", "action"])
        zeros = {(policy.label, policy.action or "none"): 0 for policy in policies}
        for labels, value in (zeros | recorder.matches).items():
            matches.add_metric(labels, value)
        yield matches
        yield gauge("policies", "Policies in force under the operator's layers.", len(policies))
        yield counter("pattern_timeouts", "Lines on which a pattern ran out of time.", recorder.totals["timeouts"])
        reloads = CounterMetricFamily("logwatch_policy_reloads", "Reloads of a layer.", labels=["result"])
        for result, value in catalog.reloads.items():
            reloads.add_metric([result], value)
        yield reloads
        yield gauge("policy_reload_failed", "1 while an operator's layer is broken.", catalog.broken)

    def _deciding(self) -> Iterator[Metric]:
        results = self._dispatcher.results
        yield counter("node_exclusions", "Nodes excluded for a trial.", self._decisions["exclude_node"])
        yield counter("retry_cancellations", "Trials whose retries were cancelled.", self._decisions["cancel_retries"])
        yield from self._latency.collect()
        yield gauge("outbox_depth", "Actions still to deliver.", self._dispatcher.depth)
        yield counter("deliveries", "Actions delivered.", results["success"])
        yield counter("delivery_failures", "Tries to deliver an action that failed.", results["failure"])
