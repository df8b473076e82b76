"""What users write in their manifests, and what logwatch writes beside it."""

READER_LABEL = "logwatchd/reader"
"""Opts a pod in, or a Job and so its pods. Its value is `AGENT` or `SIDECAR`."""
AGENT = "agent"
SIDECAR = "sidecar"

POLICIES_ANNOTATION = "logwatchd/policies"
"""The highest layer, on the workload or on its pods."""
LOGS_ANNOTATION = "logwatchd/logs"
"""On a Job: the path patterns that an injected sidecar follows, one on each line."""
CLUSTER_CONFIG_MAP = "logwatch-cluster-policies"
"""In logwatch's own namespace. Each key is a layer's file."""
NAMESPACE_CONFIG_MAP = "logwatch-policies"

SIDECAR_CONTAINER = "logwatch"
EXIT_STOP = 3
"""The sidecar's exit code when a retry is forbidden. A Job's failure rule acts on it."""
REPORT_CONDITION = "logwatchd/Report"
"""The pod condition whose message is the agent's report. Users cannot write a pod's status."""

RECORD_LABEL = "logwatchd/recorded"
RECORD_ANNOTATION = "logwatchd/record"
VERDICT_ANNOTATION = "logwatchd/verdict"
RELEASE_ANNOTATION = "logwatchd/release"
"""Asks the controller for a release. Its value says who asks."""
EXCLUDED_ANNOTATION = "logwatchd/excluded-nodes"
"""On a pod: the nodes that the webhook added to its affinity."""
