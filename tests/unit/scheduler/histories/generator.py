"""Random nodes, queues and jobs. They are small, so that they contend and an exhaustive search can judge them."""

from lahar_api import keys
from tests.e2e.support.objects import amounts, hyper_node, job, node, priority_class, queue, task
from tests.unit.scheduler.placement.builders import HOST, REQUIRED, SOFT, ZONE, apart, hard, partitions

CLASSES = {"low": 1, "middle": 5, "high": 9}
CRITICAL = "system-cluster-critical"
NODE_GROUP = "volcano.sh/nodegroup-name"
TAINT = {"key": "dedicated", "effect": "NoSchedule"}
BUDGETED = "budget"  # This label's value names the PodDisruptionBudget that selects the pod.
SOLITARY = "solitary"  # No two pods with this label may share a node.

NODE_NAMES = [f"n{number}" for number in range(7)]
# The tier and the nodes of each HyperNode. Rack r2 has no spine, and n6 is in no rack.
DOMAINS = {
    "r0": (1, ["n0", "n1"]),
    "r1": (1, ["n2", "n3"]),
    "r2": (1, ["n4", "n5"]),
    "s0": (2, ["n0", "n1", "n2", "n3"]),
}


def fixtures():
    yield from map(priority_class, CLASSES, CLASSES.values())
    yield priority_class(CRITICAL, 2_000_000_000)
    yield from (hyper_node(name, 1, *nodes) for name, (tier, nodes) in DOMAINS.items() if tier == 1)
    yield hyper_node("s0", 2, "r0", "r1")


def random_node(rng, name):
    labels = {ZONE: rng.choice("xy")} | rng.choice([{}, {}, {NODE_GROUP: "fast"}])
    size = {"cpu": rng.choice([2, 4, 4, 8]), "gpu": rng.choice([None, 2, 4, 4]), "pods": rng.choice([4, 110, 110])}
    return node(name, **size, labels=labels, taints=[TAINT] * (rng.random() < 0.1))


def random_queue_spec(rng):
    """A field that is not drawn is None, which removes it when the spec is used as a patch."""
    deserved = amounts(rng.choice([None, None, *range(1, 9)]), gpu=rng.choice([None, 1, 2, 4]))
    guarantee = {"resource": amounts(rng.randint(1, 4), gpu=rng.choice([None, None, 1]))}
    return {
        "weight": rng.randint(1, 3),
        "priority": rng.choice([0, 0, 0, 1]),
        "reclaimable": rng.random() < 0.9,
        "deserved": deserved if rng.random() < 0.8 else None,
        "capability": amounts(rng.randint(4, 10), gpu=rng.choice([None, 3])) if rng.random() < 0.3 else None,
        "guarantee": guarantee if rng.random() < 0.3 else None,
    }


def random_queues(rng, path=("root",)):
    for number in range(rng.randint(2, 3) if len(path) == 1 else rng.randint(1, 2)):
        name = f"{path[-1]}-{number}".replace("root-", "q")
        notes = {
            keys.HIERARCHY: "/".join([*path, name]),
            keys.HIERARCHY_WEIGHTS: "/".join(["1"] * len(path) + [str(rng.randint(1, 3))]),
        }
        affinity = {"nodeGroupAffinity": {REQUIRED: ["fast"]}} if rng.random() < 0.3 else None
        yield queue(name, annotations=notes, parent=path[-1], affinity=affinity, **random_queue_spec(rng))
        if len(path) < 3 and rng.random() < 0.3:
            yield from random_queues(rng, (*path, name))


def random_task(rng, name):
    replicas, cpu = rng.choice([1, 2, 3, 4, 5]), rng.choice([None, 1, 1, 1, 1, 1, 2, 2, 2, 3])
    gpu = rng.choice([None] * 5 + [1, 1, 2]) if cpu else None
    solitary = apart(HOST, **{SOLITARY: "true"})
    rules = [
        *(solitary, {"nodeSelector": {ZONE: "x"}}, {"tolerations": [TAINT | {"operator": "Exists"}]}),
        *({"priorityClassName": "high"}, {"priorityClassName": CRITICAL}),
    ]
    pod = rng.choice(rules) if rng.random() < 0.3 else {}
    labels = {SOLITARY: "true"} if pod is solitary else {}
    labels |= rng.choice([{}, {}, {BUDGETED: "b0"}, {BUDGETED: "b1"}])
    labels |= {keys.COOLDOWN_TIME: "5m"} if rng.random() < 0.15 else {}
    if rng.random() < 0.15:
        total, topology = rng.randint(1, 3), rng.choice([None, SOFT, hard(1), hard(1)])
        return task(name, 2 * total, cpu, None, gpu, pod, labels, **partitions(total, 2, min(total, 2), topology))
    return task(name, replicas, cpu, None, gpu, pod, labels, minAvailable=rng.choice([1, 1, replicas]))


def random_job(rng, name, queues):
    tasks = [random_task(rng, role) for role in "ab"[: rng.choice([1, 1, 2])]]
    notes = {keys.PREEMPTABLE: "false"} if rng.random() < 0.1 else {}
    if len(tasks) == 2 and rng.random() < 0.3:
        tasks[1]["dependsOn"] = {"name": ["a"]}
    if len(tasks) == 2 and rng.random() < 0.3:
        notes["volcano.sh/task-topology-affinity"] = "a,b"
    return job(
        name,
        *tasks,
        annotations=notes,
        queue=rng.choice(queues),
        priorityClassName=rng.choice([*CLASSES]),
        runningEstimate=rng.choice([None, "5m", "20m", "1h"]),
        networkTopology=rng.choice([None] * 6 + [SOFT, hard(1), hard(2), hard()]),
    )


def with_a_cut_partition(rng, document):
    """Add a task with partitions, and a minimum that ends within the second of them."""
    total, spec = rng.randint(2, 3), document["spec"]
    added = task("p", 2 * total, rng.choice([1, 1, 2]), **partitions(total, 2, 1, rng.choice([None, hard(1)])))
    if rng.random() < 0.2:
        added["dependsOn"] = {"name": ["a"]}
    others = sum(each.get("minAvailable") or 2 * each["partitionPolicy"]["minPartitions"] for each in spec["tasks"])
    return document | {"spec": spec | {"tasks": [added, *spec["tasks"]], "minAvailable": others + 3}}


def budget(name):
    spec = {"selector": {"matchLabels": {BUDGETED: name}}}
    return {"kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def quota(cpu):
    limit = {"hard": {"requests.cpu": str(cpu)}}
    return {"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": limit, "status": limit}
