"""What must hold in every history. To add an invariant, write a function and mark it with the moment to check it."""

from collections import Counter, defaultdict

from lahar_api import keys
from lahar_api.durations import parse_duration
from lahar_api.quantities import parse_amounts
from lahar_scheduler.plan import Bind, Evict
from tests.e2e.support.objects import GPU
from tests.unit.scheduler.histories.facts import (
    allocatable,
    bound_pods,
    minimum_pods,
    node_refusal,
    path_of,
    pods_below,
    requests_of,
    task_of,
    within,
)
from tests.unit.scheduler.histories.feasibility import is_feasible
from tests.unit.scheduler.histories.generator import BUDGETED, CLASSES, CRITICAL, SOLITARY
from tests.unit.scheduler.world import is_placed, owner_of

INVARIANTS = defaultdict(list)


def checked(moment):
    """Register an invariant. It is called with the cluster, and at the first two moments with more.

    binds:      a step has bound pods of one job. Also gets the Job and the step's Binds, refused ones too.
    evictions:  a step has evicted pods. Also gets the Job that they were evicted for and the step's Evicts.
    rest:       no pod terminates, no write is being retried, and no capacity is held for pods that are late.
    standstill: for a day, no job has come or ended.
    end:        every job that started has ended, and no other has started for hours.
    """

    def register(invariant):
        INVARIANTS[moment].append(invariant)
        return invariant

    return register


@checked("binds")
def no_node_is_overfilled(cluster, job, binds):
    """A node may have shrunk under its pods, so only what the new pods ask for is judged."""
    for bind in binds:
        used = requests_of(pod for pod in bound_pods(cluster) if pod.spec.node_name == bind.node)
        size = allocatable(cluster.get("Node", bind.node))
        for resource in requests_of([bind.pod]):
            assert used[resource] <= size[resource], f"node {bind.node} has too little {resource} for {bind.pod.key}"


@checked("binds")
def no_queue_passes_its_capability(cluster, job, binds):
    asked = requests_of(bind.pod for bind in binds)
    for queue in path_of(cluster, job.spec.queue):
        for resource, limit in parse_amounts(cluster.get("Queue", queue).spec.capability).items():
            held = requests_of(pods_below(cluster, queue, bound_pods(cluster)))[resource]
            assert not asked[resource] or held <= limit, f"{job.key} takes queue {queue} past its {resource}"


@checked("binds")
def filters_hold(cluster, job, binds):
    for bind in binds:
        rule = node_refusal(cluster, cluster.get("Node", bind.node), bind.pod, job.spec.queue)
        assert not rule, f"{bind.pod.key} is bound to {bind.node} against {rule}"
        if cluster.configuration.plugin("predicates") and SOLITARY in bind.pod.metadata.labels:
            there = [pod for pod in bound_pods(cluster) if pod.spec.node_name == bind.node and pod.key != bind.pod.key]
            assert not any(SOLITARY in pod.metadata.labels for pod in there), f"{bind.pod.key} breaks anti-affinity"


@checked("binds")
def a_gang_starts_whole(cluster, job, binds):
    """Tasks that depend on others have no pods yet."""
    new = _bound_this_cycle(cluster, job)
    pods = cluster.pods(job.metadata.name).values()
    if cluster.configuration.plugin("gang") and not any(is_placed(pod) and pod.key not in new for pod in pods):
        have = Counter(task_of(pod) for pod in pods if pod.key in new or pod.finished)
        for task in job.spec.tasks:
            assert task.dependencies or have[task.name] >= task.minimum, f"{job.key} starts without task {task.name}"


@checked("binds")
def partitions_start_whole_and_hard_limits_hold(cluster, job, binds):
    pods = cluster.pods(job.metadata.name).values()
    new = _bound_this_cycle(cluster, job)
    nodes = {pod.key: pod.spec.node_name for pod in pods if is_placed(pod)} | new
    assert within(job.spec.network_topology, nodes.values()), f"{job.key} is spread over {nodes}"
    policies = {task.name: task.partition_policy for task in job.spec.tasks}
    dependent = {task.name for task in job.spec.tasks if task.dependencies}
    for bind in binds:
        if policy := policies[task_of(bind.pod)]:
            peers = [pod for pod in pods if _partition(pod) == _partition(bind.pod)]
            where = [nodes[pod.key] for pod in peers if pod.key in nodes]
            assert within(policy.network_topology, where), f"the partition of {bind.pod.key} is spread over {where}"
            # Nodes are kept for pods that wait for other tasks before they are made again.
            held_back = policy.partition_size - len(peers) if task_of(bind.pod) in dependent else 0
            whole = len(where) + held_back + sum(pod.finished for pod in peers) >= policy.partition_size
            assert whole or not cluster.configuration.plugin("gang"), f"{bind.pod.key} starts without its partition"


