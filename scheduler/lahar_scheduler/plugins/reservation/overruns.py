"""A job that runs far past its estimate costs its person the benefit of their estimates in that queue, for a while."""

import math
from typing import NamedTuple
from weakref import WeakSet

from lahar_api.durations import format_duration
from lahar_api.people import person_of
from lahar_scheduler.planning.endings import stated_estimate
from lahar_scheduler.plugins.reservation.penalties import Ledger
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang

_TIMES_ITS_ESTIMATE = 2
_STARTUP_SECONDS = 300  # A run counts from the bind, and pulling an image must not make an overrun.


class Owner(NamedTuple):
    queue: str
    person: str

    @classmethod
    def of(cls, gang: Gang) -> "Owner":
        work = gang.job or gang.group
        return cls(gang.queue_name, person_of(work) if work else gang.namespace)


class Overruns:
    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster, self._ledger = cluster, ledger
        self._running: dict[Gang, Owner] = {}
        self._seen: set[Gang] = set()  # With pods on nodes. The others may have ended while no scheduler ran.
        self._doubted: WeakSet[Gang] = WeakSet()

    def doubts(self, gang: Gang) -> bool:
        if doubted := self._doubted_until(gang) > self._cluster.now:
            self._doubted.add(gang)
        return doubted

    def follow(self, gang: Gang, started: float | None, penalty: float) -> None:
        """Take in since when the gang runs, if it does."""
        now, due = self._cluster.now, math.inf
        if started is not None and penalty and (estimate := stated_estimate(gang)):
            due = started + _TIMES_ITS_ESTIMATE * estimate + _STARTUP_SECONDS
        if now >= due:
            self._note(gang, penalty)
            return
        self._cluster.changes.requeue_at(gang, due)
        if owner := self._running.pop(gang, None):
            if penalty and gang in self._seen and (queue := self._cluster.queues.objects.get(owner.queue)):
                self._ledger.doubt(queue, owner.person, now + penalty)
            self._seen.discard(gang)
            self._reconsider_gangs_of(owner)

    def review(self, gang: Gang) -> None:
        """Have a doubted estimate counted again once its gang has started, or the penalty is over."""
        if gang not in self._doubted:
            return
        if (until := self._doubted_until(gang)) > self._cluster.now:
            self._cluster.changes.requeue_at(gang, until)
        else:
            self._doubted.remove(gang)
            self._cluster.gangs.reconsider(gang)

    def _note(self, gang: Gang, penalty: float) -> None:
        if (owner := Owner.of(gang)) != self._running.get(gang):
            self._running[gang] = owner
            self._reconsider_gangs_of(owner)
        if gang.members.placed and gang not in self._seen and (work := gang.job or gang.group):
            self._seen.add(gang)
            message = (
                f"it has run for more than twice its estimate, so the estimates of waiting jobs of {owner.person} in"
                f" queue {owner.queue} do not count until {format_duration(penalty)} after it ends"
            )
            self._cluster.changes.notify(work, "EstimateOverrun", message)

    def _doubted_until(self, gang: Gang) -> float:
        if gang.lifecycle.run.started_at is not None:
            return -math.inf
        owner, queue = Owner.of(gang), self._cluster.queues.objects.get(gang.queue_name)
        until = self._ledger.doubted_until(queue, owner.person) if queue else -math.inf
        until = math.inf if owner in self._running.values() else until
        return until if until > self._cluster.now and stated_estimate(gang) else -math.inf

    def _reconsider_gangs_of(self, owner: Owner) -> None:
        gangs, queue = self._cluster.gangs, self._cluster.queues.by_name.get(owner.queue)
        for gang in gangs.ranked(queue.waiting) if queue else ():
            if Owner.of(gang) == owner and stated_estimate(gang):
                gangs.reconsider(gang)
