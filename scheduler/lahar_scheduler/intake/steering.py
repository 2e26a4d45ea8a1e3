"""What people have done to their waiting gangs: put on hold, put first, or moved to another queue."""

from collections import defaultdict

from lahar_api.people import holder_of, person_of, topped_at
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.lifecycle import Event


class Steering:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._topped: dict[Gang, None] = {}  # In this cycle.

    def read(self, gang: Gang) -> None:
        job, top_before = gang.own_job, gang.top
        gang.person = person_of(gang.group) if gang.group else gang.namespace
        gang.held_by, gang.top = (holder_of(job), topped_at(job)) if job else ("", 0)
        if gang.is_held:
            self._cluster.assumed.drop_all(gang)
        if gang.top and gang.top != top_before:
            self._topped[gang] = None

    def moved(self, gang: Gang) -> None:
        """The new queue must admit it for itself."""
        if not gang.members.placed:
            gang.lifecycle.advance(Event.MOVED)
        if gang.top:
            self._topped[gang] = None

    def finish(self) -> None:
        """Give the gangs that were put first their submitter's oldest places. Nobody else's gang loses by that."""
        if not self._topped:
            return
        lines: dict[object, list[Gang]] = defaultdict(list)
        for queue in {gang.queue for gang in self._topped if gang.queue}:
            for gang in self._cluster.gangs.of_queue(queue):
                if gang.group and not (gang.members.counted or gang.lifecycle.completed):
                    lines[queue, gang.person, gang.priority].append(gang)
        for line in lines.values():
            if any(gang in self._topped for gang in line):
                self._deal_places(line)
        self._topped.clear()

    def _deal_places(self, line: list[Gang]) -> None:
        in_order = sorted(line, key=lambda gang: (-gang.top, gang.created, gang.key))
        for gang, created in zip(in_order, sorted(gang.created for gang in in_order), strict=True):
            if gang.created != created:
                gang.traded_age = created
                self._cluster.changes.requeue(gang)
