"""Each score, against the tie that would send a pod to the first node by name."""

import pytest

from lahar_api.keys import TASK_NAME
from tests.e2e.support.objects import GPU, job, node, pod, pod_group, task
from tests.unit.scheduler.placement.builders import (
    HOST,
    PREFERRED,
    ZONE,
    busy,
    fabric,
    gang,
    nodes_of,
    plugins,
    spread,
    term,
)
from tests.unit.scheduler.world import World

NODE_ORDER = (
    "leastrequested",
    "mostrequested",
    "balancedresource",
    "nodeaffinity",
    "podaffinity",
    "tainttoleration",
    "imagelocality",
    "podtopologyspread",
)
TYPE, WEIGHTS = "volcano.sh/resource-strategy-scoring-type", "volcano.sh/resource-strategy-weight"
TASKS = "volcano.sh/task-topology-"
OURS = {"app": "ours"}
ONE = gang(1, cpu=1)
ON_GPU = gang(1, cpu=1, gpu=1)


def node_order(**weights):
    return plugins(nodeorder={f"{name}.weight": weights.get(name, 0) for name in NODE_ORDER})


def likes(kind):
    return {"affinity": {kind: {PREFERRED: [{"weight": 10, "podAffinityTerm": term(HOST, **OURS)}]}}}


def fit(**arguments):
    return plugins(resource_strategy_fit=arguments)


def prefers(host):
    only = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [host]}]}
    return gang(1, cpu=1, pod={"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": only}]}}})


WITH_IMAGE = node("n1")
WITH_IMAGE["status"]["images"] = [{"names": ["busybox:latest"], "sizeBytes": 2**30}]
GPUS = [node("n0", gpu=4), node("n1", gpu=4), *busy(0, cpu=1), *busy(1, cpu=None, gpu=3)]

SCORES = {
    "leastrequested": (node_order(leastrequested=1), [*busy(0, cpu=1), ONE]),
    "mostrequested": (node_order(mostrequested=1), [*busy(1, cpu=1), ONE]),
    "balancedresource": (node_order(balancedresource=1), [*busy(1, cpu=None, memory="64Gi"), ONE]),
    "nodeaffinity": (node_order(nodeaffinity=1), [prefers("n1")]),
    "podaffinity": (
        node_order(podaffinity=1),
        [*busy(1, cpu=1, labels=OURS), gang(1, cpu=1, pod=likes("podAffinity"))],
    ),
    "podaffinity, against": (
        node_order(podaffinity=1),
        [*busy(0, cpu=1, labels=OURS), gang(1, cpu=1, pod=likes("podAntiAffinity"))],
    ),
    "podaffinity, of another pod": (
        node_order(podaffinity=1),
        [*busy(1, cpu=1, **likes("podAffinity")), gang(1, cpu=1, labels=OURS)],
    ),
    "tainttoleration": (
        node_order(tainttoleration=1),
        [node("n0", taints=[{"key": "k", "effect": "PreferNoSchedule"}]), ONE],
    ),
    "imagelocality": (node_order(imagelocality=1), [WITH_IMAGE, ONE]),
    "podtopologyspread": (
        node_order(podtopologyspread=1),
        [*busy(0, cpu=1, labels=OURS), gang(1, cpu=1, pod=spread(HOST, "ScheduleAnyway", **OURS))],
    ),
    "podtopologyspread shuns a node without the label": (
        node_order(podtopologyspread=1),
        [node("n1", labels={ZONE: "a"}), gang(1, cpu=1, pod=spread(ZONE, "ScheduleAnyway", **OURS))],
    ),
    "a preference outweighs a little load": (
        node_order(nodeaffinity=1, leastrequested=1),
        [*busy(1, cpu=3), prefers("n1")],
    ),
    "unless load weighs more": (node_order(nodeaffinity=1, mostrequested=3), [*busy(1, cpu=3), prefers("n0")]),
    "binpack": (plugins("binpack"), [*busy(1, cpu=1), ONE]),
    "binpack by a listed resource": (plugins(binpack={"binpack.resources": GPU}), [*GPUS, ON_GPU]),
    "strategy: the emptiest by default": (fit(), [*busy(0, cpu=1), ONE]),
    "strategy: the fullest": (fit(resources={"cpu": {"type": "MostAllocated"}}), [*busy(1, cpu=1), ONE]),
    "strategy: a pattern": (fit(resources={"nvidia.com/*": {"type": "MostAllocated"}}), [*GPUS, ON_GPU]),
    "strategy: an exact name beats a pattern": (
        fit(resources={"nvidia.com/*": {}, GPU: {"type": "MostAllocated"}}),
        [*GPUS, ON_GPU],
    ),
    "strategy: the pod's own": (fit(), [*busy(1, cpu=1), gang(1, cpu=1, annotations={TYPE: "MostAllocated"})]),
    "strategy: the pod's own weights": (
        fit(resources={"cpu": {"type": "MostAllocated"}}),
        [*GPUS, gang(1, cpu=1, gpu=1, annotations={TYPE: "MostAllocated", WEIGHTS: f'{{"{GPU}": 2}}'})],
    ),
    "scarce resources are avoided": (fit(sra={"enable": True, "resources": GPU}), [node("n0", gpu=1), ONE]),
    "idle devices keep their CPUs": (fit(proportional={"enable": True, "resources": GPU}), [node("n0", gpu=4), ONE]),
}


