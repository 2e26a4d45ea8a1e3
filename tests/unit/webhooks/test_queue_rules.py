import msgspec
import pytest

from lahar_api.job import Job
from lahar_api.keys import HIERARCHY, HIERARCHY_WEIGHTS
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_webhooks.queues.defaults import with_defaults
from lahar_webhooks.queues.rules import queue_findings, root_findings
from lahar_webhooks.queues.tree import tree_findings
from lahar_webhooks.queues.use import deletion_findings, group_submission_findings, job_submission_findings
from tests.e2e.support.objects import GPU, queue
from tests.unit.webhooks.expecting import expect

WEIGHTS = f"metadata.annotations[{HIERARCHY_WEIGHTS}]"
DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def q(name, parent="", status=None, **spec):
    return msgspec.convert(queue(name, parent=parent, **spec) | {"status": status or {}}, Queue)


def paths(path, weights):
    return {HIERARCHY: path, HIERARCHY_WEIGHTS: weights}


def cpu(amount):
    return {"cpu": str(amount)}


def promised(guarantee, deserved):
    return {"guarantee": {"resource": cpu(guarantee)}, "deserved": cpu(deserved)}


def test_defaults():
    assert with_defaults(queue("a"))["spec"] == {"parent": "root", "reclaimable": True}
    assert with_defaults(queue("a", parent="p", reclaimable=False))["spec"] == {"parent": "p", "reclaimable": False}
    assert "parent" not in with_defaults(queue("root"))["spec"]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (paths("a/b", "2/3"), paths("root/a/b", "1/2/3")),
        (paths("rootless", "2"), paths("root/rootless", "1/2")),
        (paths("root/a", "1/2"), paths("root/a", "1/2")),
        ({HIERARCHY: "a"}, {HIERARCHY: "a"}),
    ],
)
def test_an_annotated_path_starts_at_root(given, stored):
    assert with_defaults(queue("a", annotations=given))["metadata"]["annotations"] == stored


ALONE = {
    "equal amounts in different spellings": (q("a", capability=cpu("2000m"), **promised(2, "2.0")),),
    "a Closing queue may be edited": (q("a", status={"state": "Closing"}),),
    "a negative amount": (q("a", capability=cpu(-1)), ("spec.capability[cpu]", "must be greater than or equal to 0")),
    "part of a GPU": (q("a", deserved={GPU: "0.5"}), (f"spec.deserved[{GPU}]", "must be an integer")),
    "part of a device's capacity": (q("a", capability={"cores.deviceclass/gpu": "1500m"}),),
    "not a quantity": (q("a", deserved=cpu("1e1.5")), ("spec.deserved[cpu]", "not a quantity")),
    "more guaranteed than deserved": (q("a", **promised(3, 2)), ("spec.deserved[cpu]", "must be >= guarantee")),
    "guaranteed but not deserved": (
        q("a", guarantee={"resource": cpu(1)}),
        ("spec.deserved[cpu]", "must be >= guarantee"),
    ),
    "more deserved than allowed": (
        q("a", capability=cpu(1), deserved=cpu(2)),
        ("spec.deserved[cpu]", "must be <= capability"),
    ),
    "no limit on what is deserved": (q("a", capability={"memory": "1Gi"}, deserved=cpu(2)),),
    "a weight too few": (q("a", annotations=paths("root/a", "1")), (WEIGHTS, "must have the same length")),
    "a weight in words": (q("a", annotations=paths("root/a", "1/nan")), (WEIGHTS, "is invalid number")),
    "a weight of 0": (q("a", annotations=paths("root/a", "1/0")), (WEIGHTS, "must be larger than 0")),
    "its own parent": (q("a", "a"), ("spec.parent", "cannot use itself as parent")),
    "a parent for root": (q("root", "a"), ("spec.parent", "has no parent")),
    "gpu without its domain": (q("a", capability={"gpu": "8"}), ("spec.capability[gpu]", "nvidia.com/gpu", "warning")),
    "names that need no domain": (q("a", capability={"pods": "8", "hugepages-2Mi": "1Gi", "ephemeral-storage": "1"}),),
    "fifo": (q("a", dequeueStrategy="fifo"), ("spec.dequeueStrategy", "no effect", "warning")),
}


