"""A history: a random cluster, random events, a day's standstill, and then the end of all jobs that can start.

`History(seed).play().decisions` is the same in every process, so two versions of the scheduler can be compared by it.
"""

import math
import random

from lahar_scheduler.plan import Bind, Evict
from tests.e2e.support.objects import pod
from tests.unit.scheduler.histories import generator, sharing_invariants  # noqa: F401 (it registers its invariants)
from tests.unit.scheduler.histories.cluster import Cluster
from tests.unit.scheduler.histories.configurations import profile, random_configuration
from tests.unit.scheduler.histories.facts import allocatable, bound_pods, requests_of
from tests.unit.scheduler.histories.invariants import INVARIANTS, preemptor_of
from tests.unit.scheduler.world import owner_of

MINUTE, HOUR = 60, 3600
EVENTS = 20
RECOVERY = 130  # Longer than a gang backs off after a refused write, and than capacity is held for pods that are late.


class History:
    def __init__(self, seed, events=range(EVENTS), invariants=INVARIANTS, *, with_profile=False):
        """Each event has random numbers of its own, so a failure can be reduced by leaving some of `events` out."""
        self.rng = rng = random.Random(seed)
        self.seed, self.events, self.invariants = seed, events, invariants
        self.with_profile = with_profile
        self.number = None  # Of the event that is happening.
        self.log = []  # What has happened, for the reader of a failure.
        queues = list(self.random_queues())
        parents = {each["spec"]["parent"] for each in queues}
        self.queues = [each["metadata"]["name"] for each in queues]
        leaves = [name for name in self.queues if name not in parents]
        self.leaves = rng.sample(leaves, min(len(leaves), rng.choice([2, 2, 3, 4])))  # Those that get jobs.
        names = [name for name in generator.NODE_NAMES if name in ("n0", "n1") or rng.random() < 0.25]
        nodes = [generator.random_node(rng, name) for name in names]
        quotas = [generator.quota(rng.choice([16, 64]))] if rng.random() < 0.5 else []
        given = [*generator.fixtures(), *queues, *nodes, *quotas]
        self.cluster = Cluster(*given, configuration=self._configuration(), stop_delay=rng.choice([2, 2, 30]))
        self.cluster.on_step = self._check_step
        self._start = self.cluster.now

    def play(self):
        """Return the cluster at the end. A broken invariant raises, with the events so far as a note."""
        try:
            self._happen(self.change_budget)
            self._random_events()
            self._stand_still()
            self._drain()
        except Exception as error:
            error.add_note("\n".join([*self.log, self.cluster.configuration.text]))
            raise
        return self.cluster

    def _configuration(self, **options):
        return profile() if self.with_profile else self.random_configuration(**options)

    def random_configuration(self, **options):
        return random_configuration(self.rng, **options)

    def random_queues(self):
        return generator.random_queues(self.rng)

    def random_job(self, name):
        return generator.random_job(self.rng, name, self.leaves)

    def _random_events(self):
        weights = {
            self.submit: 20,
            self.let_time_pass: 5,
            self.reload: 3,
            self.restart: 2,
            self.refuse_writes: 1,
            self.finish_job: 1,
            self.delete_job: 1,
            self.scale_job: 2,
            self.lose_pod: 1,
            self.add_foreign_pod: 1,
            self.change_node: 2,
            self.cordon_node: 1,
            self.lose_node: 1,
            self.change_queue: 2,
            self.close_queue: 0.5,
            self.change_budget: 1,
        }
        for number in self.events:
            self.number, self.rng = number, random.Random(f"{self.seed} {number}")
            rests = self.rng.random() < 0.5  # Otherwise the next event meets terminating victims and held capacity.
            self._happen(*self.rng.choices(list(weights), list(weights.values())))
            if rests:
                self._rest()
        self.rng = random.Random(f"{self.seed} end")

    def _stand_still(self):
        self.cluster.stop_endings()
        self._happen(lambda: "no job ends for a day")
        self.cluster.wait(24 * HOUR)
        self._rest()
        self._check("standstill")

    def _drain(self):
        """End the jobs that run, again and again. Those that run in part go only when nothing else moves."""
        cluster = self.cluster
        if not {"allocate", "backfill"} <= set(cluster.configuration.actions):
            self._happen(lambda: self.reload(places_all=True))
        cluster.refusals.clear()
        for each in cluster.all("Pod"):
            if each.spec.scheduler_name == "other":
                cluster.delete("Pod", each.key)
        while running := self._running(whole=True) or self._running(whole=False):
            self._note(f"{running} end")
            for name in running:
                cluster.finish(name).delete("Job", name)
        self._check("end")

    def _running(self, *, whole):
        cluster = self.cluster.run() if whole else self.cluster.wait(3 * HOUR)
        jobs = [job for job in cluster.all("Job") if job.metadata.name in cluster.counts]
        return [job.metadata.name for job in jobs if not whole or cluster.phase(job.key) == "Running"]

    def _happen(self, event):
        if what := event():
            self._note(what)
        self.cluster.disturb()
        self.cluster.settle()

    def _note(self, what):
        self.log.append(f"{self.cluster.now - self._start:6.0f} s  {what}")

    def _rest(self):
        cluster = self.cluster.run()
        for _ in range(100):
            if cluster.now >= (calm := max(cluster.troubled_at + RECOVERY, cluster.distrust_ends)):
                self._note("rest")
                return self._check("rest")
            cluster.wait(calm - cluster.now).run()
        raise AssertionError("the scheduler does not come to rest")

    def _check_step(self, step):
        binds = [each for each in step if isinstance(each, Bind)]
        for name in dict.fromkeys(owner_of(each.pod) for each in binds):
            self._check("binds", self.cluster.get("Job", name), [each for each in binds if owner_of(each.pod) == name])
        if evictions := [each for each in step if isinstance(each, Evict)]:
            self._check("evictions", self.cluster.get("Job", preemptor_of(evictions[0])), evictions)

    def _check(self, moment, *details):
        for invariant in self.invariants.get(moment, ()):
            invariant(self.cluster, *details)

    def _any(self, kind):
        found = sorted(each.metadata.name for each in self.cluster.all(kind))
        return self.rng.choice(found) if found else None

    # The events. Each returns what it did, or None if there was nothing to do it to.

    def submit(self):
        rng, cluster, name = self.rng, self.cluster, f"j{self.number}"
        cluster.add(self.random_job(name))
        cluster.run_times[name] = rng.choice([4 * MINUTE, 15 * MINUTE, HOUR, math.inf])
        if rng.random() < 0.8:
            return f"{name} is submitted"
        first, delay = rng.choice([0, 0, 1, 2]), rng.choice([3, 20, 5 * MINUTE, math.inf])
        cluster.creation[name] = first, cluster.now + delay
        return f"{name} is submitted; its pods from index {first} on are withheld for {delay} s"

    def let_time_pass(self):
        seconds = self.rng.choice([1, 7, 70, 11 * MINUTE, 11 * MINUTE, 40 * MINUTE])
        self.cluster.wait(seconds)
        return f"{seconds} s have passed"

    def reload(self, *, places_all=False):
        self.cluster.reload(self._configuration(places_all=places_all))
        return "the configuration is reloaded"

    def restart(self):
        self.cluster.restart()
        if any(map(self.cluster.lacks_pods, self.cluster.creation)):
            self.cluster.troubled_at = self.cluster.now  # It holds capacity for the missing pods once more.
        return "the scheduler restarts"

    def refuse_writes(self):
        kind, count = self.rng.choice([Bind, Bind, Evict]), self.rng.choice([1, 2, 6])
        self.cluster.refusals[kind] += count
        return f"the next {count} of {kind.__name__} will be refused"

    def finish_job(self):
        if name := self._any("Job"):
            self.cluster.finish(name)
        return name and f"the placed pods of {name} succeed"

    def delete_job(self):
        if name := self._any("Job"):
            self.cluster.delete("Job", name)
        return name and f"{name} is deleted"

    def scale_job(self):
        if not (name := self._any("Job")):
            return None
        position, task = self.rng.choice(list(enumerate(self.cluster.get("Job", name).spec.tasks)))
        replicas = self.rng.randint(1, 5)
        minimum = self.rng.choice([min(task.minimum, replicas), replicas])
        if task.partition_policy:
            return None
        self.cluster.scale(name, position, replicas, minimum)
        return f"task {task.name} of {name} is scaled to {replicas}, with a minimum of {minimum}"

    def lose_pod(self):
        if name := self._any("Pod"):
            self.cluster.delete("Pod", name)
        return name and f"pod {name} is deleted"

    def add_foreign_pod(self):
        """Another scheduler sees the pods on a node, and not the capacity that is held there."""
        if not (name := self._any("Node")):
            return None
        used = requests_of(each for each in bound_pods(self.cluster) if each.spec.node_name == name)
        if not (allocatable(self.cluster.get("Node", name)) - used).keys() >= {"cpu", "pods"}:
            return None
        self.cluster.add(pod(f"foreign{self.number}", 1, nodeName=name, schedulerName="other"))
        return f"another scheduler binds a pod to {name}"

    def change_node(self):
        name = self.rng.choice(generator.NODE_NAMES)
        new = generator.random_node(self.rng, name)
        if self.cluster.get("Node", name):
            self.cluster.patch("Node", name, new)
            return f"node {name} changes its size, labels and taints"
        self.cluster.add(new)
        return f"node {name} joins"

    def cordon_node(self):
        if not (name := self._any("Node")):
            return None
        cordoned = not self.cluster.get("Node", name).spec.unschedulable
        self.cluster.patch("Node", name, {"spec": {"unschedulable": cordoned}})
        return f"node {name} is {'cordoned' if cordoned else 'uncordoned'}"

    def lose_node(self):
        if not (name := self._any("Node")):
            return None
        for each in self.cluster.all("Pod"):
            if each.spec.node_name == name and not each.finished:
                self.cluster.delete("Pod", each.key)
        self.cluster.delete("Node", name)
        return f"node {name} is lost"

    def change_queue(self):
        name, spec = self.rng.choice(self.queues), generator.random_queue_spec(self.rng)
        self.cluster.patch("Queue", name, {"spec": spec})
        return f"queue {name} is patched with {spec}"

    def close_queue(self):
        name = self.rng.choice(self.leaves)
        state = "Open" if self.cluster.get("Queue", name).status.state == "Closing" else "Closing"
        self.cluster.patch("Queue", name, {"status": {"state": state}})
        return f"queue {name} is {state}"

    def change_budget(self):
        name, minimum = self.rng.choice(["b0", "b1"]), self.rng.randint(1, 4)
        self.cluster.budget_minimums[name] = minimum
        if not self.cluster.get("PodDisruptionBudget", name):
            self.cluster.add(generator.budget(name))
        return f"budget {name} keeps {minimum} pods"
