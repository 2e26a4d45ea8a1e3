"""Histories in which small movable jobs lie scattered and large ones come, so that `consolidate` has work to do."""

from dataclasses import replace

import pytest

from lahar_api.moves import MOVABLE
from lahar_scheduler.consolidation.places import COOLDOWN_SECONDS
from lahar_scheduler.plan import Bind, Evict, RecordMove
from tests.e2e.support.objects import job, node, task
from tests.unit.scheduler.histories.configurations import random_configuration
from tests.unit.scheduler.histories.facts import allocatable, requests_of
from tests.unit.scheduler.histories.generator import CLASSES, NODE_NAMES
from tests.unit.scheduler.histories.history import History
from tests.unit.scheduler.histories.seeds import seeds
from tests.unit.scheduler.world import is_placed, owner_of


class Scattering(History):
    def __init__(self, seed, **options):
        super().__init__(seed, **options)
        self.moved_at = {}
        rng, cluster = self.rng, self.cluster
        for name in self.queues:
            cluster.patch("Queue", name, {"spec": {"capability": None}})
        # Jobs that come while only one node is open stay there, whatever the scores prefer.
        for name in NODE_NAMES[:4]:
            cluster.add(node(name, 8, gpu=4, unschedulable=True))
        for name in NODE_NAMES[:4]:
            cluster.patch("Node", name, {"spec": {"unschedulable": False}})
            cluster.run(self._job(f"on-{name}", rng.choice([1, 1, 2]), 1))
            cluster.patch("Node", name, {"spec": {"unschedulable": True}})
        for name in NODE_NAMES[:4]:
            cluster.patch("Node", name, {"spec": {"unschedulable": False}})

    def random_configuration(self, **_):
        drawn = random_configuration(self.rng, places_all=True)
        return replace(drawn, actions=[*drawn.actions, "consolidate"])

    def random_job(self, name):
        rng = self.rng
        if rng.random() < 0.6:
            return self._job(name, rng.choice([1, 1, 2]), rng.choice([3, 4, 4]))
        drawn = super().random_job(name)
        drawn["metadata"]["annotations"][MOVABLE] = "true"
        return drawn

    def _job(self, name, replicas, gpu):
        rng = self.rng
        notes = {MOVABLE: rng.choice(["true"] * 5 + ["false"])}
        spec = {"queue": rng.choice(self.leaves), "priorityClassName": rng.choice([*CLASSES])}
        return job(name, task("a", replicas, gpu=gpu), annotations=notes, **spec)

    def _check_step(self, step):
        super()._check_step(step)
        cluster, records = self.cluster, [each for each in step if isinstance(each, RecordMove)]
        evicted = [each.pod for each in step if isinstance(each, Evict) and each.action == "consolidate"]
        assert {owner_of(pod) for pod in evicted} == {each.subject.metadata.name for each in records}
        leaving = {each.pod.key for each, _ in cluster.this_cycle if isinstance(each, Evict)}
        staying = [pod for pod in cluster.all("Pod") if is_placed(pod) and pod.key not in leaving]
        for record in records:
            name = record.subject.metadata.name
            assert record.subject.metadata.annotations[MOVABLE] == "true", f"{name} is not movable"
            assert all(owner_of(pod) != name for pod in staying), f"{name} moves in part"
            assert cluster.now >= self.moved_at.get(name, 0) + COOLDOWN_SECONDS, f"{name} moves again"
            self.moved_at[name] = int(cluster.now)
            for there in record.move.place:
                coming = [pod for pod in cluster.all("Pod") if pod.status.nominated_node_name == there]
                used = requests_of([*coming, *(pod for pod in staying if pod.spec.node_name == there)])
                for each in records:
                    used.update(each.move.place.get(there, {}))
                size = allocatable(cluster.get("Node", there))
                assert all(used[each] <= size[each] for each in record.move.place[there]), f"{there} is too small"

    def _rest(self):
        """A change from outside may take the place away, so only the moves since the last one count."""
        super()._rest()
        owed = set()
        for decision in self.cluster.decisions[self.cluster.undisturbed_from :]:
            if isinstance(decision, RecordMove):
                owed.add(decision.subject.metadata.name)
            elif isinstance(decision, Bind):
                owed.discard(owner_of(decision.pod))
        assert all(map(self.cluster.lacks_pods, owed)), f"{sorted(owed)} were moved, and do not run again"


@pytest.mark.parametrize("seed", seeds(8))
def test_the_invariants_hold_where_jobs_move(seed):
    Scattering(seed, with_profile=seed % 2).play()
