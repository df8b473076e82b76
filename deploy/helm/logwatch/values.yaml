image:
  # Build deploy/Containerfile and push it to a registry of your own.
  repository: localhost/logwatchd
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The cluster's layers: each key is a file's name, and its value is that file, as YAML or as text.
policies: {}
noBuiltin: false

controller:
  # Replicas need no leader. A second one keeps the webhook answering while the first restarts.
  replicas: 2
  # How long a new pod, or a cancellation, waits for a failed pod's report.
  reportWaitSeconds: 5
  # Set this where an autoscaler adds nodes: a Job whose nodes are all excluded then waits for a new one.
  autoscaled: false
  # Lets a policy with `terminate: true` end a running attempt that is then retried. It grants evicting any pod.
  evict: false
  # Measured: 62 MB when idle and 95 MB with a Job of 1,000 pods, and 4 ms of CPU for each of its pods.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

agent:
  # Reads the logs of pods labelled logwatchd/reader=agent. Sidecars do not need it.
  enabled: true
  podLogs: /var/log/pods
  # Also follow the kernel log, where a GPU's driver reports its faults. This adds CAP_SYSLOG.
  kernel: true
  # Where SELinux is enforced, a type that may read the host's logs, such as {type: spc_t}.
  seLinuxOptions: {}
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 512Mi}
  nodeSelector: {kubernetes.io/os: linux}
  # GPU nodes are often tainted, and a cordoned or failing one has the most to tell.
  tolerations: [{operator: Exists}]
  priorityClassName: ""

webhook:
  # Adds the sidecar and its failure rule to Jobs labelled logwatchd/reader=sidecar.
  inject: true
  namespaceSelector: {}
  # With a cert-manager issuer, such as {kind: ClusterIssuer, name: ca}, the certificate is renewed for you.
  # Without one, the chart makes a certificate that lasts ten years and keeps it across upgrades.
  issuerRef: {}

podMonitor:
  enabled: false
  labels: {}
