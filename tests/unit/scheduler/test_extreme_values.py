"""Nothing that admission accepts may crash the scheduler, or keep an ordinary job from starting."""

import pytest

from lahar_scheduler.configuration import RECOMMENDED
from tests.e2e.support.objects import hyper_node, job, node, pod, pod_group, priority_class, queue, task
from tests.unit.scheduler.sharing import conf
from tests.unit.scheduler.world import World

INT32, HUGE, AGES = 2**31 - 1, "9e18", "2562047h"


def noted(key, value):
    return [job(f"x{n}", task("w", 2, 2, annotations={key: value}), annotations={key: value}) for n in range(2)]


def placed(**spec):
    return [job("x", task("w", 2, labels={"a": "b"}, pod=spec))]


SPREAD = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"a": "b"}}}
EXTREMES = {
    "cpu": [job("x", task("w", 3, HUGE))],
    "memory": [job(f"x{n}", task("w", 3, memory="7Ei")) for n in range(3)],
    "memory, topology": [job("x", task("w", 3, memory="7Ei"), networkTopology={"highestTierAllowed": INT32})],
    "mixed shapes": [job("x", task("a", 2, HUGE), task("b", 2, memory=HUGE), task("c", 2))],
    "spare replicas": [job("x", task("a", 1), task("b", 3, HUGE, minAvailable=0))],
    "tiny": [job("x", task("w", 3, "1n", memory="1m"))],
    "overhead": placed(overhead={"cpu": HUGE}),
    "bound pods": [pod(f"x{n}", HUGE, HUGE, nodeName="b") for n in range(3)],
    "bound pods of a group": [pod_group("g"), *(pod(f"x{n}", HUGE, HUGE, group="g", nodeName="b") for n in range(3))],
    "nodes": [node(f"x{n}", HUGE, HUGE, pods=HUGE) for n in range(3)],
    "minResources": [pod_group("g", minMember=INT32, minResources={"cpu": HUGE}), pod("x", group="g")],
    "negative minResources": [pod_group("g", minResources={"cpu": "-9e18"}), pod("x", group="g")],
    "minTaskMember": [pod_group("g", minTaskMember={"w": INT32}), pod("x", group="g")],
    "subgroups": [
        pod_group("g", subGroupPolicy=[{"name": "s", "subGroupSize": INT32, "minSubGroups": INT32}]),
        pod("x", group="g"),
    ],
    "pod name": [pod_group("g"), pod("x-" + "9" * 200, group="g"), pod("x-1", group="g")],
    "queue": [
        queue(
            "q",
            weight=65535,
            priority=INT32,
            capability={"cpu": HUGE},
            deserved={"cpu": HUGE},
            guarantee={"resource": {"memory": "1"}},
        ),
        job("x", task("w", 2), queue="q"),
    ],
    "guarantees": [
        *(
            queue(f"q{n}", deserved={"example.com/x": HUGE}, guarantee={"resource": {"example.com/x": HUGE}})
            for n in range(3)
        )
    ],
    "priority": [priority_class("least", -(2**31)), job("x", task("w", 2), priorityClassName="least")],
    "task priority": noted("volcano.sh/task-priority", "9" * 400),
    "cooldown": noted("volcano.sh/cooldown-time", AGES),
    "sla": noted("sla-waiting-time", AGES),
    "max run time": noted("lahar.sh/max-run-time", AGES),
    "jdb": noted("volcano.sh/jdb-max-unavailable", "9" * 5000),
    "estimate of 1ns": [job(f"x{n}", task("w", 2, 4), runningEstimate="1ns") for n in range(3)],
    **{
        f"strategy weight {name}": [
            job(
                "x",
                task(
                    "w",
                    2,
                    annotations={
                        "volcano.sh/resource-strategy-scoring-type": "MostAllocated",
                        "volcano.sh/resource-strategy-weight": text,
                    },
                ),
            )
        ]
        for name, text in {
            "huge": '{"cpu": ' + "9" * 400 + "}",
            "1e308": '{"cpu": 1e308, "memory": 1e308}',
            "zero": '{"cpu": 0}',
            "nested": "[" * 100_000,
        }.items()
    },
    **{
        f"hierarchy weight {text}": [
            queue("q", annotations={"volcano.sh/hierarchy": "root/q", "volcano.sh/hierarchy-weights": f"1/{text}"}),
            job("x", task("w", 2), queue="q"),
        ]
        for text in ("1e308", "1e-320")
    },
    "spread": placed(
        topologySpreadConstraints=[
            SPREAD | {"maxSkew": INT32, "minDomains": INT32, "whenUnsatisfiable": "DoNotSchedule"}
        ]
    ),
    "Gt": placed(
        affinity={
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [{"matchExpressions": [{"key": "k", "operator": "Gt", "values": ["9" * 63]}]}]
                }
            }
        }
    ),
    "tier": [
        hyper_node("top", 2**62, "rack"),
        job("x", task("w", 2), networkTopology={"mode": "soft", "highestTierAllowed": 0}),
    ],
}
EVERYTHING = conf(
    "capacity",
    {"name": "drf", "enableHierarchy": True},
    "sla",
    "overcommit",
    "nodeorder",
    "binpack",
    "resource-strategy-fit",
    "network-topology-aware",
    "resourcequota",
    actions="preempt, reclaim",
)


@pytest.mark.parametrize("text", [RECOMMENDED, EVERYTHING], ids=["recommended", "everything"])
@pytest.mark.parametrize("case", EXTREMES)
def test_extreme_values_stop_no_other_job(case, text):
    cluster = node("a"), node("b"), hyper_node("rack", 1, "a", "b"), priority_class("high", 10**9)
    world = World(*cluster, *EXTREMES[case], conf=text).run().wait(3)
    world.run(job("well", task("w"), priorityClassName="high"), job("big", task("w", 2, 4))).wait(3).restart().run()
    world.run(node("c"), node("d"), node("e"))
    assert world.counts.get("well") == 1
