"""PodGroups whose pods come after admission, as those of Spark applications do."""

import pytest

from tests.e2e.support.objects import amounts, node, pod, pod_group
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of


def application(name, queue="q", minimum=1):
    return pod_group(name, queue=queue, minMember=minimum, minResources=amounts(2))


def limited(*objects):
    return world_of(conf("overcommit", "proportion"), node("n", 8), cpu_queue("q", capability=2), *objects)


def finish_one_by_one(world, names):
    """Each running driver asks for an executor, and ends once that has run."""
    done = []
    for _ in names:
        started = [name for name in names if f"{name}-driver" in world.placed()]
        world.run(*(pod(f"{name}-executor", group=name) for name in started))
        done += [name for name in started if f"{name}-executor" in world.placed()]
        world.finish(*done).run()
    return done


@pytest.mark.parametrize("delay", [1, 15, 900])
@pytest.mark.parametrize("restarts", [False, True])
def test_two_applications_do_not_deadlock_on_their_drivers(delay, restarts):
    world = limited(application("a"), application("b")).wait(delay)
    world.add(pod("a-driver", group="a"), pod("b-driver", group="b"))
    assert sorted(finish_one_by_one((world.restart() if restarts else world).run(), "ab")) == ["a", "b"]


def test_nor_do_applications_of_different_queues_in_a_full_cluster():
    queues = map(cpu_queue, "ab")
    text = conf({"name": "overcommit", "arguments": {"overcommit-factor": 2}}, "capacity")
    world = world_of(text, node("n", 2), *queues, application("a", "a"), application("b", "b"))
    world.run(pod("a-driver", group="a"), pod("b-driver", group="b"))
    assert sorted(finish_one_by_one(world, "ab")) == ["a", "b"]


def test_a_later_job_does_not_take_what_was_promised():
    world = limited(application("a")).run(gang("later", 2, 1, "q")).wait(5)
    assert world.run(pod("a-driver", group="a"), pod("a-executor", group="a")).counts == {"a": 2}


@pytest.mark.parametrize("minimum", [0, 1])
def test_abandoned_groups_block_nobody_for_long(minimum):
    world = limited(*(application(f"old{number}", minimum=minimum) for number in range(8))).run(gang("next", 2, 1, "q"))
    assert world.wait(12).counts == {"next": 2}


def test_a_group_whose_pods_were_removed_blocks_nobody():
    world = limited(application("old"), pod("p", 2, group="old")).delete("Pod", "p").run()
    assert world.run(gang("next", 2, 1, "q")).counts == {"next": 2}


def test_a_plan_for_the_next_application_keeps_no_executor_from_its_promise():
    world = world_of(conf("proportion", "reservation"), node("n", 8), cpu_queue("q", capability=2), application("a"))
    world.run(pod("a-driver", group="a"), application("b"), pod("b-driver", group="b")).wait(700)
    assert world.run(pod("a-executor", group="a")).counts == {"a": 2}


def test_a_job_is_told_that_a_promise_is_in_its_way():
    world = limited(application("a"), pod("a-driver", group="a")).run(gang("later", 1, 1, "q")).wait(60)
    assert "that counts 1 CPU promised to admitted jobs" in world.waiting("later").message


def test_elastic_pods_leave_a_promise_alone_until_it_ends():
    world = world_of(conf("proportion"), node("n", 8), cpu_queue("q", capability=4), application("a"))
    world.run(pod("a-driver", group="a"), elastic("later", 4, 1, "q")).wait(60)
    assert world.counts == {"a": 1, "later": 2}
    assert "promised to admitted jobs" in world.waiting("later").message
    assert world.run(pod("a-executor", group="a")).counts == {"a": 2, "later": 2}
    assert world.finish("a").run().counts == {"later": 4}
