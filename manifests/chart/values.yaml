# A cluster has one Lahar, so the objects' names do not depend on the release's.

image:
  repository: lahar
  tag: "" # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets.

# Lahar schedules the pods that name one of these. The first is the default for jobs.
schedulerNames: [volcano]

# Set one of these two: the name of a built-in configuration (gpu-cluster), or the text of a configuration file.
# With neither, the chart's scheduler.yaml holds. It never evicts, so no upgrade turns eviction on.
# A change takes effect without a restart.
profile: ""
schedulerConfiguration: ""

# Node labels to build HyperNodes from: see docs/operate/topology.md.
discoveryConfiguration: ""

# Resource groups, by which pods are steered to nodes: see docs/reference/admission.md.
admissionConfiguration: ""

# Create a job's pods already bound, which saves a write for each. Read docs/operate/direct-start.md first.
directStart: false

# Gate pods that ask for it until their queue has room.
queueGate: false

# Force-delete a job's pod that stays Terminating this long on an unreachable node, such as 5m. Never if empty.
# The pod may still be running there: read "An unreachable node" in docs/run/failures.md first.
forceDeleteAfter: ""

logFormat: text # Or json.

# The chart makes the class `lahar`, which goes first but preempts nothing. With a class that does preempt, such as
# system-cluster-critical, an upgrade on a full cluster can evict a job's pod.
priorityClassName: lahar

operator:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  extraArgs: [] # Such as --max-write-rate=200.
  nodeSelector: {}
  tolerations: []

webhooks:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
  extraArgs: [] # Such as --namespace-queues or --pod-checks.
  nodeSelector: {}
  tolerations: []
  # A Secret with ca.crt, tls.crt and tls.key for lahar-webhooks.<namespace>.svc. If empty, Lahar issues its own.
  certificateSecret: ""

monitoring:
  # A PodMonitor and the alert rules. It needs the Prometheus operator's CRDs.
  prometheusOperator: false
  # The dashboard, in a ConfigMap for Grafana's sidecar.
  grafanaDashboard: false
  labels: {} # Those by which your Prometheus selects them.
