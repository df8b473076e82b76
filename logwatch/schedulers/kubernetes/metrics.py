"""What the controller counts."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram


class ControllerMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"logwatch_{name}", help, labels, registry=registry)

        self.decisions = {
            "exclude_node": counter("node_exclusions", "Nodes excluded for a trial."),
            "cancel_retries": counter("retry_cancellations", "Trials whose retries were cancelled."),
        }
        self.delivery_failures = counter("delivery_failures", "Tries to deliver an action that failed.")
        self.admissions = counter("admissions", "Pods and Jobs that the webhook answered for.", "result")
        for result in ("unchanged", "changed", "refused", "error"):
            self.admissions.labels(result)
        self.late_reports = counter("late_reports", "Failed pods whose report a new pod waited for in vain.")
        self.admission_seconds = Histogram(
            "logwatch_admission_seconds",
            "How long the webhook held a pod or a Job.",
            buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10),
            registry=registry,
        )
        self.waiting = Gauge("logwatch_admissions_waiting", "New pods that wait for a report.", registry=registry)
        self.outbox_depth = Gauge("logwatch_outbox_depth", "Trials with a change still to write.", registry=registry)
        self.connected = Gauge("logwatch_kubernetes_connected", "1 while every watch is current.", registry=registry)
