"""Names, labels and annotations that more than one part of Lahar reads."""

SCHEDULER_NAME = "volcano"
ROOT_QUEUE = "root"
DEFAULT_QUEUE = "default"
AUTOMATIC_GROUP_PREFIX = "podgroup-"  # With an owner's UID, the name of the PodGroup that Lahar makes for its pods.

GROUP_NAME = "scheduling.k8s.io/group-name"
QUEUE_OF_POD = "scheduling.volcano.sh/queue-name"
QUEUE_GATE = "scheduling.volcano.sh/queue-allocation-gate"

JOB_NAME = "volcano.sh/job-name"
JOB_NAMESPACE = "volcano.sh/job-namespace"
QUEUE_NAME = "volcano.sh/queue-name"
TASK_NAME = "volcano.sh/task-spec"
TASK_INDEX = "volcano.sh/task-index"
TASK_PRIORITY = "volcano.sh/task-priority"
PARTITION_ID = "volcano.sh/partition-id"
RETRY_COUNT = "volcano.sh/job-retry-count"  # On a pod: its job's retryCount when it was made.

SCHEDULED_AT = "volcano.sh/cronjob-scheduled-timestamp"
CREATED_BY_FLOW = "volcano.sh/createdByJobFlow"
CREATED_BY_TEMPLATE = "volcano.sh/createdByJobTemplate"

PREEMPTABLE = "volcano.sh/preemptable"
COOLDOWN_TIME = "volcano.sh/cooldown-time"
REVOCABLE_ZONE = "volcano.sh/revocable-zone"
JDB_MIN_AVAILABLE = "volcano.sh/jdb-min-available"
JDB_MAX_UNAVAILABLE = "volcano.sh/jdb-max-unavailable"

HIERARCHY = "volcano.sh/hierarchy"
HIERARCHY_WEIGHTS = "volcano.sh/hierarchy-weights"
ANCHOR = "volcano.sh/job-allocated-hypernode"

# On a PodGroup: the pods, as name:uid, that the scheduler deleted to release a gang that never started.
RELEASED_PODS = "lahar.sh/released-pods"
DIRECT_START = "lahar.sh/direct-start"  # On a pod that was created on its node.
