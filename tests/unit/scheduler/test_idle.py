"""No capacity idles while a job that may use it waits."""

import pytest

from lahar_scheduler.plan import Bind, Evict
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import container, node, queue
from tests.unit.scheduler.sharing import conf, elastic, gang, world_of
from tests.unit.scheduler.world import owner_of

each_configuration = pytest.mark.parametrize(
    "text",
    [conf("overcommit", "proportion"), conf("proportion", actions="reclaim, preempt"), GPU_CLUSTER],
    ids=["by weight", "with eviction", "the profile"],
)


@each_configuration
@pytest.mark.parametrize("one_job", [False, True])
def test_fractions_of_shares_are_lent(text, one_job):
    queues = (queue(name, weight=weight) for name, weight in {"a": 200, "b": 150, "c": 160}.items())
    singles = [gang(f"{name}{number}", 1, 1, name, gpu=1) for number in range(5) for name in "abc"]
    jobs = [elastic(name, 5, 1, name, gpu=1) for name in "abc"] if one_job else singles
    world = world_of(text, node("n", 64, gpu=8, unschedulable=True), *queues, *jobs)
    world.patch("Node", "n", {"spec": {"unschedulable": None}}).run().wait(60)
    assert sorted(name[0] for name in world.placed()) in (list("aaabbccc"), list("aaabbbcc"))
    assert not world.evicted


def test_a_share_is_not_lent_while_its_queue_gathers_it_for_a_gang():
    world = world_of(conf("proportion"), node("n", 8), queue("a"), queue("b"))
    world.run(*(gang(f"a{number:02}", 1, 1, "a") for number in range(16))).run(gang("wide", 4, 1, "b"))
    assert world.finish("a00", "a01").run().counts.keys() == {f"a{number:02}" for number in range(2, 8)}
    assert "wide" in world.finish("a02", "a03").run().counts


ON_THE_SMALL_NODE = {"nodeSelector": {"kubernetes.io/hostname": "small"}}
ONE_ON_EACH_NODE = {"containers": [container(1, ports=[{"containerPort": 80, "hostPort": 80}])]}


@each_configuration
@pytest.mark.parametrize("spec", [ON_THE_SMALL_NODE, ONE_ON_EACH_NODE], ids=["another pool", "a host port"])
def test_a_share_is_lent_if_its_queue_cannot_use_what_is_free(text, spec):
    picky = (gang(f"b{number}", 1, 1, "b", pod=spec) for number in range(5))
    world = world_of(text, node("small", 2), node("large", 8), queue("a"), queue("b"), *picky)
    assert len(world.run(*(gang(f"a{number}", 1, 1, "a") for number in range(9))).wait(10).counts) == 10


def refusing(world, kind, name):
    world.refuse = lambda each: "denied" if isinstance(each, kind) and owner_of(each.pod) == name else None
    return world


@each_configuration
def test_a_gang_whose_binds_keep_being_refused_starves_nobody(text):
    world = refusing(world_of(text, node("n", 1)), Bind, "doomed")
    world.run(gang("doomed", priority="high"), gang("fine"))
    assert world.wait(10).counts == {"fine": 1}
    evictions = len(world.made(Evict))
    assert (world.wait(500).counts, len(world.made(Evict))) == ({"fine": 1}, evictions)
    world.refuse = lambda each: None
    assert world.finish("fine").wait(60).counts == {"doomed": 1}


def test_such_a_gang_may_preempt_again_later():
    world = refusing(world_of(conf(actions="preempt"), node("n", 1)), Bind, "doomed")
    world.run(gang("doomed", priority="high")).wait(10).run(gang("fine")).wait(60)
    world.refuse = lambda each: None
    assert (world.counts, world.wait(600).counts) == ({"fine": 1}, {"doomed": 1})


def test_it_evicts_in_vain_ever_more_seldom():
    world = refusing(world_of(conf(actions="preempt"), node("n", 1)), Bind, "doomed")
    world.run(gang("doomed", priority="high")).wait(10).run(gang("fine"))
    assert [len(world.wait(seconds).evicted) for seconds in (700, 1000, 300, 2000)] == [1, 1, 2, 2]