@checked("evictions")
def the_preemptor_has_capacity_for_its_minimum(cluster, job, evictions):
    pods = cluster.pods(job.metadata.name).values()
    nominated = [pod for pod in pods if _is_nominated(pod)]
    held_back = sum(cluster.minimum_of(job)[task.name] for task in job.spec.tasks if task.dependencies)
    bound = _bound_this_cycle(cluster, job)
    have_capacity = sum(_is_nominated(pod) or is_placed(pod) or pod.finished or pod.key in bound for pod in pods)
    if cluster.configuration.plugin("gang") and not cluster.lacks_pods(job.metadata.name):
        assert have_capacity + held_back >= job.spec.minimum, f"{job.key} evicts, and is still short of its minimum"
    # The scheduler hears of a refused eviction only in the next cycle.
    victims = {each.pod.key for each, _ in cluster.this_cycle if isinstance(each, Evict)}
    staying = [pod for pod in cluster.all("Pod") if is_placed(pod) and pod.key not in victims]
    for pod in nominated:
        node = cluster.get("Node", pod.status.nominated_node_name)
        assert node, f"{pod.key} is nominated to a node that is gone"
        there = requests_of(each for each in (*staying, *nominated) if _node_of(each) == node.key)
        for resource in requests_of([pod]):
            assert there[resource] <= allocatable(node)[resource], f"{job.key} evicts too little on {node.key}"


@checked("evictions")
def protected_pods_stay(cluster, job, evictions):
    for eviction in evictions:
        pod, meta = eviction.pod, eviction.pod.metadata
        assert eviction.action in cluster.configuration.actions, f"{eviction.action} is not configured"
        assert pod.spec.scheduler_name == keys.SCHEDULER_NAME, f"{pod.key} is another scheduler's"
        assert keys.PREEMPTABLE not in meta.annotations or _is_waived(cluster, eviction), (
            f"{pod.key} is not preemptable"
        )
        if _protects(cluster, "conformance", eviction):
            assert pod.spec.priority_class_name != CRITICAL, f"{pod.key} is critical"
        if _protects(cluster, "cdp", eviction) and (cooldown := meta.labels.get(keys.COOLDOWN_TIME)):
            scheduled = pod.condition("PodScheduled")
            since = scheduled.last_transition_time.timestamp() if pod.spec.node_name else cluster.now
            assert cluster.now >= since + parse_duration(cooldown), f"{pod.key} is in its cooldown"


@checked("evictions")
def budgets_are_kept(cluster, job, evictions):
    """A budget's status is brought up to date before each cycle."""
    victims = [each.pod for each, took_effect in cluster.this_cycle if isinstance(each, Evict) and took_effect]
    spent = Counter(pod.metadata.labels.get(BUDGETED) for pod in victims)
    for eviction in evictions:
        name = eviction.pod.metadata.labels.get(BUDGETED)
        if name and _protects(cluster, "pdb", eviction) and (budget := cluster.get("PodDisruptionBudget", name)):
            assert spent[name] <= budget.status.disruptions_allowed, f"{eviction.pod.key} overdraws budget {name}"


@checked("evictions")
def preemption_stays_in_its_queue_and_goes_downwards(cluster, job, evictions):
    for eviction in (each for each in evictions if each.action.endswith("preempt")):
        victim = eviction.group.spec
        assert victim.queue == job.spec.queue, f"{job.key} preempts in another queue"
        if owner_of(eviction.pod) == job.metadata.name:
            own = cluster.pods(job.metadata.name).values()
            takers = [pod for pod in own if _is_nominated(pod) or pod.key in _bound_this_cycle(cluster, job)]
            outranked = any(pod.spec.priority > eviction.pod.spec.priority for pod in takers)
            assert outranked, f"no pod of {job.key} outranks its own {eviction.pod.key}"
        elif cluster.configuration.plugin("priority"):
            above = CLASSES[job.spec.priority_class_name] - CLASSES[victim.priority_class_name]
            by_share = cluster.configuration.plugin("drf", "enablePreemptable")
            assert above > 0 or (above == 0 and by_share), f"{job.key} does not outrank {eviction.pod.key}"


