import msgspec
import pytest

from lahar_api.annotations import KEYS
from lahar_api.kinds import BATCH_JOB, POD, POD_GROUP, REPLICA_SET
from lahar_api.people import SUBMITTED_BY
from lahar_api.podgroup import NetworkTopology
from lahar_kube.changes import After, ConfirmAlive, ConfirmGone, Create, Delete, Event, Patch
from lahar_kube.store import Store
from lahar_operator.podgroups.blueprint import MIN_MEMBER, TOPOLOGY_MODE, TOPOLOGY_TIER, blueprint
from lahar_operator.podgroups.reconciler import AutomaticGroups
from lahar_operator.reconciling import Context, Refusal

JOINED = {"scheduling.k8s.io/group-name": "podgroup-o"}
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "o", "controller": True}
CUSTOM_OWNER = OWNER | {"apiVersion": "example.com/v1", "kind": "Pipeline"}


def pod(name="p", annotations=None, owner=OWNER, cpu="1", labels=None, phase="Pending", **spec):
    metadata = {"name": name, "namespace": "ns", "uid": name, "annotations": annotations or {}, "labels": labels or {}}
    metadata["ownerReferences"] = [owner] if owner else []
    spec = {"schedulerName": "volcano", "containers": [{"resources": {"requests": {"cpu": cpu}}}]} | spec
    return POD, msgspec.convert({"metadata": metadata, "spec": spec, "status": {"phase": phase}}, POD.model)


def workload(annotations=None, replicas=3, kind=REPLICA_SET):
    metadata = {"name": "web", "namespace": "ns", "uid": "o", "annotations": annotations or {}}
    return kind, msgspec.convert({"metadata": metadata, "spec": {"replicas": replicas}}, kind.model)


def group(*objects, annotations=None, **spec):
    """The group that these objects are given, with later edits."""
    (body,) = (change.body for change in changes(*objects) if isinstance(change, Create))
    body["spec"] |= spec
    body["metadata"]["annotations"] |= annotations or {}
    return POD_GROUP, msgspec.convert(body, POD_GROUP.model)


def changes(*objects, key="ns/podgroup-o", refusals=()):
    def in_order(listed):
        for change in listed:
            yield from in_order([*change.first, *change.then]) if isinstance(change, After) else [change]

    store = Store()
    for kind, obj in objects:
        store.put(kind, obj)
    return list(in_order(AutomaticGroups(frozenset({"volcano"})).reconcile(key, Context(store, 0, refusals)).changes))


SETTLED = group(pod(), workload())
BATCH_OWNER = OWNER | {"apiVersion": "batch/v1", "kind": "Job"}
BATCH_JOB_GROUP = group(pod(owner=BATCH_OWNER), workload(kind=BATCH_JOB))
STEPS = {
    "the group comes before its pods join": ([pod("a"), pod("b"), workload()], [Create, Patch, Patch]),
    "a pod that outruns its owner waits for it": ([pod()], [ConfirmGone, Create, Patch]),
    "any other owner gets a group too": ([pod(owner=CUSTOM_OWNER)], [Create, Patch]),
    "a later pod only joins": ([pod(), workload(), SETTLED], [Patch]),
    "a settled group costs nothing": ([pod(annotations=JOINED), workload(), SETTLED], []),
    "another scheduler's pod is left": ([pod(schedulerName="default-scheduler"), workload()], []),
    "so is one that names its group": ([pod(annotations={"scheduling.k8s.io/group-name": "g"}), workload()], []),
    "so is a finished one": ([pod(phase="Succeeded"), workload()], []),
    "a deleted group is made again": ([pod(annotations=JOINED), workload()], [ConfirmAlive, Create]),
    "but not once its owner is gone": ([pod(annotations=JOINED)], []),
    "it goes at no replicas": ([workload(replicas=0), SETTLED], [Delete]),
    "but not before its pods": ([pod(annotations=JOINED), workload(replicas=0), SETTLED], []),
    "a batch Job's goes only with its owner": ([workload(replicas=None, kind=BATCH_JOB), BATCH_JOB_GROUP], []),
}


@pytest.mark.parametrize(("objects", "steps"), STEPS.values(), ids=STEPS)
def test_steps(objects, steps):
    assert [type(change) for change in changes(*objects)] == steps


