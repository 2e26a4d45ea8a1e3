"""What outlasts a job: doubt about a person's estimates, and a queue's debt for having passed its share."""

import math
from datetime import datetime

from lahar_api.meta import timestamp
from lahar_api.queue import Penalties, Queue
from lahar_scheduler.state.changes import Changes

_MOST_PEOPLE = 100  # In one queue's status. Those whose penalty ends first are let off.


class Ledger:
    """The record is in each queue's status, and is remembered because the object shows it only later."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._by_uid: dict[str, Penalties] = {}

    def doubted_until(self, queue: Queue, person: str) -> float:
        return _seconds(self._of(queue).overruns.get(person))

    def in_debt_until(self, queue: Queue) -> float:
        return _seconds(self._of(queue).over_share)

    def doubt(self, queue: Queue, person: str, until: float) -> None:
        old = self._of(queue)
        people = sorted((old.overruns | {person: timestamp(until)}).items(), key=lambda each: each[1])
        self._record(queue, Penalties(dict(people[-_MOST_PEOPLE:]), old.over_share))

    def add_debt(self, queue: Queue, until: float) -> None:
        until = max(until, self.in_debt_until(queue))
        self._record(queue, Penalties(self._of(queue).overruns, timestamp(until)))

    def in_force(self, queue: Queue, now: float) -> Penalties | None:
        record = self._of(queue)
        overruns = {person: until for person, until in record.overruns.items() if _seconds(until) > now}
        over_share = record.over_share if _seconds(record.over_share) > now else None
        if overruns or over_share:
            return Penalties(overruns, over_share)
        self._by_uid.pop(queue.metadata.uid, None)
        return None

    def _record(self, queue: Queue, penalties: Penalties) -> None:
        self._by_uid[queue.metadata.uid] = penalties
        self._changes.queues_to_report.add(queue.key)

    def _of(self, queue: Queue) -> Penalties:
        return self._by_uid.get(queue.metadata.uid) or queue.status.penalties or Penalties()


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else -math.inf
