"""All gangs by key, and the changes of phase that follow from what their pods show."""

import math
from collections.abc import Iterator

from lahar_scheduler.state.changes import Changes
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.lifecycle import Event
from lahar_scheduler.state.pod_states import BINDING
from lahar_scheduler.state.queue_tree import QueueTree
from lahar_scheduler.state.queues import QueueNode, Ranking


class GangTable:
    def __init__(self, queues: QueueTree, changes: Changes) -> None:
        self._queues = queues
        self._changes = changes
        self.by_key: dict[str, Gang] = {}
        self.stale: dict[Gang, None] = {}  # Their placeholders may be out of date.
        self.movable: dict[Gang, None] = {}  # Those that are marked so, kept by `consolidation.movable`.
        self.last_lapse = -math.inf  # Of a promise to a PodGroup whose pods did not come.
        self.last_arrival = 0.0  # Of a pod that had a placeholder.

    def __iter__(self) -> Iterator[Gang]:
        return iter(self.by_key.values())

    def of_queue(self, queue: QueueNode) -> Iterator[Gang]:
        return map(self.by_key.__getitem__, queue.gang_keys)

    def ranked(self, ranking: Ranking) -> Iterator[Gang]:
        return (self.by_key[key] for _, _, key in ranking.ranks)

    def note_lapse(self, now: float) -> None:
        self.last_lapse = now

    def note_arrival(self, now: float) -> None:
        self.last_arrival = now

    def reconsider(self, gang: Gang) -> None:
        """Have its placeholders brought up to date, and then try it again."""
        self.stale[gang] = None
        self._changes.requeue(gang)

    def review_admission(self, gang: Gang) -> None:
        """A gang with pods on nodes is admitted. One that has lost them all must be admitted again."""
        members, lifecycle = gang.members, gang.lifecycle
        if members.size != members.finished:
            lifecycle.advance(Event.NEW_PODS)
        if gang.group and members.placed:
            lifecycle.advance(Event.ADMITTED)
        elif not (members.finished or members.terminating or gang.assumed) and lifecycle.advance(Event.ALL_LOST):
            if members and gang.queue and gang.queue.state != "Open":
                lifecycle.advance(Event.ADMITTED)  # A closing queue admits nothing, but lets its work drain.
            self._queues.account(gang)

    def note_progress(self, gang: Gang) -> bool:
        """Record that the minimum is bound, or that all is done. Return whether the gang has only now started."""
        members, lifecycle = gang.members, gang.lifecycle
        bound = (members.placed or members.finished) and not (members.states[BINDING] or gang.starting) and gang.ready
        started = bool(bound) and lifecycle.advance(Event.MINIMUM_BOUND)
        if bound:
            lifecycle.end_shortfall()
        expected = gang.job.spec.replicas if gang.job else gang.spec.min_member
        # Too few pods that have all finished change nothing: the others are still to come, or were cleaned up.
        if members.size != members.finished:
            changed = lifecycle.advance(Event.NEW_PODS)
        else:
            changed = members.finished >= max(1, expected) and lifecycle.advance(Event.ALL_FINISHED)
        if changed:
            self._changes.requeue(gang)
        return started
