# Above policies-50.yaml, this makes the planted line a decision.
log_policies:
  - {name: p01, action: exclude_node}
