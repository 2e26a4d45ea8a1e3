"""After an hour at twice its fair share, a queue waits an hour before another of its gangs may pass that share."""

import math
from typing import NamedTuple

from lahar_api.quantities import PODS
from lahar_scheduler.plugins.reservation.penalties import Ledger
from lahar_scheduler.shares.sizing import part_of_deserved
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_LONGEST_DEBT = 7 * 24 * 3600


class _Run(NamedTuple):
    queue: str
    since: float
    shares_held: float

    def repaid_at(self, end: float) -> float:
        return end + min((end - self.since) * (self.shares_held - 1), _LONGEST_DEBT)


class Debts:
    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster, self._ledger = cluster, ledger
        self._running: dict[Gang, _Run] = {}

    def repaid_at(self, queue: QueueNode) -> float:
        times = [self._ledger.in_debt_until(queue.queue)]
        for gang, run in self._running.items():
            if run.queue == queue.name:
                expected = run.repaid_at(run.since + gang.estimate) if gang.estimate else math.inf
                times.append(expected if expected > self._cluster.now else math.inf)
        return max(times)

    def follow(self, gang: Gang, started: float | None) -> None:
        """Take in since when the gang runs, if it does."""
        if started is not None and gang.lifecycle.run.over_share and (queue := gang.queue):
            if gang.members.placed and gang not in self._running:
                parts = (part_of_deserved(queue, name) for name, due in queue.deserved.items() if due and name != PODS)
                self._running[gang] = _Run(queue.name, started, max(parts, default=1))
        elif run := self._running.pop(gang, None):
            if debtor := self._cluster.queues.objects.get(run.queue):
                self._ledger.add_debt(debtor, run.repaid_at(self._cluster.now))
            self._cluster.changes.requeue_all()
