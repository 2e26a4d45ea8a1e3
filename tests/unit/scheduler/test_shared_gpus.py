"""The plugin deviceshare."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lahar_api import shared_gpus
from lahar_api.shared_gpus import ASSIGNED, CORES, MEMORY, REGISTER, Card, assignment_of, cards_of
from lahar_scheduler import plan
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import container, job, node, pod, priority_class, queue, task
from tests.e2e.support.shared_gpus import shared_job, shared_node, sharing
from tests.unit.scheduler.world import World

HIGH = priority_class("high", 100)


def conf(policy="binpack", actions="", **arguments):
    arguments = {"VGPUEnable": "true", "SchedulePolicy": policy} | arguments
    listed = ", ".join(f"deviceshare.{name}: {value}" for name, value in arguments.items())
    return (
        SHIPPED.replace("backfill", f"backfill{actions}") + f"      - {{name: deviceshare, arguments: {{{listed}}}}}\n"
    )


def world(*given, policy="binpack", actions=""):
    return World(*given, conf=conf(policy, actions)).run()


def cards(world, name=None):
    """The cards of the placed pods, in the order of the pods' names."""
    pods = (world.get("Pod", each) for each in sorted(world.placed(name)))
    return [share.uuid for each in pods for shares in assignment_of(each) for share in shares]


def why(world, name):
    return f"{world.waiting(name).cause}: {world.waiting(name).message}"


def bound(name, node_name, assigned):
    return pod(name, containers=[sharing(1)], nodeName=node_name, annotations={ASSIGNED: assigned})


def test_the_binding_tells_the_device_plugin_of_each_container():
    containers = container(name="proxy"), sharing(3000, cards=2, cores=30), sharing(percentage=50, name="b")
    w = world(shared_node("a", 16000, 16000), shared_job("j", 1, *containers, container(name="logs")))
    (bind,) = w.made(plan.Bind)
    assigned = ";a-0,NVIDIA,3000,30:a-1,NVIDIA,3000,30:;a-0,NVIDIA,8000,0:"
    assert bind.annotations == {
        "volcano.sh/vgpu-ids-new": assigned,
        "volcano.sh/devices-to-allocate": assigned,
        "volcano.sh/vgpu-node": "a",
        "volcano.sh/vgpu-time": str(int(w.now)),
        "volcano.sh/bind-time": str(int(w.now)),
        "volcano.sh/bind-phase": "allocating",
    }


def test_other_pods_get_no_annotations():
    assert [each.annotations for each in world(shared_node("a", 16000), job("j", task("w"))).made(plan.Bind)] == [{}]


def test_the_times_on_a_node_rise_with_each_bind_also_after_a_restart():
    w = World(shared_node("a", 16000), shared_job("j", 3, sharing(1000)), conf=conf()).run()
    for name in w.pods():
        w.patch("Pod", name, {"status": {"phase": "Pending"}})
    w.restart().add(pod("late", containers=[sharing(1000)], group=w.group("j").metadata.name)).cycle()
    assert [int(each.annotations[shared_gpus.ASSIGNED_TIME]) - w.now for each in w.made(plan.Bind)] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("first", "second", "fit"),
    [
        (sharing(8000), sharing(8000), True),
        (sharing(8000), sharing(8001), False),
        (sharing(percentage=50), sharing(8000), True),
        (sharing(percentage=51), sharing(8000), False),
        (sharing(), sharing(1), False),
        (sharing(1, percentage=100), sharing(1, percentage=100), True),
        (sharing(1, cores=60), sharing(1, cores=40), True),
        (sharing(1, cores=60), sharing(1, cores=41), False),
        (sharing(1, cores=100), sharing(1), False),
        (sharing(1), sharing(1, cores=100), False),
    ],
)
def test_what_shares_a_card(first, second, fit):
    only_one = {shared_gpus.USE_CARDS: "a-0"}
    jobs = (shared_job(name, 1, each, annotations=only_one) for name, each in (("x", first), ("y", second)))
    assert world(shared_node("a", 16000, 16000), *jobs).counts == ({"x": 1, "y": 1} if fit else {"x": 1})


def test_a_card_has_so_many_slots():
    w = world(shared_node("a", 16000, 16000, slots=2), shared_job("j", 3, sharing(1)))
    assert cards(w) == ["a-0", "a-0", "a-1"]


def test_a_gang_must_fit_single_cards_and_gets_all_or_none():
    w = world(shared_node("a", 16000, 16000), shared_job("j", 3, sharing(10000)))
    assert not w.made(plan.Bind)
    assert why(w, "j") == (
        "Devices: only 2 of 3 pods of task w fit; of 1 node with room,"
        " 1 had too little free on single cards for 10000 MiB on one card"
    )
    assert cards(w.run(shared_job("small", 2, sharing(16000)))) == ["a-0", "a-1"]
    w.delete("Job", "small").run(shared_node("b", 16000))
    assert sorted(cards(w, "j")) == ["a-0", "a-1", "b-0"]


