"""Histories in which many plain jobs of a few queues contend, so that shares and guarantees decide most."""

from lahar_api import keys
from tests.e2e.support.objects import job, task
from tests.unit.scheduler.histories.configurations import random_configuration
from tests.unit.scheduler.histories.generator import CLASSES
from tests.unit.scheduler.histories.history import History
from tests.unit.scheduler.sharing import cpu_queue


class Contest(History):
    def random_queues(self):
        rng, guarantees = self.rng, self.seed % 2
        for name in ("p", "p-0", "p-1", "q", "r"):
            guarantee = rng.choice([None, 1, 2]) if guarantees else None
            deserved = rng.choice([guarantee, 2, 4, 8])
            spec = {"weight": rng.randint(1, 3), "reclaimable": rng.random() < 0.9, "parent": name[:-2] or "root"}
            yield cpu_queue(name, deserved, guarantee, **spec)

    def random_job(self, name):
        rng, replicas = self.rng, self.rng.randint(1, 5)
        workers = task("a", replicas, rng.choice([1, 1, 2]), minAvailable=rng.choice([1, 1, replicas]))
        notes = {keys.PREEMPTABLE: "false"} if rng.random() < 0.2 else {}
        return job(
            name, workers, annotations=notes, queue=rng.choice(self.leaves), priorityClassName=rng.choice([*CLASSES])
        )

    def random_configuration(self, **_):
        while not (drawn := random_configuration(self.rng, places_all=True)).has_any("proportion", "capacity"):
            pass
        return drawn

    def change_queue(self):
        name, weight = self.rng.choice(self.queues), self.rng.randint(1, 3)
        self.cluster.patch("Queue", name, {"spec": {"weight": weight}})
        return f"queue {name} gets weight {weight}"
