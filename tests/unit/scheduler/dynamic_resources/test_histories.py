"""Random histories of jobs with claims. `LAHAR_DEVICE_HISTORIES` runs more of them."""

import os
import random
from collections import Counter

import pytest

from lahar_api.devices import SAME_DEVICES
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.devices import (
    DRIVER,
    claim,
    claim_template,
    device,
    device_class,
    exactly,
    first_available,
    from_templates,
    model_is,
    resource_slice,
    sharing,
)
from tests.e2e.support.objects import job, node, queue, task
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld
from tests.unit.scheduler.sharing import CLASSES, TREE, conf
from tests.unit.scheduler.world import is_placed

NODES, LIMIT = "abcd", 5
CONFIGURATIONS = GPU_CLUSTER, conf("proportion"), conf(TREE, actions="reclaim, preempt")
TEMPLATES = {
    "one": claim_template("one", exactly(1)),
    "pair": claim_template("pair", exactly(2), constraints=[{"matchAttribute": f"{DRIVER}/numa"}]),
    "new": claim_template("new", exactly(1, model_is("h100"))),
    "all": claim_template("all", exactly("All", model_is("a100"))),
    "either": claim_template("either", first_available(exactly(of="h100", name="x"), exactly(2, name="y"))),
}


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        queues = (
            queue(name, capability={"deviceclass/gpu": str(LIMIT)}, deserved={"deviceclass/gpu": "4"}) for name in "pq"
        )
        fixed = device_class("h100", model_is("h100")), claim("shared", exactly()), *TEMPLATES.values(), *queues
        machines = (each for name in NODES for each in (node(name, cpu=8), self.slice(name)))
        self.world = DeviceWorld(*fixed, *machines, conf=CONFIGURATIONS[seed % len(CONFIGURATIONS)])
        self.world.after_cycle = self.check_each_cycle
        self.jobs = 0

    def slice(self, name):
        choose = self.random.choice
        cards = (device(f"gpu-{n}", choose(("h100", "a100")), {"numa": n // 2}) for n in range(choose((2, 3, 4))))
        return resource_slice(name, *cards)

    def task(self, name):
        choose, replicas = self.random.choice, self.random.randint(1, 3)
        claims = sharing("shared") if self.random.random() < 0.15 else from_templates(choose(list(TEMPLATES)))
        later = {"dependsOn": {"name": ["a"]}} if name == "b" and choose((True, False)) else {}
        return task(name, replicas, pod=claims, minAvailable=choose((1, replicas)), **later)

    def step(self):
        world, choose, self.jobs = self.world, self.random.choice, self.jobs + 1
        action, jobs, placed = self.random.random(), world.all("Job"), sorted(world.placed())
        if action < 0.5 or not jobs:
            spec = {"queue": choose("pq"), "priorityClassName": choose(list(CLASSES))}
            notes = {SAME_DEVICES: choose(("true", "false"))}
            world.add(job(f"j{self.jobs}", *map(self.task, choose(("a", "a", "ab"))), annotations=notes, **spec))
        elif action < 0.65:
            world.delete("Job", choose(jobs).metadata.name)
        elif action < 0.8 and placed:
            choose((world.finish, lambda name: world.delete("Pod", name)))(choose(placed))
        elif action < 0.9:
            world.add(self.slice(choose(NODES)))
        else:
            world.cycle()
            world.restart()
        if choose((True, False)):
            world.finish_writes().run().wait(choose((0, 70, 70, 700)))
            self.check_at_rest()
        else:
            world.delayed = world.delayed or choose(([], None))
            world.settle()

    def check_each_cycle(self):
        assert not self.world.given_twice()

    def check_at_rest(self):
        world, held = self.world.run(), Counter()
        pods = {pod.metadata.uid: pod for pod in world.all("Pod")}
        for each in world.all("ResourceClaim"):
            users = [pods[consumer.uid] for consumer in each.status.reserved_for]
            assert bool(users) == bool(each.status.allocation)
            assert all(map(is_placed, users)), f"{each.key} is kept for a pod that does not run"
            if users and each.metadata.name != "shared":
                taken = [result for result in each.status.allocation.devices.results if result.request != "gpu/x"]
                held[world.get("PodGroup", users[0].group_name).spec.queue] += len(taken)
        assert max(held.values(), default=0) <= LIMIT

    def end(self):
        world = self.world.finish_writes()
        for each in world.all("Job"):
            world.delete("Job", each.metadata.name)
        world.run().wait(5)
        assert not world.devices()
        assert {amount for each in world.all("Queue") for amount in each.status.allocated.values()} <= {"0"}
        cluster = world.scheduler.cluster
        for column in map(cluster.nodes.column, ("deviceclass/gpu", "deviceclass/h100")):
            assert list(column.now) == list(column.future) == list(column.capacity)
        total = sum(len(each.spec.devices) for each in world.all("ResourceSlice"))
        world.run(job("last", task("w", total, pod=from_templates("one"))))
        assert world.counts == {"last": total}, "a device has leaked"


@pytest.mark.parametrize("seed", range(int(os.environ.get("LAHAR_DEVICE_HISTORIES", "9"))))
def test_no_device_is_given_twice_or_lost(seed):
    history = History(seed)
    for _ in range(20):
        history.step()
    history.end()