def test_containers_try_other_cards_if_the_best_leave_too_little():
    containers = (sharing(size, name=f"c{at}") for at, size in enumerate((5, 5, 4, 3, 3)))
    w = world(shared_node("a", 10, 10), shared_job("j", 1, *containers), policy="spread")
    assert cards(w) == ["a-0", "a-0", "a-1", "a-1", "a-1"]


@pytest.mark.parametrize(
    ("policy", "expected"), [("binpack", ["a-0", "a-0", "a-0", "a-0"]), ("spread", ["a-0", "a-1", "b-0", "b-1"])]
)
@pytest.mark.parametrize("together", [True, False])
def test_pack_or_spread(policy, expected, together):
    jobs = [shared_job("j", 4, sharing(4000))] if together else [shared_job(name, 1, sharing(4000)) for name in "wxyz"]
    w = world(shared_node("a", 16000, 16000), shared_node("b", 16000, 16000), *jobs, policy=policy)
    assert sorted(cards(w)) == expected


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({"nvidia.com/use-gputype": "v100, a100"}, "big"),
        ({"nvidia.com/nouse-gputype": "t4,"}, "big"),
        ({"nvidia.com/use-gputype": "nvidia", "nvidia.com/nouse-gputype": "T4"}, "big"),
        ({"volcano.sh/vgpu-use-gpuuuid": "other,big"}, "big"),
        ({"volcano.sh/vgpu-nouse-gpuuuid": "small"}, "big"),
        ({"volcano.sh/vgpu-mode": "hami-core"}, "small"),
    ],
)
def test_a_pod_chooses_models_and_cards(annotations, expected):
    both = Card("small", 10, 16000, "NVIDIA-Tesla T4"), Card("big", 10, 80000, "NVIDIA-NVIDIA A100")
    assert cards(world(shared_node("a", *both), shared_job("j", 1, sharing(1000), annotations=annotations))) == [
        expected
    ]


def with_register(text):
    found = shared_node("a", 16000)
    found["metadata"]["annotations"][REGISTER] = text
    return found


ONE = shared_node("a", 16000, 16000)
CLAIM = {"resourceClaims": [{"name": "nic", "resourceClaimName": "nic"}]}
REASONS = {
    "had no shared GPUs": (node("a"), sharing(1), {}),
    "had no readable card in volcano.sh/node-vgpu-register": (with_register("x,ten,1,T4,true:"), sharing(1), {}),
    "in a mode other than hami-core": (with_register("x,10,16000,A100,true,mig:"), sharing(1), {}),
    "had too few healthy cards": (with_register("x,10,16000,T4,false,hami-core:"), sharing(1), {}),
    "had too few healthy cards of those": (ONE, sharing(1, cards=3), {}),
    "too small for 20000 MiB and 5% of the cores on one card": (ONE, sharing(20000, cores=5), {}),
    "asks for 101 of volcano.sh/vgpu-cores": (ONE, sharing(1, cores=101), {}),
    "asks for volcano.sh/vgpu-memory without volcano.sh/vgpu-number": (ONE, sharing(1, cards=0), {}),
    "init container main asks": (ONE, container(), {"pod": {"initContainers": [sharing(1)]}}),
    "volcano.sh/vgpu-mode is 'mig'": (ONE, sharing(1), {"annotations": {shared_gpus.MODE: "mig"}}),
    "volcano.sh/vgpu-podgroup-policy": (ONE, sharing(1), {"annotations": {shared_gpus.GROUP_POLICY: "spread"}}),
}


@pytest.mark.parametrize("reason", REASONS)
def test_what_cannot_be_served_waits_with_its_reason(reason):
    the_node, asking, more = REASONS[reason]
    w = world(the_node, shared_job("j", 1, asking, **more))
    assert not w.counts
    assert reason in why(w, "j")


def test_a_pod_with_claims_too_is_not_bound():
    w = world(ONE, shared_job("j", 1, sharing(1), pod=CLAIM))
    assert not w.counts
    assert "cannot start" in why(w, "j")


