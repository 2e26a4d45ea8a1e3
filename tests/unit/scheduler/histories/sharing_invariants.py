"""Guarantees hold, and no capacity idles. Only plain jobs are judged, for which sums and a small search are exact."""

from collections import Counter

from lahar_api import keys
from lahar_api.quantities import parse_amounts
from tests.e2e.support.objects import GPU
from tests.unit.scheduler.histories.facts import allocatable, minimum_pods, path_of, pods_below, requests_of
from tests.unit.scheduler.histories.feasibility import can_be_packed, is_feasible
from tests.unit.scheduler.histories.generator import BUDGETED, CRITICAL, SOLITARY
from tests.unit.scheduler.histories.invariants import checked
from tests.unit.scheduler.world import is_placed, owner_of


@checked("binds")
def a_guarantee_is_lent_only_where_it_can_be_reclaimed(cluster, job, binds):
    """Pods that have waited for their nodes were placed under earlier facts, so they are not judged."""
    waited = job.metadata.name in cluster.creation or any(each.pod.status.nominated_node_name for each in binds)
    if waited or any(task.dependencies for task in job.spec.tasks) or not _is_pinned(cluster, job):
        return
    placed = _placed(cluster)
    pinned = [pod for pod in placed if not (owner := _job_of(cluster, pod)) or _is_pinned(cluster, owner)]
    free, path = sum(_free(cluster, pinned).values(), Counter()), path_of(cluster, job.spec.queue)
    for resource in requests_of(each.pod for each in binds if each not in cluster.refused):
        guarantees = _guarantees(cluster, resource)
        unused = {name: n - requests_of(pods_below(cluster, name, placed))[resource] for name, n in guarantees.items()}
        others = {name for name in unused if name not in path and cluster.get("Queue", name).parent in path}
        if guarantees.keys().isdisjoint(path):
            kept = sum(max(0, unused[name]) for name in others)
            assert free[resource] >= kept, f"{job.key} takes {resource} that is guaranteed to {sorted(others)}"


@checked("rest")
def a_job_within_its_guarantee_runs(cluster):
    placed = _placed(cluster)
    for job, replicas in _plain_waiting_jobs(cluster):
        needed = requests_of(pod for _, _, pod in replicas)
        held = requests_of(pods_below(cluster, job.spec.queue, placed))["cpu"]
        if not needed[GPU] and 0 < needed["cpu"] <= _guarantees(cluster, "cpu").get(job.spec.queue, 0) - held:
            staying = [pod for pod in placed if not _gives_way(cluster, pod, job)]
            fits = can_be_packed(cluster, job, replicas, _free(cluster, staying))
            assert not fits, f"{job.key} is within its guarantee, and says: {cluster.waiting(job.key)}"


@checked("rest")
def no_capacity_idles(cluster):
    """What is guaranteed, planned for an earlier job, or the share of a queue that waits within it may stay free."""
    if any(each.spec.guarantee.resource for each in cluster.all("Queue")):
        return
    free = _free(cluster, _placed(cluster))
    for job, replicas in _plain_waiting_jobs(cluster, with_elastic=True):
        wait, needed = cluster.waiting(job.key), requests_of(pod for _, _, pod in replicas)
        owed = _owed_to_others(cluster, job.spec.queue) if wait.cause == "FairShare" else Counter()
        if wait.cause != "Reserved" and needed <= sum(free.values(), Counter()) - owed:
            assert not can_be_packed(cluster, job, replicas, free), f"{job.key} fits on idle nodes, and says: {wait}"


def _owed_to_others(cluster, own):
    """The rest of the share of each other queue where a job waits whose next pods may fit in that rest."""
    owed = {}
    for job in cluster.all("Job"):
        if job.spec.queue != own and cluster.waiting(job.key):
            queue = cluster.get("Queue", job.spec.queue)
            deserved = Counter(parse_amounts(queue.status.deserved)) + Counter(["cpu", GPU])  # It is rounded down.
            rest = deserved - requests_of(pods_below(cluster, queue.key, _placed(cluster)))
            sizes = [requests_of([pod])["cpu"] for _, _, pod in minimum_pods(cluster, job)]
            has_begun = any(pod.spec.node_name for pod in cluster.pods(job.metadata.name).values())
            if (min(sizes) if has_begun or not cluster.configuration.plugin("gang") else sum(sizes)) <= rest["cpu"]:
                owed[queue.key] = rest
    return sum(owed.values(), Counter())