@pytest.mark.parametrize(("conf", "objects"), SCORES.values(), ids=SCORES)
def test_a_score_decides(conf, objects):
    assert nodes_of(World(node("n0"), node("n1"), *objects, conf=conf).run()) == "n1"
    assert nodes_of(World(node("n0"), node("n1"), *objects, conf=node_order()).run()) == "n0"


@pytest.mark.parametrize(
    ("conf", "expected"), [(plugins("nodeorder"), "n0 n0 n1 n1"), (plugins("binpack"), "n0 n0 n0 n0")]
)
def test_scores_follow_the_gangs_own_pods(conf, expected):
    assert nodes_of(World(node("n0"), node("n1"), gang(4, cpu=1), conf=conf).run()) == expected


@pytest.mark.parametrize(("enabled", "expected"), [(True, "n4"), (False, "n0")])
def test_other_pods_are_packed_into_the_fullest_domain(enabled, expected):
    conf = plugins(network_topology_aware={"hypernode.binpack.normal-pod.enable": enabled})
    assert nodes_of(World(*fabric(), *busy(5), ONE, conf=conf).run()) == expected


def training(**annotations):
    notes = {TASKS + key.replace("_", "-"): value for key, value in annotations.items()}
    return job("j", task("ps", 2, 1), task("worker", 2, 1), annotations=notes)


TOGETHER = {
    "affinity": ("nodeorder", training(affinity="ps,worker"), ["ps ps worker worker"]),
    "a role apart from itself": ("binpack", training(anti_affinity="ps"), ["ps", "ps worker worker"]),
    "two roles apart": ("binpack", training(anti_affinity="ps,worker"), ["ps ps", "worker worker"]),
    "pairs": ("binpack", training(affinity="ps, worker", anti_affinity="ps;worker"), ["ps worker", "ps worker"]),
}


@pytest.mark.parametrize(("against", "submitted", "expected"), TOGETHER.values(), ids=TOGETHER)
def test_task_topology(against, submitted, expected):
    conf = plugins(against, task_topology={"task-topology.weight": 10})
    world = World(node("n0", 8), node("n1", 8), submitted, conf=conf).run()
    roles = [sorted(name.split("-")[1] for name, at in world.placed().items() if at == host) for host in ("n0", "n1")]
    assert sorted(" ".join(each) for each in roles if each) == expected
    assert world.notices("InvalidAnnotation") == []


def test_task_order_decides_who_gets_the_last_capacity():
    group = pod_group("j", minMember=1, annotations={f"{TASKS}task-order": "worker,ps"})
    pods = [pod(role, 4, group="j", annotations={TASK_NAME: role}) for role in ("ps", "worker")]
    assert World(node("n0"), group, *pods, conf=plugins("task-topology")).run().placed() == {"worker": "n0"}


BOTH = plugins("task-topology", "resource-strategy-fit")
IGNORED = {
    "an unknown role": (BOTH, training(affinity="ps,wroker"), "names 'wroker', but the tasks are: ps, worker"),
    "a repeated role": (BOTH, training(task_order="ps,ps"), "task-order names 'ps' twice"),
    "roles without the plugin": (plugins(), training(affinity="ps"), "configuration lacks that plugin"),
    "an unknown strategy": (
        BOTH,
        gang(1, annotations={TYPE: "Most"}),
        "must be MostAllocated or LeastAllocated, not 'Most'",
    ),
    "weights with no strategy": (BOTH, gang(1, annotations={WEIGHTS: "{}"}), f"{TYPE} must be"),
    "weights that are not JSON": (
        BOTH,
        gang(1, annotations={TYPE: "MostAllocated", WEIGHTS: "cpu=2"}),
        "must be a map",
    ),
    "a negative weight": (BOTH, gang(1, annotations={TYPE: "MostAllocated", WEIGHTS: '{"cpu": -1}'}), "must be a map"),
    "a strategy without the plugin": (
        plugins(),
        gang(1, annotations={TYPE: "MostAllocated"}),
        "lacks resource-strategy-fit",
    ),
}


@pytest.mark.parametrize(("conf", "submitted", "words"), IGNORED.values(), ids=IGNORED)
def test_an_annotation_that_cannot_work_gets_one_event_and_the_job_runs(conf, submitted, words):
    world = World(node("n0"), submitted, conf=conf).run()
    [(name, message)] = world.notices("InvalidAnnotation")
    assert (name, list(world.counts)) == ("j", ["j"])
    assert words in message