def test_without_the_plugin_a_pod_waits_for_it():
    w = World(ONE, shared_job("j", 1, sharing(percentage=10))).run()
    assert why(w, "j").startswith("Unsupported: no node takes task w; of 1 node, 1 had shared GPUs, which the sched")
    assert cards(w.configure(conf()).run()) == ["a-0"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"GPUSharingEnable": "false", "NodeLockEnable": "false", "ScheduleWeight": 3}, ""),
        ({"GPUNumberEnable": "true"}, "deviceshare.GPUNumberEnable is not implemented"),
        ({"NodeLockEnable": "true"}, "deviceshare.NodeLockEnable has no effect"),
        ({"KnownGeometriesCMName": "x"}, "deviceshare.KnownGeometriesCMName is not implemented"),
        ({"VGPUEnable": "false"}, "no effect unless deviceshare.VGPUEnable is true"),
        ({"SchedulePolicy": "pack"}, "must be binpack or spread"),
    ],
)
def test_arguments_without_effect_are_warned_of(arguments, expected):
    warnings = parse_configuration(conf(**arguments)).warnings
    assert [expected in each.message for each in warnings] == [True] * bool(expected)


def test_unreadable_and_idle_annotations_get_events():
    whole_gpu = job("j", task("w", annotations={shared_gpus.USE_MODELS: "A100"}))
    w = world(with_register("nonsense"), bound("p", "a", "a-0,NVIDIA,-5,0:"), whole_gpu).run(node("b"))
    assert sorted(name for name, _ in w.notices("Malformed")) == ["a", "p"]
    assert [text for _, text in w.notices("InvalidAnnotation")] == [
        "nvidia.com/use-gputype is ignored on pods that ask for no volcano.sh/vgpu-number"
    ]


def test_a_card_that_is_registered_late_or_recovers_is_used():
    w = world(with_register("x,10,16000,T4,false,hami-core:"), shared_job("j", 1, sharing(1)))
    w.patch("Node", "a", {"metadata": {"annotations": {REGISTER: "x,10,16000,T4,true:"}}})
    assert cards(w.run()) == ["x"]


def test_a_node_need_advertise_only_the_number():
    bare = shared_node("a", 16000)
    del bare["status"]["allocatable"][MEMORY], bare["status"]["allocatable"][CORES]
    assert cards(world(bare, shared_job("j", 2, sharing(8000, cores=50)))) == ["a-0", "a-0"]


def test_after_a_restart_the_cards_are_read_from_the_pods():
    w = world(ONE, bound("foreign", "a", "a-0,NVIDIA,9000,0:"), shared_job("x", 1, sharing(9000)))
    w.restart().run(shared_job("y", 1, sharing(9000)))
    assert (cards(w, "x"), cards(w, "y")) == (["a-1"], [])
    assert cards(w.finish("foreign").run(), "y") == ["a-0"]


def test_a_pod_cannot_name_its_own_cards_or_give_them_up_by_editing():
    w = world(ONE, shared_job("x", 2, sharing(9000), annotations={ASSIGNED: "a-0,NVIDIA,1,0:"}))
    assert cards(w) == ["a-0", "a-1"]
    w.patch("Pod", "x-w-0", {"metadata": {"annotations": {ASSIGNED: ""}}})
    assert "y" not in w.run(shared_job("y", 1, sharing(9000))).counts


def test_a_refused_bind_frees_its_card():
    w = World(shared_node("a", 16000, 4000), shared_job("x", 1, sharing(10000)), conf=conf())
    w.refuse = lambda decision: "no" if decision.pod.metadata.name == "x-w-0" else None
    assert cards(w.run().run(shared_job("y", 1, sharing(10000)))) == ["a-0"]


@pytest.mark.parametrize(
    ("capability", "asking"),
    [
        ({MEMORY: "16000"}, sharing(4000, cards=2)),
        ({MEMORY: "16000"}, sharing(percentage=50)),
        ({MEMORY: "32000"}, sharing()),
        ({CORES: "100"}, sharing(1, cards=2, cores=25)),
        ({shared_gpus.NUMBER: "2"}, sharing(1)),
    ],
)
def test_a_queue_counts_what_is_taken_of_all_cards(capability, asking):
    jobs = (shared_job(name, 1, asking, queue="q") for name in "xyz")
    w = world(shared_node("a", *[16000] * 4), queue("q", capability=capability), *jobs)
    assert (w.counts, w.waiting("z").cause) == ({"x": 1, "y": 1}, "QueueLimit")
    assert capability.items() <= w.restart().run().get("Queue", "q").status.allocated.items()
    assert w.finish("x").run().counts == {"y": 1, "z": 1}


def test_a_percentage_of_a_larger_card_does_not_pass_the_limit():
    asking = shared_job("j", 1, sharing(percentage=50), queue="q", annotations={shared_gpus.USE_CARDS: "a-1"})
    w = world(shared_node("a", 16000, 80000), queue("q", capability={MEMORY: "20000"}), asking)
    assert (w.counts, w.waiting("j").cause) == ({}, "QueueLimit")


def test_preemption_frees_one_card_and_waits_until_it_is_free():
    low = (shared_job(name, 1, sharing(size)) for name, size in (("x", 9000), ("y", 9000), ("z", 2000)))
    w = world(ONE, HIGH, *low, actions=", preempt")
    w.add(shared_job("high", 1, sharing(12000), priorityClassName="high")).settle()
    assert (w.evicted, cards(w, "high")) == (["y-w-0"], [])
    assert cards(w.restart().run(), "high") == ["a-1"]
    assert w.evicted == ["y-w-0"]


