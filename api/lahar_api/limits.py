"""Stated limits. Admission refuses what passes one; an object stored past one is set aside."""

MAX_REPLICAS = 50_000  # For each job, over all its tasks.
MAX_TASKS = 1_000
MAX_STEPS = 500  # For each JobFlow. Its status has a record of each, and must fit in one object.
MAX_QUEUE_DEPTH = 5  # A child of `root` has depth 1.
MAX_LABEL_LENGTH = 63  # Kubernetes' limit for a label's value and a DNS label.
MAX_REVIEW_BYTES = 16 * 2**20  # An object and its old version, each of up to 3 MiB, with room for escapes.
MAX_YAML_DEPTH = 100
MAX_ALIASED_VALUES = 500_000  # What the aliases of a YAML file may stand for, however short the file is.
MAX_FLOW_BYTES = 4 * 2**20  # Of the templates of all the steps of a JobFlow.

# Of a job's replicas beyond its minimum, so many have pods that wait for a node. The others get theirs later.
MAX_WAITING_SPARE_PODS = 1_000

# Past these, a new object is refused too. A stored one waits with a reason, unless it has started: see `oversize`.
MAX_POD_RULES = 64  # Terms of pod affinity and anti-affinity, and spread constraints.
MAX_REQUIREMENTS = 256  # In all the selectors of a pod, or of a PodGroup.
MAX_SELECTOR_VALUES = 10_000
MAX_TOLERATIONS = 256
MAX_HOST_PORTS = 256
MAX_LABELS = 256
MAX_RESOURCE_NAMES = 64  # In a pod, and in a whole gang.
MAX_GANG_RULES = 25_000  # Each pod's rules and host ports are checked against all nodes as it is placed.
MAX_TERM_TESTS = 250_000  # Distinct terms times pods, in a gang with more distinct terms than one pod may have.
MAX_PARTITIONS = 5_000
MAX_SUBGROUP_POLICIES = 100  # A Job has one for each task with partitions.
MAX_POLICIES = 300  # In one list. There are 255 exit codes.
MAX_DEPENDENCIES = 10_000
MAX_CLAIMS = 256  # That a pod mounts, or a Job adds to all its pods.
MAX_PLUGIN_ARGUMENTS = 256
MAX_JOB_BYTES = 512 * 2**20  # Of all its pods' templates. etcd holds 2 GiB by default.
