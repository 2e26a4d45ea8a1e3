"""One gang's turn: bind what is clear, be admitted, find room, or learn why not."""

from dataclasses import dataclass, field
from functools import partial

from lahar_api.podgroup import Wait
from lahar_scheduler import holds, stand_ins
from lahar_scheduler.allocation import Allocation, Choice, allocate, allocate_by_evicting
from lahar_scheduler.causes import Failure
from lahar_scheduler.eviction.ousting import oust
from lahar_scheduler.placement.annotations import ignored_annotations
from lahar_scheduler.placement.choosing import choose_minimum, choose_spares, in_order
from lahar_scheduler.placement.diagnosis import never_fits
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.placement.room import View
from lahar_scheduler.plan import Decision, Nominate
from lahar_scheduler.planning.backfill import KeptOut, allocate_around
from lahar_scheduler.planning.earliest import RoomByRow, with_room
from lahar_scheduler.planning.reservation import Reservation
from lahar_scheduler.shares.admission import Ruling, is_overdue, vote, vote_on_hopeless
from lahar_scheduler.shares.gates import lift_gates
from lahar_scheduler.shares.limits import Limit, limits_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import GATED, NOMINATED, PENDING, Member
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.waiting.obstacles import obstacle, too_few_pods
from lahar_scheduler.waiting.release import release_if_stuck

_SPARE_TURNS = 32  # A gang with very many spare pods takes them in about this many turns.


