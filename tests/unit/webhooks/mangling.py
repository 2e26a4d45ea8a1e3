"""Objects that use every field, and a way to damage them."""

import copy

from hypothesis import strategies as st

from lahar_api import keys
from tests.e2e.support.objects import command, container, job, pod, pod_group, queue, reservation, task
from tests.e2e.support.workflows import cron_job, job_flow, job_template, step, task_probe

_TOPOLOGY = {"mode": "hard", "highestTierAllowed": 1}
_SELECTOR = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d"]}]}
_CPU = {"cpu": "2"}

SAMPLES = {
    "Reservation": reservation("r", 0, "1h", 4e9, nodeSelector=_SELECTOR, nodeCount=1, queues=["default"], evict=False),
    "Command": command("AbortJob", job("j") | {"metadata": {"name": "j", "uid": "u"}}),
    "Job": job(
        "j",
        task(
            "master", pod={"hostNetwork": True, "initContainers": [container(name="init")]}, topologyPolicy="restricted"
        ),
        task(
            "worker",
            4,
            minAvailable=2,
            dependsOn={"name": ["master"], "iteration": "any"},
            partitionPolicy={
                "totalPartitions": 2,
                "partitionSize": 2,
                "minPartitions": 1,
                "networkTopology": _TOPOLOGY,
            },
            policies=[{"exitCode": 3, "action": "RestartPod"}],
        ),
        queue="default",
        minAvailable=3,
        minSuccess=1,
        runningEstimate="1h",
        plugins={"mpi": ["--port=22"], "ssh": []},
        policies=[{"event": "PodFailed", "events": ["PodEvicted"], "action": "RestartJob", "timeout": "5m"}],
        volumes=[
            {"mountPath": "/a", "volumeClaimName": "a"},
            {"mountPath": "/b", "volumeClaim": {"accessModes": ["ReadWriteOnce"]}},
        ],
    ),
    "Queue": queue(
        "q",
        annotations={keys.HIERARCHY: "a/b", keys.HIERARCHY_WEIGHTS: "1/2"},
        parent="default",
        capability=dict(_CPU),
        deserved=dict(_CPU),
        guarantee={"resource": dict(_CPU)},
    ),
    "PodGroup": pod_group(
        "g",
        queue="default",
        minTaskMember={"w": 1},
        minResources=_CPU,
        subGroupPolicy=[{"name": "p", "labelSelector": _SELECTOR, "networkTopology": _TOPOLOGY}],
    ),
    "HyperNode": {
        "metadata": {"name": "rack"},
        "spec": {
            "tier": 1,
            "members": [
                {"type": "Node", "selector": {"regexMatch": {"pattern": "^n"}}},
                {"type": "Node", "selector": {"labelMatch": _SELECTOR}},
                {"type": "HyperNode", "selector": {"exactMatch": {"name": "r"}}},
            ],
        },
    },
    "CronJob": cron_job("c", "*/5 1 ? * MON", timeZone="Asia/Tokyo", job_metadata={"labels": {"a": "b"}}),
    "JobFlow": job_flow(
        "f", step("a"), step("b", "a", patch={"tasks": [task("w")]}, taskStatusList=task_probe("w", "Running"))
    ),
    "JobTemplate": job_template("a"),
    "Pod": pod(
        "p", annotations={keys.JDB_MIN_AVAILABLE: "50%", keys.QUEUE_GATE: "true"}, schedulingGates=[{"name": "a"}]
    ),
}

_ODD = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        2_000_000_000,
        10**30,
        0.5,
        "",
        "*",
        "..",
        "a,b=c",
        "1e999",
        "x" * 300,
        [],
        [None],
        {},
        {"": {}},
    ]
) | st.text(max_size=6)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def mangled(draw, sample):
    """The sample, with up to three fields dropped, repeated, or replaced by anything."""
    document = copy.deepcopy(sample)
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(document))
        if not places:
            break
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        match draw(st.sampled_from(["replace", "replace", "drop", "repeat"])):
            case "drop":
                del holder[key]
            case "repeat" if isinstance(holder, list):
                holder.append(copy.deepcopy(holder[key]))
            case _:
                holder[key] = copy.deepcopy(draw(_ODD))
    return document