@pytest.mark.parametrize("case", ALONE.values(), ids=ALONE)
def test_a_queue_alone(case):
    expect(queue_findings(case[0]), *case[1:])


def test_the_amounts_of_root_are_protected():
    stored = q("root", capability=cpu(1))
    expect(root_findings(q("root", capability=cpu("1000m"), weight=2), stored))
    expect(root_findings(q("root", capability=cpu(2)), stored), ("spec.capability", "root queue's resource attributes"))


CHAIN = [q("d1"), *(q(f"d{depth}", f"d{depth - 1}") for depth in range(2, 6))]
BUSY = {"allocated": {"pods": "2"}}
LIMITED = [q("top", capability=cpu(8)), q("mid", "top"), q("low", "mid", capability=cpu(4))]
SHARED = [q("p", **promised(4, 8)), q("c1", "p", **promised(3, 3))]
OVERDRAWN = [q("p", deserved=cpu(1)), q("c1", "p", deserved=cpu(2))]
IN_TREE = {
    "a missing parent": (q("a", "x"), [], ("spec.parent", "failed to get parent queue")),
    "the deepest level": (q("a", "d4"), CHAIN),
    "one deeper": (q("a", "d5"), CHAIN, ("spec.parent", "exceeds the maximum allowed depth")),
    "a subtree moved too deep": (q("d1", "top"), CHAIN + LIMITED, ("spec.parent", "a depth of 6 exceeds")),
    "a move under its own descendant": (q("d1", "d3"), CHAIN, ("spec.parent", "cycle")),
    "an edit in a cycle that is stored": (q("a", "b", weight=2), [q("a", "b"), q("b", "a")]),
    "a move out of such a cycle": (q("a"), [q("a", "b"), q("b", "a")]),
    "the first child of a busy queue": (q("a", "p"), [q("p", status=BUSY)], ("spec.parent", "has allocated Pods")),
    "its second child": (q("a", "p"), [q("p", status=BUSY), q("b", "p")]),
    "a child of a queue with waiting jobs": (
        q("a", "p"),
        [q("p", status={"pending": 1})],
        ("spec.parent", "leaf", "warning"),
    ),
    "above a grandparent's limit": (
        q("a", "mid", capability=cpu(9)),
        LIMITED,
        ("spec.capability[cpu]", "exceeds its ancestor's capability of 8"),
    ),
    "the nearest limit counts": (
        q("a", "low", capability=cpu(5)),
        LIMITED,
        ("spec.capability[cpu]", "capability of 4"),
    ),
    "below a grandchild's limit": (
        q("top", capability=cpu(3)),
        LIMITED,
        ("spec.capability[cpu]", "smaller than its descendants' max capability of 4"),
    ),
    "a moved subtree brings its limits": (
        q("mid", "small"),
        [*LIMITED, q("small", capability=cpu(2))],
        ("spec.capability[cpu]", "4 in low exceeds its ancestor's capability", "warning"),
    ),
    "root limits nothing here": (q("a", capability=cpu(9), deserved=cpu(9)), [q("root", capability=cpu(1))]),
    "children within their parent's share": (q("c2", "p", **promised(1, 5)), SHARED),
    "an edited child counts once": (q("c1", "p", **promised(4, 8)), SHARED),
    "children above it": (
        q("c2", "p", **promised(2, 6)),
        SHARED,
        ("spec.guarantee.resource[cpu]", "sum of children's guarantee"),
        ("spec.deserved[cpu]", "sum of children's deserved"),
    ),
    "a parent below its children": (
        q("p", **promised(2, 8)),
        SHARED,
        ("spec.guarantee.resource[cpu]", "sum of children's guarantee"),
    ),
    "unset on the parent is 0": (q("a", "p", deserved=cpu(1)), [q("p")], ("spec.deserved[cpu]", "exceeds its own, 0")),
    "an old error does not block another edit": (q("c1", "p", deserved=cpu(2), weight=5), OVERDRAWN),
    "nor a sibling that has no part in it": (q("c2", "p"), OVERDRAWN),
    "a path above another's": (
        q("a", annotations=paths("root/x", "1/1")),
        [q("b", annotations=paths("root/x/y", "1/1/1"))],
        (f"metadata.annotations[{HIERARCHY}]", "is not allowed to be in the sub path"),
    ),
    "a path that only begins alike": (
        q("a", annotations=paths("root/x", "1/1")),
        [q("b", annotations=paths("root/xy", "1/1"))],
    ),
}