def test_a_lone_pod_owns_its_group():
    create, join = changes(pod(owner=None, priorityClassName="high"), key="ns/podgroup-p")
    (owner,) = create.body["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["uid"], owner["controller"]) == ("Pod", "p", True)
    assert (create.body["spec"]["minMember"], create.body["spec"]["priorityClassName"]) == (1, "high")
    assert join.body == {"metadata": {"annotations": {"scheduling.k8s.io/group-name": "podgroup-p"}}}


def test_the_group_follows_its_owner_and_keeps_what_others_wrote():
    foreign = {"volcano.sh/job-allocated-hypernode": "rack", "note": "n"}
    before = group(pod(), workload({"volcano.sh/old": "1"}), annotations=foreign, queue="of-the-namespace")
    (patch,) = changes(pod(annotations=JOINED), workload({MIN_MEMBER: "2", "volcano.sh/new": "1"}), before)
    assert patch.body == {
        "metadata": {"annotations": {"volcano.sh/old": None, "volcano.sh/new": "1"}},
        "spec": {"minMember": 2, "minResources": dict.fromkeys(("count/pods", "cpu", "pods", "requests.cpu"), "2")},
    }


def test_a_refused_group_is_explained_on_its_pods():
    objects = pod(), workload()
    refusal = Refusal(changes(*objects)[0], 400, "BadRequest", "unable to find queue")
    event = changes(*objects, refusals=[refusal])[-1]
    assert isinstance(event, Event)
    assert (event.subject.key, event.message) == ("ns/p", "cannot set up PodGroup podgroup-o: unable to find queue")


@pytest.mark.parametrize(
    ("text", "members", "warnings"), [("4", 4, 0), ("0", 0, 0), ("-1", 1, 1), ("x", 1, 1), ("2147483648", 1, 1)]
)
def test_min_member(text, members, warnings):
    wanted = blueprint(pod(cpu="500m")[1], workload({MIN_MEMBER: text})[1], "default")
    assert (wanted.spec.min_member, len(wanted.warnings)) == (members, warnings)
    assert wanted.spec.min_resources["pods"] == str(members)


def test_what_is_copied():
    own = {f"volcano.sh/{key}": "pod" for key in ("preemptable", "jdb-min-available", "jdb-max-unavailable", "other")}
    _, member = pod(annotations=own | {"scheduling.volcano.sh/queue-name": "q"}, labels=own)
    _, owner = workload({"volcano.sh/preemptable": "owner", "volcano.sh/any": "owner", "note": "owner"})
    wanted = blueprint(member, owner, "default")
    assert (wanted.spec.queue, wanted.labels) == ("q", {"volcano.sh/preemptable": "pod"})
    assert wanted.annotations == {
        "volcano.sh/preemptable": "pod",
        "volcano.sh/jdb-min-available": "pod",
        "volcano.sh/any": "owner",
    }


TOPOLOGIES = {
    "none": ({}, None),
    "a tier alone is hard": ({TOPOLOGY_TIER: "2"}, NetworkTopology("hard", 2)),
    "soft": ({TOPOLOGY_MODE: "soft"}, NetworkTopology("soft")),
    "a bad mode is hard and a bad tier is dropped": ({TOPOLOGY_MODE: "x", TOPOLOGY_TIER: "x"}, NetworkTopology("hard")),
}


@pytest.mark.parametrize(("annotations", "topology"), TOPOLOGIES.values(), ids=TOPOLOGIES)
def test_topology(annotations, topology):
    assert blueprint(pod(annotations=annotations)[1], None, "default").spec.network_topology == topology


def version(uid, revision, replicas, placed, desired=4):
    """One ReplicaSet of a Deployment that is a gang of four, with its pods."""
    notes = {
        MIN_MEMBER: "4",
        "deployment.kubernetes.io/revision": str(revision),
        "deployment.kubernetes.io/desired-replicas": str(desired),
    }
    deployment = OWNER | {"kind": "Deployment", "uid": "d"}
    metadata = {"name": uid, "namespace": "ns", "uid": uid, "annotations": notes, "ownerReferences": [deployment]}
    yield REPLICA_SET, msgspec.convert({"metadata": metadata, "spec": {"replicas": replicas}}, REPLICA_SET.model)
    for index in range(replicas):
        yield pod(f"{uid}{index}", owner=OWNER | {"name": uid, "uid": uid}, nodeName="n" * (index < placed))


# The revision, replicas and placed pods of the version asked about, then of the other, and the minimum.
ROLLOUTS = {
    "the first new pods start alone": ((2, 2, 0), (1, 3, 3), 1),
    "the new version makes up what the old one leaves": ((2, 4, 2), (1, 1, 1), 3),
    "at the end it is a whole gang": ((2, 4, 4), (1, 0, 0), 4),
    "so it is after Recreate": ((2, 4, 0), (1, 0, 0), 4),
    "the old version is not short as it shrinks": ((1, 3, 3), (2, 2, 0), 3),
    "a version that never ran can be replaced": ((2, 2, 0), (1, 3, 0), 2),
    "and does not start in part itself": ((1, 3, 0), (2, 2, 2), 4),
    "nor does a Deployment that is too small": ((2, 1, 0, 2), (1, 2, 0, 2), 4),
}


@pytest.mark.parametrize(("own", "other", "minimum"), ROLLOUTS.values(), ids=ROLLOUTS)
def test_the_versions_of_a_deployment_make_up_its_minimum_together(own, other, minimum):
    _, made = group(*version("o", *own), *version("x", *other))
    assert (made.spec.min_member, made.spec.min_resources["cpu"]) == (minimum, str(minimum))


@pytest.mark.parametrize("key", [name for name, key in KEYS.items() if "PodGroup" in key.on and name != SUBMITTED_BY])
def test_what_a_user_can_say_on_a_group_can_be_said_on_its_owner(key):
    assert blueprint(pod()[1], workload({key: "value"})[1], "default").annotations == {key: "value"}