@checked("evictions")
def reclaim_leaves_guarantees_and_unreclaimable_queues(cluster, job, evictions):
    for eviction in (each for each in evictions if each.action.endswith("reclaim")):
        own = path_of(cluster, job.spec.queue)
        lenders = [name for name in path_of(cluster, eviction.group.spec.queue) if name not in own]
        assert lenders, f"{job.key} reclaims from its own queue"
        for lender in (cluster.get("Queue", name) for name in lenders):
            assert lender.spec.reclaimable or _is_waived(cluster, eviction), f"queue {lender.key} is not reclaimable"
            # A pod with GPUs is judged by those alone. A stronger claim may take pods that are guaranteed in part.
            lost = requests_of(pods_below(cluster, lender.key, [each.pod for each in evictions]))
            resource = GPU if lost[GPU] else "cpu"
            amount = parse_amounts(lender.spec.guarantee.resource).get(resource, 0) if lost[resource] else 0
            held = _held_at_most(cluster, lender.key)[resource]
            if _is_waived(cluster, eviction) or "guaranteed to" in eviction.message:
                fits = amount <= cluster.scheduler.cluster.queues.by_name[lender.key].guaranteed.get(resource, 0)
                assert held + lost[resource] > amount or not (amount and fits), f"queue {lender.key} borrows nothing"
            else:
                assert held >= amount, f"queue {lender.key} is robbed"


@checked("rest")
def no_eviction_was_in_vain(cluster):
    """Only evictions since the last change from outside count, for a change may take the capacity away again.

    A job of higher priority in the same queue may take the capacity over: it could otherwise preempt a moment later.
    So may a job that is reclaiming from the evictor, unless the two reclaim from each other.
    """
    owed, reclaiming = set(), set()
    for decision in cluster.decisions[cluster.undisturbed_from :]:
        if isinstance(decision, Evict):
            owed.add(preemptor_of(decision))
            if decision.action.endswith("reclaim"):
                reclaiming.add((preemptor_of(decision), owner_of(decision.pod)))
        elif isinstance(decision, Bind):
            preemptor = cluster.get("Job", owner_of(decision.pod))
            owed = {name for name in owed if not _serves(preemptor, cluster.get("Job", name))}
            losers = {loser for name, loser in reclaiming if name == preemptor.metadata.name}
            owed -= {loser for loser in losers if (loser, preemptor.metadata.name) not in reclaiming}
    assert not owed, f"{sorted(owed)} evicted, and then started nothing"


@checked("rest")
def no_capacity_is_held_for_pods_that_exist(cluster):
    for pod in cluster.all("Pod"):
        assert not _is_nominated(pod), f"{pod.key} is still nominated"
    assert "RoomOnItsWay" not in _causes(cluster), "a gang waits for terminating pods, and there are none"


@checked("rest")
def every_waiting_gang_says_why(cluster):
    for job in cluster.all("Job"):
        name = job.metadata.name
        wait, pods = cluster.waiting(name), cluster.pods(name).values()
        if not cluster.group(name).admitted or any(not pod.spec.node_name for pod in pods):
            assert wait, f"{job.key} waits and does not say why"
            assert all((wait.cause, wait.message)), f"{job.key} gives half a reason: {wait}"
        elif len(pods) == job.spec.replicas:
            assert not wait, f"all pods of {job.key} are placed, and it says: {wait}"


@checked("rest")
def statuses_match_the_pods(cluster):
    placed = [pod for pod in cluster.all("Pod") if is_placed(pod)]
    for queue in cluster.all("Queue"):
        reported, held = parse_amounts(queue.status.allocated), requests_of(pods_below(cluster, queue.key, placed))
        assert +Counter(reported | {"pods": held["pods"]}) == held, f"queue {queue.key} reports {reported}, not {held}"
    for job in cluster.all("Job"):
        running = cluster.group(job.key).status.running
        assert running == cluster.counts.get(job.metadata.name, 0), f"{job.key} reports {running} running pods"


