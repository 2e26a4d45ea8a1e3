import msgspec
import pytest

from lahar_api.kinds import JOB, POD, POD_GROUP
from lahar_api.meta import ObjectMeta, OwnerReference
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup, PodGroupStatus
from lahar_kube.changes import difference
from lahar_kube.decoding import Malformed, decode
from lahar_kube.store import Store


def meta(uid, version, owner=None, name="p"):
    owners = (OwnerReference("v1", "Thing", owner, owner, controller=True),) if owner else ()
    return ObjectMeta(name, "ns", uid, str(version), owner_references=owners)


def label(pod):
    return pod and f"{pod.metadata.uid}{pod.metadata.resource_version}"


# What arrives, and what listeners then hear.
ARRIVALS = {
    "a newer version replaces an older": ("put a1, put a2", [(None, "a1"), ("a1", "a2")]),
    "the echo of a write is silent": ("put a1, put a1", [(None, "a1")]),
    "a lagging watch does not undo a write": ("put a3, put a2", [(None, "a3")]),
    "a late reply does not revive a deleted object": ("remove a2, put a1", []),
    "a lagging watch does not undo a delete": ("put a1, remove a1, put a2", [(None, "a1"), ("a1", None)]),
    "a namesake is a deletion and an addition": ("put a1, put b5", [(None, "a1"), ("a1", None), (None, "b5")]),
    "the end of its predecessor leaves a namesake alone": ("put b5, put a2, remove a3", [(None, "b5")]),
}


@pytest.mark.parametrize(("arrivals", "heard"), ARRIVALS.values(), ids=ARRIVALS)
def test_arrivals(arrivals, heard):
    store, calls = Store(), []
    store.listen(POD, lambda old, new: calls.append((label(old), label(new))))
    for verb, (uid, version) in map(str.split, arrivals.split(", ")):
        getattr(store, verb)(POD, Pod(meta(uid, version)))
    assert calls == heard


def test_a_relist_removes_what_it_lacks_but_not_what_is_newer():
    store = Store()
    for name, version in (("kept", 1), ("missed", 2), ("newer", 11)):
        store.put(POD, Pod(meta(name, version, name=name)))
    store.keep_only(POD, {"ns/kept"}, listed_at=10)
    assert [pod.metadata.name for pod in store.all(POD)] == ["kept", "newer"]


def test_an_index_follows_changes_of_owner_and_deletions():
    store = Store()
    store.put(POD, Pod(meta("a", 1, owner="x")))
    assert [label(pod) for pod in store.owned_by(POD, "x")] == ["a1"]
    store.put(POD, Pod(meta("a", 2, owner="y")))
    assert (len(store.owned_by(POD, "x")), len(store.owned_by(POD, "y"))) == (0, 1)
    store.remove(POD, Pod(meta("a", 3)))
    assert not store.owned_by(POD, "y")


def test_a_malformed_object_is_reported_once_and_not_taken_for_deleted():
    store, reported = Store(), []
    store.on_malformed = lambda kind, obj: reported.append(obj.error)
    store.put(POD, Pod(meta("a", 1)))
    store.put(POD, Malformed(meta("a", 2), "bad"))
    store.put(POD, Malformed(meta("a", 3), "bad"))
    assert (reported, label(store.get(POD, "ns/p")), label(store.set_aside(POD, "ns/p"))) == (["bad"], "a1", "a3")
    store.put(POD, Pod(meta("a", 4)))
    assert (label(store.get(POD, "ns/p")), store.set_aside(POD, "ns/p")) == ("a4", None)


def test_an_assumed_status_outlasts_other_changes_until_it_is_settled():
    store, group = Store(), PodGroup(meta("a", 1))
    store.put(POD_GROUP, group)
    store.assume(POD_GROUP, group, status=PodGroupStatus("Inqueue"))
    store.put(POD_GROUP, PodGroup(meta("a", 2)))
    assert store.get(POD_GROUP, "ns/p").admitted
    store.settle(POD_GROUP, group)
    store.put(POD_GROUP, PodGroup(meta("a", 3)))
    assert not store.get(POD_GROUP, "ns/p").admitted


def test_a_failing_listener_does_not_stop_the_others():
    store, heard = Store(), []
    store.listen(POD, lambda old, new: 1 / 0)
    store.listen(POD, lambda old, new: heard.append(label(new)))
    store.put(POD, Pod(meta("a", 1)))
    assert heard == ["a1"]


def test_null_is_read_as_absent_and_a_wrong_type_as_malformed():
    def job(tasks):
        return decode(JOB, msgspec.json.encode({"metadata": {"name": "j"}, "spec": {"tasks": tasks}}))

    assert job(None).spec.tasks == ()
    assert (job(7).key, "spec.tasks" in job(7).error) == ("j", True)


def test_difference_is_a_merge_patch():
    old = {"same": 1, "gone": 2, "map": {"a": 1, "b": 2}, "list": [1]}
    new = {"same": 1, "map": {"a": 1, "c": 3}, "list": [1, 2]}
    assert difference(old, new) == {"gone": None, "map": {"b": None, "c": 3}, "list": [1, 2]}
    assert difference(new, new) == {}
