import pytest

from lahar_api.job_defaults import with_defaults
from lahar_webhooks.jobs.rules import hidden_by_schema, job_findings
from lahar_webhooks.reviews import refusal
from tests.e2e.support.objects import container, job, task
from tests.unit.webhooks.expecting import expect

W = task("w", 2)
T0 = "spec.tasks[0]"
DAG = "doesn't form a directed acyclic graph(DAG)"
BOTH_TIERS = {"highestTierAllowed": 0, "highestTierName": "rack"}
TIERS = "must not specify 'highestTierAllowed' and 'highestTierName'"
NUMA = {"topologyPolicy": "restricted"}


def policies(*given):
    return job("j", W, policies=[{"action": "AbortJob"} | policy for policy in given])


def volumes(*given):
    return job("j", W, volumes=[{"mountPath": "/a"} | volume for volume in given])


def after(*names, **more):
    return {"dependsOn": {"name": list(names), **more}}


def partitions(total, size, **more):
    return {"partitionPolicy": {"totalPartitions": total, "partitionSize": size, **more}}


CASES = {
    "a plain job": (job("j", W),),
    "a job with no replicas": (job("j", task("w", 0)),),
    "no tasks": (job("j"), ("spec.tasks", "No task specified in job spec")),
    "no spec": ({"metadata": {"name": "j"}}, ("spec.tasks", "No task specified in job spec")),
    "a task's minimum above its replicas": (
        job("j", task("w", 2, minAvailable=3), minAvailable=1),
        (f"{T0}.minAvailable", "'minAvailable' is greater than 'replicas' in task w: 3 > 2"),
    ),
    "the job's minimum above its replicas": (
        job("j", W, minAvailable=3),
        ("spec.minAvailable", "job 'minAvailable' should not be greater than total replicas"),
    ),
    "minSuccess out of reach": (job("j", W, minSuccess=3), ("spec.minSuccess", "cannot complete", "warning")),
    "a task name twice": (job("j", W, W), ("spec.tasks[1].name", "duplicated task name w")),
    "a long job name": (
        job("j" * 64, W),
        ("metadata.name", f"create job with name {'j' * 64} validate failed"),
        (f"{T0}.name", "create pod with name"),
    ),
    "the last pod's name just fits": (job("j" * 59, task("w", 10)),),
    "every pod's name is too long": (job("j" * 60, task("w", 11)), (f"{T0}.name", "-w-10 validate failed")),
    "a queue name too long for a label": (job("j", W, queue="q" * 64), ("spec.queue", "shorten it by 1")),
    "a template of the wrong shape": (
        job("j", task("w", pod={"containers": "main"})),
        (f"{T0}.template.spec.containers", "Expected `array`"),
    ),
    "a bad quantity": (job("j", task("w", cpu="lots")), (f"{T0}.template.spec", "'lots' is not a quantity")),
    "a space after the image": (
        job("j", task("w", pod={"containers": [container(image="busybox ")]})),
        (f"{T0}.template.spec.containers[0].image", "whitespace"),
    ),
    "NUMA with whole CPUs": (job("j", task("w", cpu="2000m", **NUMA)),),
    "NUMA with a limit for a request": (
        job("j", task("w", pod={"containers": [container(resources={"limits": {"cpu": 2}})]}, **NUMA)),
    ),
    "NUMA with part of a CPU": (
        job("j", task("w", cpu="1500m", **NUMA)),
        (f"{T0}.template.spec.containers[0].resources.requests.cpu", "the cpu request isn't an integer: 1500m"),
    ),
    "NUMA with no CPU in an init container": (
        job("j", task("w", pod={"initContainers": [container(cpu=None)]}, **NUMA)),
        (f"{T0}.template.spec.initContainers[0].resources.requests.cpu", "the cpu request isn't an integer"),
    ),
    "no NUMA policy": (job("j", task("w", cpu="1500m", topologyPolicy="none")),),
    "partitions that add up": (job("j", task("w", 6, **partitions(3, 2, minPartitions=2))),),
    "partitions that do not": (
        job("j", task("w", 5, **partitions(2, 2))),
        (f"{T0}.replicas", "'Replicas' are not equal to TotalPartitions*PartitionSize"),
    ),
    "a minimum that is not that of the partitions": (
        job("j", task("w", 4, minAvailable=3, **partitions(2, 2, minPartitions=1))),
        (f"{T0}.minAvailable", "'MinAvailable' is not equal to MinPartitions*PartitionSize"),
    ),
    "both tier fields": (job("j", W, networkTopology=BOTH_TIERS), ("spec.networkTopology", TIERS)),
    "both tier fields for partitions": (
        job("j", task("w", 2, **partitions(2, 1, networkTopology=BOTH_TIERS))),
        (f"{T0}.partitionPolicy.networkTopology", TIERS),
    ),
    "an event and an exit code": (
        policies({"events": ["PodFailed"], "exitCode": 1}),
        ("spec.policies[0]", "must not specify event and exitCode simultaneously"),
    ),
    "neither": (policies({}), ("spec.policies[0]", "either event and exitCode should be specified")),
    "an unknown event": (policies({"event": "Boom"}), ("spec.policies[0].event", "invalid policy event 'Boom'")),
    "an event that only the schema lists": (
        policies({"events": ["PodFailed", "OutOfSync"]}),
        ("spec.policies[0].events[1]", "invalid policy event"),
    ),
    "an unknown action": (
        policies({"event": "PodFailed", "action": "Reboot"}),
        ("spec.policies[0].action", "invalid policy action 'Reboot'"),
    ),
    "an exit code with no action": (
        job("j", task("w", policies=[{"exitCode": 3}])),
        (f"{T0}.policies[0].action", "no effect", "warning"),
    ),
    "an event in two policies": (
        policies({"event": "PodFailed"}, {"events": ["PodFailed"]}),
        ("spec.policies[1].events[0]", "duplicate event PodFailed"),
    ),
    "an event twice in one policy": (policies({"event": "PodFailed", "events": ["PodFailed"]}),),
    "an exit code twice": (
        policies({"exitCode": 3}, {"exitCode": 3}),
        ("spec.policies[1].exitCode", "duplicate exitCode 3"),
    ),
    "exit code 0": (policies({"exitCode": 0}), ("spec.policies[0].exitCode", "0 is not a valid error code")),
    "* with another event": (
        policies({"event": "*"}, {"event": "PodFailed"}),
        ("spec.policies[0].event", "if there's * here, no other policy should be here"),
    ),
    "* with an exit code": (policies({"exitCode": 3}, {"event": "*"}),),
    "a bad timeout": (policies({"event": "PodFailed", "timeout": "5"}), ("spec.policies[0].timeout", "not a duration")),
    "a negative estimate": (job("j", W, runningEstimate="-1h"), ("spec.runningEstimate", "negative", "warning")),
    "a last pod with a long name": (job("j" * 59, task("w", 11)), ("spec.tasks[0].name", "is cut", "warning")),
    "the same as a host name": (
        job("j" * 59, task("w", 11), plugins={"svc": []}),
        ("spec.tasks[0].name", "create pod with name"),
    ),
    "PodPending with no timeout": (policies({"event": "PodPending"}), ("spec.policies[0].event", "timeout", "warning")),
    "JobUpdated": (policies({"event": "JobUpdated"}), ("spec.policies[0].event", "never raised", "warning")),
    "Unknown in a task": (
        job("j", task("w", policies=[{"event": "Unknown", "action": "RestartJob"}])),
        (f"{T0}.policies[0].event", "spec.policies", "warning"),
    ),
    "an unknown plugin": (job("j", W, plugins={"x": []}), ("spec.plugins.x", "unable to find job plugin")),
    "mpi with no master": (
        job("j", task("worker"), plugins={"mpi": []}),
        ("spec.plugins.mpi", "mpi master task was not found"),
    ),
    "a mount path twice": (
        volumes({"volumeClaimName": "a"}, {"volumeClaimName": "b"}),
        ("spec.volumes[1].mountPath", "duplicated mountPath /a"),
    ),
    "no claim": (volumes({}), ("spec.volumes[0]", "either VolumeClaim or VolumeClaimName must be specified")),
    "two claims": (
        volumes({"volumeClaimName": "a", "volumeClaim": {}}),
        ("spec.volumes[0]", "If you want to use an existing PVC"),
    ),
    "a bad claim name": (
        volumes({"volumeClaimName": "A_"}),
        ("spec.volumes[0].volumeClaimName", "invalid VolumeClaimName"),
    ),
    "a chain of tasks": (job("j", task("a", **after("b", "w", iteration="any")), task("b", **after("w")), W),),
    "a cycle": (
        job("j", task("a", **after("b")), task("b", **after("c")), task("c", **after("a"))),
        (f"{T0}.dependsOn.name", f"{DAG}: a waits for b waits for c waits for a"),
    ),
    "a task that waits for itself": (job("j", task("a", **after("a"))), (f"{T0}.dependsOn.name", DAG)),
    "an unknown dependency": (job("j", task("a", **after("x"))), (f"{T0}.dependsOn.name[0]", DAG)),
    "a dependency twice": (job("j", task("a", **after("w", "w")), W), (f"{T0}.dependsOn.name[1]", DAG)),
    "a misspelt iteration": (
        job("j", task("a", **after("w", iteration="Any")), W),
        (f"{T0}.dependsOn.iteration", "counts as all", "warning"),
    ),
    "as many replicas and tasks as are allowed": (job("j", *(task(f"t{n}", 50) for n in range(1000))),),
    "one task too many": (job("j", *[W] * 1001), ("spec.tasks", "past the limit of 1,000")),
    "one replica too many": (job("j", W, task("x", 49_999)), ("spec.tasks[1].replicas", "past the limit of 50,000")),
    "two billion replicas": (
        job("j", task("master", 2_000_000_000), plugins={"mpi": []}),
        (f"{T0}.replicas", "2,000,000,000 replicas"),
    ),
    "a misspelt action hides nothing else": (
        job("j", W, W, policies=[{"event": "PodFailed", "action": "Reboot"}]),
        ("spec.tasks[1].name", "duplicated task name"),
        ("spec.policies[0].action", "invalid policy action"),
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_rules(case):
    document, *wanted = case
    expect(job_findings(with_defaults(document, "volcano")), *wanted)


def test_only_what_the_schema_would_word_badly_is_refused_before_it():
    early = [name for name, (document, *_) in CASES.items() if hidden_by_schema(document)]
    assert {"an unknown action", "an unknown event", "a mount path twice", "two billion replicas"} <= set(early)
    assert all(len(CASES[name]) > 1 for name in early)
    assert not hidden_by_schema(job("j", W, minAvailable=-1))


def test_a_refusal_stays_readable_however_much_is_wrong():
    lines = refusal(job_findings(job("j" * 5000, *[W] * 200))).splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("400 problems:", "* and 350 more", 52)
    assert max(map(len, lines)) < 700