@checked("rest")
def a_fresh_scheduler_agrees(cluster):
    """Unless a plugin reads the clock, it also finds nothing to do a little later.

    It does not know who has yielded to a guarantee, so it may go once more round the circle that this breaks.
    """
    if any(gang.waiting.yielded_to for gang in cluster.scheduler.cluster.gangs):
        return
    fresh = cluster.fork().wait(0 if cluster.configuration.has_any("reservation", "sla", "cdp") else 30)
    moves = [(type(each).__name__, each.pod.key) for each in fresh.made(Bind | Evict)]
    assert not moves, f"a fresh scheduler finds something to do: {moves}"


@checked("standstill")
def the_scheduler_sleeps(cluster):
    """A plan under `sla` sets a timer for next year, which outlasts a change of the configuration."""
    deadline = cluster.scheduler.next_deadline()
    assert deadline is None or deadline > cluster.now + 3e7, "a timer is still set"


@checked("standstill")
def no_capacity_is_reserved_behind_services(cluster):
    """Jobs that are far past their estimates count as services."""
    if not _waits_a_year(cluster):
        assert "Reserved" not in _causes(cluster), "room is reserved behind jobs that do not end"


@checked("end")
def every_feasible_gang_has_started(cluster):
    for job in cluster.all("Job"):
        has_run = any(record.succeeded or record.failed for record in job.status.task_records.values())
        assert has_run or not is_feasible(cluster, job), f"{job.key} fits, and says: {cluster.waiting(job.key)}"


def preemptor_of(eviction):
    return eviction.message.partition("goes to job ns/")[2].replace(";", " ").split()[0]


def _serves(preemptor, evictor):
    higher = CLASSES[preemptor.spec.priority_class_name] > CLASSES[evictor.spec.priority_class_name]
    return preemptor is evictor or (higher and preemptor.spec.queue == evictor.spec.queue)


def _is_waived(cluster, eviction):
    return eviction.action.endswith("reclaim") and cluster.configuration.protects_only_deserved


def _bound_this_cycle(cluster, job):
    """The node of each pod, by key. Refused binds count, for the scheduler hears of them only in the next cycle."""
    binds = (each for each, _ in cluster.this_cycle if isinstance(each, Bind))
    return {each.pod.key: each.node for each in binds if owner_of(each.pod) == job.metadata.name}


def _held_at_most(cluster, queue):
    """Capacity that is held for placeholders shows in no object, so it is granted to each gang that could have some."""
    pods = [pod for pod in cluster.all("Pod") if is_placed(pod) or _is_nominated(pod)]
    held = requests_of(pods_below(cluster, queue, pods))
    for job in cluster.all("Job"):
        name, group = job.metadata.name, cluster.group(job.key)
        if queue in path_of(cluster, job.spec.queue) and group and group.admitted:
            wait, own = group.status.waiting, cluster.pods(name)
            if wait is None or wait.cause == "RoomOnItsWay" or name in cluster.counts:
                for task, index, template in minimum_pods(cluster, job):
                    pod = own.get(f"{name}-{task.name}-{index}")
                    held += requests_of([] if pod in pods or (pod and pod.finished) else [template])
    return held


def _waits_a_year(cluster):
    """Without `reservation`, the capacity of a job that is overdue under `sla` is planned with 52 weeks of patience."""
    return cluster.configuration.plugin("sla") and not cluster.configuration.plugin("reservation")


def _protects(cluster, plugin, eviction):
    switch = "enableReclaimable" if eviction.action.endswith("reclaim") else "enablePreemptable"
    return cluster.configuration.plugin(plugin, switch) and (
        plugin == "conformance" or not _is_waived(cluster, eviction)
    )


def _causes(cluster):
    return {group.status.waiting.cause for group in cluster.all("PodGroup") if group.status.waiting}


def _partition(pod):
    return task_of(pod), pod.metadata.labels.get(keys.PARTITION_ID)


def _is_nominated(pod):
    return bool(pod.status.nominated_node_name) and not pod.spec.node_name


def _node_of(pod):
    return pod.spec.node_name or pod.status.nominated_node_name
