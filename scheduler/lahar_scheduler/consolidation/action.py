"""Freeing capacity by moves, and telling a waiting gang which moves would."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import product
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from lahar_api.job import Job
from lahar_api.moves import MOVABLE
from lahar_api.podgroup import Wait
from lahar_api.wording import some_of
from lahar_scheduler.allocation import Allocation
from lahar_scheduler.causes import Cause
from lahar_scheduler.consolidation.movable import ACTION, mark_of, never_movable
from lahar_scheduler.consolidation.places import Places
from lahar_scheduler.consolidation.search import Bound, NewPlaces, Search
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.choosing import minimums
from lahar_scheduler.placement.pod_order import in_order
from lahar_scheduler.plan import RecordMove
from lahar_scheduler.preemption.attempt import may_evict
from lahar_scheduler.preemption.evictions import Evicted
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.transaction import Transaction

SEARCH = Bound(nodes=4096, trials=16)
_ADVICE = Bound(nodes=128, trials=2)
_ADVISED = 8  # The first so many waiting gangs of a queue.
_LONG_SEARCH = 64  # Nodes. A gang whose search fails after more pauses, or each freed pod would cost another.
_PAUSE_SECONDS = 10
_SCATTERED = (Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.CORDON, Cause.TAINT)  # The last two blame an idle node.


class Consolidation:
    def __init__(self, handle: Handle, jobs: Mapping[str, Job]) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._paused_until: WeakKeyDictionary[Gang, float] = WeakKeyDictionary()
        self.places = Places(handle.cluster, jobs)

    def allocate_by_moving(
        self, transaction: Transaction, gang: Gang, candidates: list[Member], limits: list[Limit]
    ) -> tuple[Allocation, list[RecordMove]] | None:
        """Place the gang's minimum by moving others, and hold their new places. The caller must commit."""
        choices = minimums(gang, candidates) if self._is_on else []
        # Pods that are still to be created may never come.
        if any(each.awaited for members in choices for each in members):
            return None
        if (found := self._find_moves(transaction, gang, choices, limits)) is None:
            return None
        members, places = found
        victims = [
            Evicted(member, ACTION, f"it is moved, and its new place is held on {_nodes(places[member.gang])}")
            for member, _, _ in transaction.victims()
            if member.gang
        ]
        return Allocation(members, victims), [self.places.withhold(each, place, gang) for each, place in places.items()]

    def fits_by_moving(self, gang: Gang, candidates: list[Member], limits: list[Limit]) -> bool:
        """Admission asks this, before the gang has pods to move anybody for. Nothing is changed."""
        if not self._is_on:
            return False
        found = self._find_moves(transaction := Transaction(self._cluster), gang, minimums(gang, candidates), limits)
        transaction.undo()
        return found is not None

    def with_advice(self, gang: Gang, wait: Wait) -> Wait:
        """Say which jobs are moving for the gang, or which would if the action were on and they were marked."""
        held = (each for each in self.places.held.values() if each.move.made_room_for == gang.key)
        if wait.cause == Cause.VICTIMS_LEAVING and (moving := [each.gang for each in held if each.gang]):
            return replace(wait, message=f"{wait.message}; moving {_jobs(moving)} makes that room")
        if wait.cause not in _SCATTERED:
            return wait
        looked_at: list[Gang] = []
        if not (places := self._what_would_help(gang, looked_at)):
            remark = next(filter(None, map(self._why_a_mark_is_in_vain, looked_at)), "")
            return replace(wait, remedy=f"{wait.remedy} {remark}") if remark else wait
        steps = (
            [] if self._handle.policy.consolidates else [f"add the action {ACTION} to the scheduler's configuration"]
        )
        if unmarked := [each for each in places if each not in self._cluster.gangs.movable]:
            steps.append(f'annotate {_jobs(unmarked)} with {MOVABLE}: "true"')
        advice = f"Moving {_jobs(places)} would make room" + f": {', and '.join(steps)}" * bool(steps)
        return replace(wait, remedy=f"{wait.remedy} {advice}.")

    @property
    def _is_on(self) -> bool:
        return bool(self._cluster.gangs.movable) and self._handle.policy.consolidates

    def _find_moves(
        self, transaction: Transaction, gang: Gang, choices: list[list[Member]], limits: list[Limit]
    ) -> tuple[list[Member], NewPlaces] | None:
        """Return the first of the choices that moves make room for."""
        cluster = self._cluster
        if not (choices := self._may_ask_for(gang, choices)):
            return None
        if (until := self._paused_until.get(gang, 0)) > cluster.now:
            cluster.changes.requeue_at(gang, until)
            return None
        nodes_seen = 0
        for members in choices:
            search = self._search(transaction, gang, SEARCH, marked_only=True)
            if (places := search.run(members, limits)) is not None:
                return members, places
            nodes_seen += search.nodes_seen
        if nodes_seen > _LONG_SEARCH:
            self._paused_until[gang] = cluster.now + _PAUSE_SECONDS
        return None

    def _why_a_mark_is_in_vain(self, gang: Gang) -> str:
        why = never_movable(gang) if gang in self._cluster.gangs.movable else ""
        return why and f"Although it is marked as movable, {_jobs([gang])} stays: {why}."

    def _what_would_help(self, gang: Gang, looked_at: list[Gang]) -> NewPlaces | None:
        handle, marked = self._handle, self._cluster.gangs.movable
        if gang.ready or not gang.queue or gang.queue.waiting.ahead_of(gang.waiting_rank) >= _ADVISED:
            return None
        if gang.lifecycle.left_out_of_shares or any(each.count > 1 for each in gang.members.pending):
            return None
        choices = self._may_ask_for(gang, minimums(gang, in_order(handle, gang, gang.members.pending)))
        for marked_only, members in product((True, False) if marked else (False,), choices):
            transaction = Transaction(self._cluster)
            search = self._search(transaction, gang, _ADVICE, marked_only=marked_only)
            places = search.run(members, handle.limits_of(gang))
            transaction.undo()
            looked_at += search.looked_at
            if places:
                return places
        return None

    def _may_ask_for(self, gang: Gang, choices: list[list[Member]]) -> list[list[Member]]:
        """A gang that is being moved moves no others, so one move never leads to the next."""
        return [each for each in choices if gang.key not in self.places.held and may_evict(self._cluster, gang, each)]

    def _search(self, transaction: Transaction, gang: Gang, bound: Bound, *, marked_only: bool) -> Search:
        may_move = partial(self._may_move, unmarked_too=not marked_only)
        return Search(self._handle, transaction, gang, may_move, bound, marked_only=marked_only)

    def _may_move(self, gang: Gang, *, unmarked_too: bool) -> bool:
        if not (gang in self._cluster.gangs.movable or (unmarked_too and mark_of(gang) is None)):
            return False
        if (until := self.places.cooldown_ends(gang)) > self._cluster.now:
            self._cluster.changes.requeue_all_at(until)
        return until <= self._cluster.now


def _jobs(gangs: Iterable[Gang]) -> str:
    return some_of(sorted(f"job {gang.job.key}" if gang.job else f"PodGroup {gang.key}" for gang in gangs))


def _nodes(names: Iterable[str]) -> str:
    names = sorted(names)
    return f"node{'s' * (len(names) > 1)} {some_of(names)}"