@dataclass
class Turn:
    cluster: Cluster
    gang: Gang
    alone: bool  # No other gang is due, so there is nobody to take turns with.
    may_borrow: bool  # Past its queue's fair share, because nobody else could use the room.
    queue_gates: bool
    reservation: Reservation | None

    decisions: list[Decision] = field(default_factory=list)
    failure: Failure | None = None
    placed: bool = False

    def take(self) -> None:
        cluster, gang = self.cluster, self.gang
        self._review_admission()
        stand_ins.watch_arrivals(cluster, gang)
        self._move_to_free_room()
        wait = self._settle()
        gang.blocked = gang.hopeless = gang.goes_first = False
        if not (gang.starting or gang.completed):
            self.failure = obstacle(cluster, gang) or self._advance()
        if self.placed:
            wait = self._settle()
        if wait and not self.failure:
            self.failure = Failure(lambda: wait)
        was_sidelined, gang.sidelined = gang.sidelined, bool(self.failure and self.failure.sidelines)
        if was_sidelined and self.failure and not gang.sidelined:
            cluster.touch(gang)  # It was judged by a share that left out what it asks for.
        stand_ins.watch_arrivals(cluster, gang)
        self.decisions += release_if_stuck(cluster, gang)
        cluster.account(gang)

    def _settle(self) -> Wait | None:
        decisions, wait = holds.settle(self.cluster, self.gang)
        self.decisions += decisions
        return wait

    def _review_admission(self) -> None:
        """A gang with pods on nodes is admitted. One that has lost them all must be admitted again."""
        gang = self.gang
        gang.completed = gang.completed and len(gang.members) == gang.finished
        if gang.group and gang.placed:
            gang.admitted = True
        elif gang.reached_minimum and not (gang.finished or gang.terminating or gang.completed or gang.holds):
            gang.reached_minimum, gang.started = False, None
            gang.admitted = bool(gang.members and gang.queue and gang.queue.state != "Open")  # It may still drain.
            self.cluster.account(gang)

    def _advance(self) -> Failure | None:
        cluster, gang = self.cluster, self.gang
        assert gang.queue
        candidates = self._candidates()
        if not gang.admitted and (refusal := self._seek_admission(gang.queue, candidates)):
            return refusal
        limits = limits_of(cluster, gang.queue, with_share=not self.may_borrow)
        if self.queue_gates and gang.states[GATED]:
            self.decisions += lift_gates(cluster, gang, limits)
        if self.placed or (gang.ready and not (gang.pending or gang.states[GATED])):
            return None
        if not gang.ready:
            return self._find_minimum(candidates, limits)
        spares = [member for member in candidates if member.real]
        count = len(spares) if self.alone else max(1, len(spares) // _SPARE_TURNS)
        outcome = self._find_room(spares, partial(choose_spares, count=count), limits, spares=True, evicts=count == 1)
        if outcome and count > 1:
            # Those that failed together may have kept a smaller one out, and the reason should be the next pod's.
            outcome = self._find_room(spares, partial(choose_spares, count=1), limits, spares=True)
        return None if self.placed else outcome or too_few_pods(cluster, gang)

    def _candidates(self) -> list[Member]:
        """BestEffort pods that share a gang with others need no backfill: without them it could not start."""
        policy, gang = self.cluster.policy, self.gang
        backfills = policy.backfills or (policy.allocates and not all(each.shape.best_effort for each in gang.members))
        served = (each for each in gang.pending if (backfills if each.shape.best_effort else policy.allocates))
        return in_order(gang, served, policy)

    def _seek_admission(self, queue: QueueNode, candidates: list[Member]) -> Failure | None:
        cluster, gang = self.cluster, self.gang
        if gang.sla_deadline is not None and not is_overdue(cluster, gang):
            cluster.alarms.set(("turn", gang.key), gang.sla_deadline)
        if why := self._never_fits(candidates):
            gang.hopeless = True
            refusal = vote_on_hopeless(cluster, gang, queue, why)
            gang.admitted = refusal is None
            return refusal
        verdict, refusal = vote(cluster, gang, queue)
        if verdict is Ruling.IF_IT_FITS and not gang.ready:
            limits = limits_of(cluster, queue, with_share=not self.may_borrow)
            refusal = self._find_room(candidates, partial(choose_minimum, gang), limits, spares=False) or refusal
        gang.admitted = verdict is Ruling.GRANTED or self.placed
        return None if gang.admitted else refusal

    def _never_fits(self, candidates: list[Member]) -> Wait | None:
        """Pods that fit nowhere are left out first: others may make up the minimum."""
        cluster, gang = self.cluster, self.gang
        minimum = choose_minimum(gang, candidates)
        if not minimum or not (why := never_fits(cluster, minimum)):
            return None
        samples = {member.shape: member for member in candidates}
        possible = {
            shape for shape, member in samples.items() if len(samples) > 1 and not never_fits(cluster, [member])
        }
        other = choose_minimum(gang, [member for member in candidates if member.shape in possible])
        return None if other and not never_fits(cluster, other) else why

    def _find_minimum(self, candidates: list[Member], limits: list[Limit]) -> Failure | None:
        cluster, gang = self.cluster, self.gang
        refusal = self._find_room(candidates, partial(choose_minimum, gang), limits, spares=False)
        if self.placed:
            return None
        if refusal is None:
            return too_few_pods(cluster, gang)
        gang.blocked = True
        for hold in list(gang.holds):
            if all(member.held_back for member in hold.members):
                holds.drop(cluster, gang, hold)  # Room for its later tasks is of no use without the first.
        if why := self._never_fits(candidates):
            gang.hopeless = True
            return Failure(lambda: why, refusal.culprits, refusal.fitted, sidelines=True)
        return refusal

    def _find_room(
        self, candidates: list[Member], choose: Choice, limits: list[Limit], *, spares: bool, evicts: bool = True
    ) -> Failure | None:
        cluster, gang = self.cluster, self.gang
        transaction = Transaction(cluster)
        if self.reservation and self.reservation.restrains(gang):
            outcome = allocate_around(self.reservation, transaction, gang, candidates, choose, limits)
            evicts = evicts and (not isinstance(outcome, KeptOut) or self.reservation.yields_to_eviction_by(gang))
        else:
            outcome = allocate(transaction, gang, candidates, choose, limits)
        evicts = evicts and bool(cluster.policy.evictions) and gang.admitted and not self.may_borrow
        if isinstance(outcome, Failure) and evicts:
            outcome = allocate_by_evicting(transaction, gang, candidates, choose, limits, spares=spares) or outcome
        if isinstance(outcome, Allocation):
            self._keep(outcome, for_minimum=not spares)
            return None
        for member in gang.pending:
            self._nominate(member, "")
        return outcome

    def _keep(self, allocation: Allocation, *, for_minimum: bool) -> None:
        cluster, gang = self.cluster, self.gang
        assert gang.group
        holds.keep(cluster, gang, allocation.members, for_minimum=for_minimum)
        for problem in ignored_annotations(cluster.policy, gang, allocation.members) if not gang.placed else ():
            cluster.notify(gang.job or gang.group, "InvalidAnnotation", problem)
        self.placed = True
        cluster.changes += 1
        reclaims = cluster.policy.evicts_across_queues
        if allocation.victims or reclaims or any(member.selections for member in allocation.members):
            cluster.wake()
        for member in allocation.members if allocation.victims else ():
            self._nominate(member, cluster.nodes.names[member.row])
        self.decisions += oust(cluster, gang, allocation.victims)

    def _nominate(self, member: Member, node: str) -> None:
        if member.real and member.nominated != node:
            member.nominated = node
            self.decisions.append(Nominate(member.pod, node))

    def _move_to_free_room(self) -> None:
        """Room that is free now beats room that is on its way, which a slow pod could hold up for long."""
        cluster, gang = self.cluster, self.gang
        failed = set()  # Each spare pod that evicts has a hold of its own, and most are alike.
        for hold in list(gang.holds):
            members = list(hold.members)
            likeness = tuple((each.shape, each.subgroup) if each.plain else each for each in members)
            if likeness in failed:
                continue
            if all(each.state is not NOMINATED for each in members) or any(
                each.claims or each.awaited for each in members
            ):
                continue
            transaction = Transaction(cluster)
            for member in members:
                transaction.move(member, PENDING)
            with with_room(cluster, self._kept_from_it(), -1):
                no_room = Placer(transaction, gang, View.NOW).place(members)
            if no_room:
                transaction.undo()
                failed.add(likeness)
            else:
                cluster.wake()

    def _kept_from_it(self) -> RoomByRow:
        return self.reservation.kept if self.reservation and self.reservation.restrains(self.gang) else {}
