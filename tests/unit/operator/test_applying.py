"""The order in which the scheduler's decisions are sent, and what it hears back."""

import asyncio
from unittest import mock

import pytest

from lahar_api import keys
from lahar_api.devices import AllocationResult, ResourceClaim
from lahar_api.kinds import POD, POD_GROUP
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup, PodGroupStatus
from lahar_api.storage import PersistentVolumeClaim
from lahar_kube.changes import BindPod, Delete, Patch
from lahar_kube.errors import ApiError
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.scheduling import writes
from lahar_operator.scheduling.applying import EVICTIONS_AT_ONCE, Applier
from lahar_scheduler.plan import Bind, BindClaim, Evict, Nominate, Release, ReportGroup, ReserveDevices

A, B = (Pod(ObjectMeta(name, "ns", f"uid-{name}", "1")) for name in "ab")
GROUP = PodGroup(ObjectMeta("g", "ns", "uid-g", "1"))
CLAIM = PersistentVolumeClaim(ObjectMeta("claim", "ns", "uid-claim", "1"))

PREEMPTION = [Evict(B, GROUP, "preempt", "for a"), Nominate(A, "n")]
WITH_VOLUME = [Bind(A, "n"), Bind(B, "n"), BindClaim(A, CLAIM, None, "n")]
SHARED = ResourceClaim(ObjectMeta("gpu", "ns", "uid-gpu", "1"))
OWN = ResourceClaim(ObjectMeta("gpu", "ns", "uid-gpu", "1", owner_references=(POD.as_controller(A),)))

# The step, the write that is refused, the writes that are sent, and the pods that the scheduler is told of.
CASES = {
    "nominate, mark, then delete": (PREEMPTION, "", ["Patch a", "Patch b", "Delete b"], []),
    "no eviction without its nomination": (PREEMPTION, "Patch a", ["Patch a"], ["b"]),
    "a refused eviction is reported": (PREEMPTION, "Delete b", ["Patch a", "Patch b", "Delete b"], ["b"]),
    "volumes before any pod": (WITH_VOLUME, "", ["Patch claim", "BindPod a", "BindPod b"], []),
    "no pod without the gang's volumes": (WITH_VOLUME, "Patch claim", ["Patch claim"], ["a", "b"]),
    "the finalizer, then the devices": ([ReserveDevices(OWN, (A,), AllocationResult())], "", ["Patch gpu"] * 2, []),
    "a shared claim gets its finalizer again": (
        [ReserveDevices(SHARED, (A,), AllocationResult())],
        "",
        ["Patch gpu"] * 3,
        [],
    ),
    "only the refused bind is reported": (WITH_VOLUME[:2], "BindPod a", ["BindPod a", "BindPod b"], ["a"]),
}


def filled_store():
    store = Store()
    for kind, obj in ((POD, A), (POD, B), (POD_GROUP, GROUP)):
        store.put(kind, obj)
    return store


@pytest.mark.parametrize(("step", "refuse", "expected", "reported"), CASES.values(), ids=CASES)
def test_a_step(step, refuse, expected, reported):
    sent, refused = [], []

    async def send(change):
        if isinstance(change, Patch | Delete | BindPod):
            target = change.pod if isinstance(change, BindPod) else change.target
            sent.append(f"{type(change).__name__} {target.metadata.name}")
            if sent[-1] == refuse:
                raise ApiError(403, "Forbidden", "no")

    async def main():
        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        applier = Applier(filled_store(), writer, [POD], lambda pod, *_: refused.append(pod.metadata.name))
        async with asyncio.TaskGroup() as tasks:
            applier.apply(step, tasks)
        running.cancel()

    asyncio.run(main())
    assert (sent, refused) == (expected, reported)


def test_binds_with_annotations_reach_a_node_one_after_another():
    """The first is slow, and the last comes in a later step."""
    pods = {name: Pod(ObjectMeta(name, "ns", name, "1")) for name in ("a", "b", "c", "plain", "elsewhere")}
    cards, done = {"cards": "x"}, []
    steps = [
        [Bind(pods["a"], "n", cards), Bind(pods["b"], "n", cards), Bind(pods["plain"], "n")],
        [Bind(pods["elsewhere"], "m", cards)],
        [Bind(pods["c"], "n", cards)],
    ]

    async def main():
        others_done = asyncio.Event()

        async def send(change):
            if isinstance(change, BindPod):
                if change.pod is pods["a"]:
                    await others_done.wait()
                done.append((change.pod.metadata.name, change.annotations))
                if len(done) == 2:
                    others_done.set()

        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        applier = Applier(Store(), writer, [POD], print)
        async with asyncio.timeout(5), asyncio.TaskGroup() as tasks:
            for step in steps:
                applier.apply(step, tasks)
        running.cancel()

    asyncio.run(main())
    assert done == [("plain", {}), ("elsewhere", cards), ("a", cards), ("b", cards), ("c", cards)]


def test_admission_shows_at_once_and_only_the_latest_report_is_written():
    async def main():
        store, sent = filled_store(), asyncio.Queue()
        writer = Writer(sent.put)
        applier = Applier(store, writer, [POD], print)
        async with asyncio.TaskGroup() as tasks:
            loops = [tasks.create_task(part.run()) for part in (writer, *applier.backlogs)]
            applier.apply([ReportGroup(GROUP, PodGroupStatus("Inqueue"), "")], tasks)
            assert store.get(POD_GROUP, GROUP.key).admitted
            applier.apply([ReportGroup(GROUP, PodGroupStatus("Running"), "")], tasks)
            assert (await sent.get()).body["status"]["phase"] == "Running"
            for loop in loops:
                loop.cancel()

    asyncio.run(asyncio.wait_for(main(), 20))


def test_released_pods_are_named_before_they_are_deleted():
    [change] = writes.release(Release(GROUP, (A, B), "never reached its minimum"), GROUP)
    assert [patch.body["metadata"]["annotations"] for patch in change.first] == [
        {keys.RELEASED_PODS: "a:uid-a,b:uid-b"}
    ]
    assert change.then[:2] == [Delete(POD, A), Delete(POD, B)]


def test_very_many_evictions_are_not_all_begun_at_once():
    victims = [Pod(ObjectMeta(f"p{n}", "ns", f"uid-{n}", "1")) for n in range(EVICTIONS_AT_ONCE + 50)]
    begun_at_each_delete = []

    async def send(change):
        if isinstance(change, Delete):
            begun_at_each_delete.append(begun.call_count)

    async def main():
        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        async with asyncio.TaskGroup() as tasks:
            Applier(Store(), writer, [POD], print).apply([Evict(pod, GROUP, "preempt", "") for pod in victims], tasks)
        running.cancel()

    with mock.patch.object(writes, "evict", side_effect=writes.evict) as begun:
        asyncio.run(main())
    assert (begun_at_each_delete[0], len(begun_at_each_delete)) == (EVICTIONS_AT_ONCE, len(victims))
