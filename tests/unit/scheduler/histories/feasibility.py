"""Whether a job's minimum fits the empty cluster, by exhaustive search."""

from collections import Counter

from lahar_api.quantities import parse_amounts
from tests.unit.scheduler.histories.facts import allocatable, minimum_pods, node_refusal, path_of, requests_of, within
from tests.unit.scheduler.histories.generator import SOLITARY


def is_feasible(cluster, job):
    replicas = minimum_pods(cluster, job)
    needed = requests_of(pod for _, _, pod in replicas)
    return (
        not cluster.lacks_pods(job.metadata.name)
        and cluster.get("Queue", job.spec.queue).status.state in ("", "Open")
        and _within_queue_limits(cluster, job.spec.queue, needed)
        and _within_quota(cluster, needed)
        and can_be_packed(cluster, job, replicas, {node.key: allocatable(node) for node in cluster.all("Node")})
    )


def _within_queue_limits(cluster, queue, needed):
    """A queue's limit is its parent's, less its siblings' guarantees, and at most its capability."""
    limit = sum((allocatable(node) for node in cluster.all("Node") if not node.spec.unschedulable), Counter())
    for level in (cluster.get("Queue", name) for name in reversed(path_of(cluster, queue))):
        for sibling in cluster.all("Queue") if cluster.configuration.has_any("proportion", "capacity") else ():
            if sibling.parent == level.parent and sibling is not level:
                limit -= _guaranteed_in(cluster, sibling)
        for resource, amount in parse_amounts(level.spec.capability).items():
            limit[resource] = min(limit[resource], amount)
    return needed <= limit


def _guaranteed_in(cluster, queue):
    """The webhook would refuse a parent with less than its children's guarantees, but these queues have not met it."""
    below = (_guaranteed_in(cluster, each) for each in cluster.all("Queue") if each.parent == queue.key)
    return Counter(parse_amounts(queue.spec.guarantee.resource)) | sum(below, Counter())


def _within_quota(cluster, needed):
    """Pods that wait use up quota too."""
    for quota in cluster.all("ResourceQuota") if cluster.configuration.plugin("resourcequota") else ():
        limit = parse_amounts({"cpu": quota.status.hard["requests.cpu"]})["cpu"]
        if needed["cpu"] + requests_of(pod for pod in cluster.all("Pod") if not pod.finished)["cpu"] > limit:
            return False
    return True


def can_be_packed(cluster, job, replicas, capacity):
    nodes = [cluster.get("Node", name) for name in capacity]
    free = {name: amounts + Counter({SOLITARY: 1}) for name, amounts in capacity.items()}
    chosen = []

    def place(position):
        if position == len(replicas):
            return True
        task, index, pod = replicas[position]
        needs, policy = requests_of([pod]), task.partition_policy
        needs[SOLITARY] = int(SOLITARY in pod.metadata.labels and bool(cluster.configuration.plugin("predicates")))
        rank = index % policy.partition_size if policy else index
        peers = chosen[position - rank :]
        for node in nodes:
            if (
                all(peer <= node.key for peer in peers)  # Peers are alike, so one order of them is enough.
                and needs <= free[node.key]
                and not node_refusal(cluster, node, pod, job.spec.queue)
                and within(job.spec.network_topology, [*chosen, node.key])
                and within(policy and policy.network_topology, [*peers, node.key])
            ):
                free[node.key].subtract(needs)
                chosen.append(node.key)
                if place(position + 1):
                    return True
                free[chosen.pop()].update(needs)
        return False

    return place(0)
