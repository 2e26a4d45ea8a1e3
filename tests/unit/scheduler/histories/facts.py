"""What the objects of a cluster say, worked out without the scheduler's help."""

from collections import Counter

from lahar_api import keys
from lahar_api.pod import pod_from_template
from lahar_api.quantities import parse_amounts
from lahar_api.requests import pod_requests
from tests.unit.scheduler.histories.generator import DOMAINS, NODE_GROUP


def requests_of(pods):
    total = Counter()
    for pod in pods:
        total.update(pod_requests(pod) | {"pods": 1})
    return total


def allocatable(node):
    return Counter(parse_amounts(node.status.allocatable))


def bound_pods(cluster):
    """Terminating pods count: they still run."""
    return [pod for pod in cluster.all("Pod") if pod.spec.node_name and not pod.finished]


def task_of(pod):
    return pod.metadata.labels[keys.TASK_NAME]


def path_of(cluster, queue):
    """The names of the queue and of its ancestors."""
    return [queue, *path_of(cluster, parent)] if (parent := cluster.get("Queue", queue).parent) else [queue]


def pods_below(cluster, queue, pods):
    below = {each.key for each in cluster.all("Queue") if queue in path_of(cluster, each.key)}
    return [pod for pod in pods if pod.metadata.labels.get(keys.QUEUE_NAME) in below]


def minimum_pods(cluster, job):
    """Return the task, the index and a template pod for each replica of the job's minimum."""
    counts = cluster.minimum_of(job)
    return [(task, i, pod_from_template(task.template)) for task in job.spec.tasks for i in range(counts[task.name])]


def within(topology, nodes):
    """Whether pods on these nodes keep to the limit."""
    if topology is None or topology.mode != "hard":
        return True
    limit = topology.highest_tier_allowed
    return any(set(nodes) <= set(members) for tier, members in DOMAINS.values() if limit is None or tier <= limit)


def node_refusal(cluster, node, pod, queue):
    """Name the rule that keeps the pod off the node, whatever else runs there."""
    labels, configuration = node.metadata.labels, cluster.configuration
    if node.spec.unschedulable:
        return "a cordon"
    if configuration.plugin("predicates"):
        if not pod.spec.node_selector.items() <= labels.items():
            return "its node selector"
        if node.spec.taints and not pod.spec.tolerations:
            return "a taint"
    if configuration.plugin("nodegroup") and bool(cluster.get("Queue", queue).spec.affinity) != (NODE_GROUP in labels):
        return "its queue's node groups"
    return None