@pytest.mark.parametrize("case", IN_TREE.values(), ids=IN_TREE)
def test_a_queue_among_the_others(case):
    changed, queues, *wanted = case
    stored = next((each for each in queues if each.key == changed.key), None)
    expect(tree_findings(changed, stored, queues), *wanted)


OPEN = q("a", status={"state": "Open"})
NOT_OPEN = "can only submit job to queue with state `Open`"
SUBMISSIONS = {
    "an open leaf": ("a", [OPEN], [], None),
    "a new queue has its parent's state": ("b", [q("b", "a"), OPEN], [], None),
    "also if that is Closed": ("b", [q("b", "a"), q("a", status={"state": "Closed"})], [], NOT_OPEN),
    "a whole tree that is new": ("a", [q("a"), q("root")], [], None),
    "a queue that drains": ("a", [q("a", status={"state": "Closing"})], [], NOT_OPEN),
    "no such queue": ("a", [], [], "unable to find job queue"),
    "root": ("root", [q("root")], [], "can not submit job to root queue"),
    "a parent": ("a", [OPEN], ["b"], "can only submit job to leaf queue"),
}


@pytest.mark.parametrize(("name", "lineage", "children", "phrase"), SUBMISSIONS.values(), ids=SUBMISSIONS)
def test_submitting_a_job(name, lineage, children, phrase):
    expect(job_submission_findings(name, lineage, children), *([("spec.queue", phrase)] if phrase else []))


def test_submitting_a_pod_group():
    expect(group_submission_findings("root", [q("root")]))
    expect(group_submission_findings("a", []), ("spec.queue", "unable to find queue"))
    closed = group_submission_findings("a", [q("a", status={"state": "Closed"})])
    expect(closed, ("spec.queue", "can only submit PodGroup to queue with state `Open`"))


def a_job(phase, **meta):
    return msgspec.convert(
        {"metadata": {"name": "j", "namespace": "n", **meta}, "status": {"state": {"phase": phase}}}, Job
    )


def a_group(phase, **meta):
    return msgspec.convert({"metadata": {"name": "g", "namespace": "n", **meta}, "status": {"phase": phase}}, PodGroup)


OWNER = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "j", "uid": "u", "controller": True}
DELETIONS = {
    "an open queue that nothing uses": (OPEN, [], [], [], None),
    "root": (q("root"), [], [], [], "queue can not be deleted"),
    "default": (q("default"), [], [], [], "queue can not be deleted"),
    "a parent": (OPEN, ["b"], [], [], "can not be deleted because it has 1 child queues: b"),
    "a job that was just submitted": (OPEN, [], [a_job("")], [], "unfinished work: job n/j"),
    "a running group": (OPEN, [], [], [a_group("Running")], "PodGroup n/g"),
    "a group that runs in part": (OPEN, [], [], [a_group("Unknown")], "PodGroup n/g"),
    "running pods": (
        q("a", status=BUSY),
        [],
        [a_job("Running")],
        [],
        "cannot be deleted because it has allocated Pods",
    ),
    "finished work": (OPEN, [], [a_job("Completed"), a_job("Aborted")], [a_group("Completed")], None),
    "work on its way out": (
        OPEN,
        [],
        [a_job("Running", **DELETING)],
        [a_group("Running", ownerReferences=[OWNER])],
        None,
    ),
}


@pytest.mark.parametrize("phase", ["", "Pending", "Inqueue"])
def test_a_group_that_has_not_started_does_not_keep_its_queue(phase):
    expect(deletion_findings(OPEN, [], [], [a_group(phase)]), ("", "exists again: n/g", "warning"))


@pytest.mark.parametrize("case", DELETIONS.values(), ids=DELETIONS)
def test_deleting(case):
    *state, phrase = case
    expect(deletion_findings(*state), *([("", phrase)] if phrase else []))
