rule_files: [rules.yml]
evaluation_interval: 1m
tests:
- name: LogwatchReaderStalled
  interval: 1m
  input_series:
  - {series: 'logwatch_reader_stalled_seconds{job="logwatch", instance="bad"}', values: 0x20 90x40}
  - {series: 'logwatch_reader_stalled_seconds{job="logwatch", instance="good"}', values: 0+1x59}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchReaderStalled}
  - eval_time: 40m
    alertname: LogwatchReaderStalled
    exp_alerts:
    - exp_labels: {job: logwatch, instance: bad, severity: critical}
      exp_annotations:
        summary: "Reading has stalled on bad: a mount hangs, or the ledger's disk is full."
- name: LogwatchLagging
  interval: 1m
  input_series:
  - {series: 'logwatch_lag_bytes{job="logwatch", instance="bad"}', values: 0x20 2e8x40}
  - {series: 'logwatch_lag_bytes{job="logwatch", instance="good"}', values: 0x25 5e9x3 0x30}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchLagging}
  - eval_time: 40m
    alertname: LogwatchLagging
    exp_alerts:
    - exp_labels: {job: logwatch, instance: bad, severity: warning}
      exp_annotations:
        summary: "Reading has stayed over 100 MB behind on bad."
- name: LogwatchDeliveriesFailing
  interval: 1m
  input_series:
  - {series: 'logwatch_delivery_failures_total{job="logwatch", instance="bad"}', values: 0x20 1+1x40}
  - {series: 'logwatch_outbox_depth{job="logwatch", instance="bad"}', values: 0x20 1x40}
  - {series: 'logwatch_delivery_failures_total{job="logwatch", instance="good"}', values: 0x30 1x30}
  - {series: 'logwatch_outbox_depth{job="logwatch", instance="good"}', values: 0x30 1 0x29}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchDeliveriesFailing}
  - eval_time: 40m
    alertname: LogwatchDeliveriesFailing
    exp_alerts:
    - exp_labels: {job: logwatch, instance: bad, severity: warning}
      exp_annotations:
        summary: "A webhook is not taking what bad sends."
- name: LogwatchBreakerTripped
  interval: 1m
  input_series:
  - {series: 'logwatch_quarantine_breaker_tripped{job="logwatch", instance="bad"}', values: 0x20 1x40}
  - {series: 'logwatch_quarantine_breaker_tripped{job="logwatch", instance="good"}', values: 0x60}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchBreakerTripped}
  - eval_time: 40m
    alertname: LogwatchBreakerTripped
    exp_alerts:
    - exp_labels: {job: logwatch, severity: critical}
      exp_annotations:
        summary: "Too many nodes were quarantined too fast. No more will be until a person resets the breaker."
- name: LogwatchReloadFailed
  interval: 1m
  input_series:
  - {series: 'logwatch_policy_reload_failed{job="logwatch", instance="bad"}', values: 0x20 1x40}
  - {series: 'logwatch_policy_reload_failed{job="logwatch", instance="good"}', values: 0x37 1x2 0x20}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchReloadFailed}
  - eval_time: 40m
    alertname: LogwatchReloadFailed
    exp_alerts:
    - exp_labels: {job: logwatch, instance: bad, severity: warning}
      exp_annotations:
        summary: "A policy file is broken on bad. Run logwatch check."
- name: LogwatchRepeatOffender
  interval: 1m
  input_series:
  - {series: 'logwatch_repeat_offender_nodes{job="logwatch", instance="bad"}', values: 0x20 2x40}
  - {series: 'logwatch_repeat_offender_nodes{job="logwatch", instance="good"}', values: 0x60}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchRepeatOffender}
  - eval_time: 40m
    alertname: LogwatchRepeatOffender
    exp_alerts:
    - exp_labels: {job: logwatch, severity: warning}
      exp_annotations:
        summary: "A node has had faults in several trials. Run logwatch nodes."
- name: LogwatchLedgerDown
  interval: 1m
  input_series:
  - {series: 'logwatch_ledger_up{job="logwatch", instance="bad"}', values: 1x20 0x40}
  - {series: 'logwatch_ledger_up{job="logwatch", instance="good"}', values: 1x37 0x2 1x20}
  alert_rule_test:
  - {eval_time: 15m, alertname: LogwatchLedgerDown}
  - eval_time: 40m
    alertname: LogwatchLedgerDown
    exp_alerts:
    - exp_labels: {job: logwatch, instance: bad, severity: warning}
      exp_annotations:
        summary: "The shared ledger does not answer bad."