def test_nothing_is_evicted_if_no_single_card_would_do():
    firm = (bound(f"p{at}", "a", f"a-{at},NVIDIA,6000,0:") for at in range(2))
    w = world(ONE, HIGH, *firm, shared_job("low", 2, sharing(6000)), actions=", preempt")
    w.run(shared_job("high", 1, sharing(12000), priorityClassName="high"))
    assert (w.evicted, w.counts["low"]) == ([], 2)


def test_a_card_that_fails_while_victims_leave_is_not_given():
    w = world(shared_node("a", 16000), HIGH, shared_job("low", 1, sharing(9000)), actions=", preempt")
    w.add(shared_job("high", 1, sharing(9000), priorityClassName="high")).settle()
    w.patch("Node", "a", {"metadata": {"annotations": {REGISTER: "a-0,10,16000,T4,false:"}}})
    assert (w.run().evicted, w.counts) == (["low-w-0"], {})


def test_the_profile_reclaims_memory_that_was_borrowed():
    queues = (queue(name, deserved={MEMORY: "16000"}) for name in ("p", "q"))
    w = World(ONE, *queues, *(shared_job(name, 1, sharing(), queue="p") for name in "xy"), conf=GPU_CLUSTER).run()
    assert w.run(shared_job("z", 2, sharing(percentage=50), queue="q")).counts == {"x": 1, "z": 2}


def test_small_pods_do_not_starve_one_that_needs_a_whole_card():
    running = (shared_job(name, 1, sharing(9000), runningEstimate=time) for name, time in (("x", "1h"), ("y", "5h")))
    w = World(ONE, *running, conf=GPU_CLUSTER).run().run(shared_job("whole", 1, sharing())).wait(1800)
    w.run(shared_job("long", 1, sharing(2000)), shared_job("short", 1, sharing(2000), runningEstimate="10m"))
    assert (w.counts, w.waiting("long").cause) == ({"x": 1, "y": 1, "short": 1}, "Reserved")
    assert w.finish("short", "x").run().counts == {"y": 1, "whole": 1, "long": 1}


def test_the_profile_keeps_other_pods_off_shared_cards():
    assert World(ONE, node("b", cpu=128), job("j", task("w")), conf=GPU_CLUSTER).run().placed() == {"j-w-0": "b"}


CONTAINERS = st.builds(
    sharing, st.sampled_from([None, 3, 6, 9]), st.sampled_from([1, 1, 2]), st.sampled_from([0, 0, 40, 100]), st.just(50)
)
JOBS = st.tuples(st.integers(1, 3), st.lists(CONTAINERS, min_size=1, max_size=2), st.sampled_from([None, "high"]))


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(JOBS, st.sampled_from(["", "", "restart", "finish", "wait"])), min_size=3, max_size=9),
    st.sampled_from([conf("binpack", ", preempt"), conf("spread", ", preempt"), GPU_CLUSTER]),
)
def test_no_card_is_ever_overbooked(steps, configuration):
    w = World(shared_node("a", 16, 16, slots=3), shared_node("b", 10, 24, slots=3), HIGH, conf=configuration)

    def check():
        taken = Counter()
        for each in (each for each in w.all("Pod") if each.spec.node_name and not each.finished):
            assert [len(shares) for shares in assignment_of(each)] == [
                int(one.resources.limits[shared_gpus.NUMBER]) for one in each.spec.containers
            ]
            for uuid, memory, cores in (share for shares in assignment_of(each) for share in shares):
                assert uuid.startswith(each.spec.node_name)
                taken.update({(uuid, "slots"): 1, (uuid, "memory"): memory, (uuid, "cores"): cores})
        for card in (card for each in w.all("Node") for card in cards_of(each)):
            limits = {"slots": card.slots, "memory": card.memory, "cores": 100}
            assert all(taken[card.uuid, name] <= limit for name, limit in limits.items())

    w.after_cycle = check
    for number, ((replicas, containers, priority), then) in enumerate(steps):
        named = (each | {"name": f"c{at}"} for at, each in enumerate(containers))
        w.add(shared_job(f"j{number}", replicas, *named, priorityClassName=priority)).settle()
        if then == "restart":
            w.restart()
        elif then == "finish":
            w.finish(*list(w.counts)[:1])
        elif then == "wait":
            w.run()
    assert not w.run().scheduler.cluster.assumed.gangs
    at_rest = w.placed(), w.get("Queue", "default").status.allocated
    assert (w.restart().run().placed(), w.get("Queue", "default").status.allocated) == at_rest