def _plain_waiting_jobs(cluster, *, with_elastic=False):
    """Yield the jobs of one task that only capacity can keep waiting, each with the pods that it needs next."""
    if not {"allocate", "backfill"} <= set(cluster.configuration.actions) or cluster.holds_nodes_unseen():
        return
    for job in cluster.all("Job"):
        name, (task, *others) = job.metadata.name, job.spec.tasks
        if others or task.partition_policy or job.spec.network_topology or not cluster.waiting(name):
            continue
        replicas, count = minimum_pods(cluster, job), cluster.counts.get(name, 0)
        if SOLITARY in replicas[0][2].metadata.labels or any(pod.finished for pod in cluster.pods(name).values()):
            continue
        if count and not (with_elastic and task.minimum <= count < task.replicas):
            continue
        replicas = replicas[:1] if count else replicas
        if is_feasible(cluster, job) and _within_limits(cluster, job, requests_of(pod for _, _, pod in replicas)):
            yield job, replicas


def _within_limits(cluster, job, needed):
    """A limit that follows from guarantees is not worked out: below one, a queue is judged only at the top level."""
    path = path_of(cluster, job.spec.queue)
    for name in path:
        held = requests_of(pods_below(cluster, name, _placed(cluster))) + needed
        if any(held[each] > n for each, n in parse_amounts(cluster.get("Queue", name).spec.capability).items()):
            return False
    return len(path) == 2 or cluster.waiting(job.key).cause != "QueueLimit" or not _guarantees(cluster, "cpu")


def _guarantees(cluster, resource):
    """By queue. If they do not all fit, some are not honoured, and then none is judged."""
    queues = cluster.all("Queue")
    stated = {each.key: parse_amounts(each.spec.guarantee.resource).get(resource, 0) for each in queues}
    limits = [parse_amounts(each.spec.capability).get(resource) for each in queues if each.key in _parents(queues)]
    total = sum(allocatable(node)[resource] for node in cluster.all("Node"))
    fit = sum(stated.values()) <= min([total, *(limit for limit in limits if limit is not None)])
    honoured = fit and cluster.configuration.has_any("proportion", "capacity")
    return {name: amount for name, amount in stated.items() if amount and honoured}


def _parents(queues):
    return {each.parent for each in queues}


def _is_pinned(cluster, job):
    """Whether it is certain that reclaim cannot evict the job."""
    configuration = cluster.configuration
    shut = not all(cluster.get("Queue", name).spec.reclaimable for name in path_of(cluster, job.spec.queue)[:-1])
    marked = shut or keys.PREEMPTABLE in job.metadata.annotations
    return not configuration.reclaims_gangs or (marked and not configuration.protects_only_deserved)


def _gives_way(cluster, pod, job):
    """Whether it is certain that the job, within its guarantee of CPUs, may evict the pod."""
    theirs = _job_of(cluster, pod)
    if not theirs or theirs.spec.queue == job.spec.queue or _is_pinned(cluster, theirs):
        return False
    if any(cluster.get("Queue", name).spec.guarantee.resource for name in path_of(cluster, theirs.spec.queue)):
        return False
    pods = cluster.pods(theirs.metadata.name).values()
    labelled = any(each.metadata.labels.keys() & {BUDGETED, keys.COOLDOWN_TIME} for each in pods)
    critical = any(each.spec.priority_class_name == CRITICAL for each in pods)
    protected = critical or (labelled and not cluster.configuration.protects_only_deserved)
    return bool(requests_of([pod])["cpu"]) and not protected


def _job_of(cluster, pod):
    return cluster.get("Job", owner_of(pod))


def _placed(cluster):
    return [pod for pod in cluster.all("Pod") if is_placed(pod)]


def _free(cluster, pods):
    nodes = (node for node in cluster.all("Node") if not node.spec.unschedulable)
    return {
        node.key: allocatable(node) - requests_of(pod for pod in pods if pod.spec.node_name == node.key)
        for node in nodes
    }
