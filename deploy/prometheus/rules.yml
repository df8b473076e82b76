groups:
- name: logwatch
  rules:
  - alert: LogwatchReaderStalled
    expr: logwatch_reader_stalled_seconds > 60
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "Reading has stalled on {{ $labels.instance }}: a mount hangs, or the ledger's disk is full."
  - alert: LogwatchLagging
    expr: min_over_time(logwatch_lag_bytes[10m]) > 100e6
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Reading has stayed over 100 MB behind on {{ $labels.instance }}."
  - alert: LogwatchDeliveriesFailing
    expr: increase(logwatch_delivery_failures_total[15m]) > 0 and min_over_time(logwatch_outbox_depth[10m]) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A webhook is not taking what {{ $labels.instance }} sends."
  - alert: LogwatchBreakerTripped
    expr: max by (job) (logwatch_quarantine_breaker_tripped) == 1
    labels: {severity: critical}
    annotations:
      summary: "Too many nodes were quarantined too fast. No more will be until a person resets the breaker."
  - alert: LogwatchReloadFailed
    expr: logwatch_policy_reload_failed == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A policy file is broken on {{ $labels.instance }}. Run logwatch check."
  - alert: LogwatchRepeatOffender
    expr: max by (job) (logwatch_repeat_offender_nodes) > 0
    labels: {severity: warning}
    annotations:
      summary: "A node has had faults in several trials. Run logwatch nodes."
  - alert: LogwatchLedgerDown
    expr: logwatch_ledger_up == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The shared ledger does not answer {{ $labels.instance }}."
