"""One attempt to schedule a gang: bind what is clear, be admitted, find nodes, or learn why not."""

from dataclasses import dataclass, field
from functools import partial

from lahar_api.podgroup import Wait
from lahar_scheduler import placeholders
from lahar_scheduler.allocation import Allocation, Choice, allocate_by_evicting
from lahar_scheduler.around import KeptOut, allocate_around, narrowed
from lahar_scheduler.binding import bind_assumed, move_to_free_nodes
from lahar_scheduler.causes import Failure, waiting_for
from lahar_scheduler.consolidation.action import Consolidation
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.obstacles import obstacle, too_few_pods
from lahar_scheduler.placement.choosing import choose_elastic, choose_minimum, minimums
from lahar_scheduler.placement.diagnosis import never_fits
from lahar_scheduler.placement.feasible_nodes import allowed_rows
from lahar_scheduler.placement.fit import View, passing_pod_checks, slots
from lahar_scheduler.placement.pod_order import in_order
from lahar_scheduler.plan import Decision, Nominate
from lahar_scheduler.planning.over_share import needs_protection, stretched
from lahar_scheduler.preemption.evictions import evict
from lahar_scheduler.release import release_if_stuck
from lahar_scheduler.shares.enqueue import Ruling, vote, vote_on_infeasible, vote_on_start
from lahar_scheduler.shares.gates import lift_gates
from lahar_scheduler.shares.idle import idle_limits, is_contended
from lahar_scheduler.shares.limits import Limit, exceeded
from lahar_scheduler.shares.promises import make_promise, promised_limits, review_promise
from lahar_scheduler.state.effort import PENDING_PODS_PER_STEP, STEPS_PER_SIGNATURE
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.lifecycle import Event, Fit
from lahar_scheduler.state.pod_states import GATED
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.transaction import Transaction

_ELASTIC_ATTEMPTS = 32  # A gang with very many elastic pods takes them in about this many attempts.


@dataclass
class Attempt:
    handle: Handle
    consolidation: Consolidation
    gang: Gang
    alone: bool  # No other gang is active, so there is nobody to alternate with.
    may_borrow: bool  # It may pass soft limits, because nobody else could use the capacity.
    queue_gates: bool
    in_line: bool  # Its minimum may pass a fair share that it could never fit in.

    decisions: list[Decision] = field(default_factory=list)
    failure: Failure | None = None
    placed: bool = False
    _fit: Fit = Fit.POSSIBLE
    _fits_by_moves: bool = False  # It is not admitted yet, and will have jobs moved for it once it has its pods.

    def run(self) -> None:
        handle, gang = self.handle, self.gang
        handle.cluster.gangs.review_admission(gang)
        placeholders.watch_arrivals(handle, gang)
        review_promise(handle.cluster, gang)
        move_to_free_nodes(handle, gang)
        wait = self._bind()
        gang.waiting.end_precedence()
        if not (gang.starting or gang.lifecycle.completed):
            self.failure = obstacle(handle, gang) or self._deferred() or self._advance_and_charge()
        if self.placed:
            wait = self._bind()
        self._follow_with_nominations()
        if wait and not self.failure:
            self.failure = waiting_for(wait)
        self._conclude()
        placeholders.watch_arrivals(handle, gang)
        self.decisions += release_if_stuck(handle, gang)
        handle.cluster.queues.account(gang)

    def fail(self, failure: Failure) -> None:
        """End the attempt without running it."""
        self.failure = failure
        self._conclude()
        self.handle.cluster.queues.account(self.gang)

    def _bind(self) -> Wait | None:
        decisions, wait = bind_assumed(self.handle, self.gang)
        self.decisions += decisions
        return wait

    def _follow_with_nominations(self) -> None:
        """A nominated pod may have moved to a free node, or have lost its node, and not be bound yet."""
        names = self.handle.nodes.names
        for member in self.gang.unbound_members():
            if member.nominated:
                self._nominate(member, names[member.row] if member.assumed else "")

    def _conclude(self) -> None:
        lifecycle, inadmissible = self.gang.lifecycle, bool(self.failure and self.failure.inadmissible)
        if self.failure and self.gang.waiting.backoff.is_distrusted(self.handle.cluster.now):
            inadmissible = True
            self.handle.cluster.changes.requeue_at(self.gang, self.gang.waiting.backoff.distrusted_until)
        if lifecycle.left_out_of_shares and self.failure and not inadmissible:
            self.handle.cluster.changes.requeue(self.gang)  # It was judged by a share that left out what it asks for.
        lifecycle.note_fit(Fit.INADMISSIBLE if inadmissible and self._fit is not Fit.INFEASIBLE else self._fit)

    def _deferred(self) -> Failure | None:
        """The last verdict stands until the gang's next attempt is due."""
        cluster, waiting, lifecycle = self.handle.cluster, self.gang.waiting, self.gang.lifecycle
        if waiting.next_attempt_at <= cluster.now or (reason := waiting.reason) is None:
            return None
        cluster.changes.requeue_at(self.gang, waiting.next_attempt_at)
        self._fit = lifecycle.fit
        return Failure(lambda: reason, inadmissible=lifecycle.left_out_of_shares, deferred=True)

    def _advance_and_charge(self) -> Failure | None:
        cluster, gang = self.handle.cluster, self.gang
        before, failure = cluster.pods.steps, self._advance()
        if failure:
            signatures = len({member.signature for member in gang.members.pending})
            steps = cluster.pods.steps - before + STEPS_PER_SIGNATURE * signatures + len(gang.members.subgroups)
            steps += len(gang.members.pending) // PENDING_PODS_PER_STEP
            gang.waiting.defer_attempt(cluster.effort.charge(gang.namespace, steps, cluster.now))
        return failure

    def _advance(self) -> Failure | None:
        handle, gang = self.handle, self.gang
        assert gang.queue
        candidates = self._candidates()
        if not gang.lifecycle.admitted and (refusal := self._seek_admission(gang.queue, candidates)):
            return refusal
        gated = gang.members.states[GATED]
        if self.queue_gates and gated:
            self.decisions += lift_gates(handle, gang, self._limits())
        if self.placed or (gang.ready and not (gang.members.pending or gated)):
            return None
        return self._find_elastic(candidates) if gang.ready else self._find_minimum(candidates)

    def _limits(self) -> list[Limit]:
        limits = self.handle.limits_of(self.gang, with_soft=not self.may_borrow)
        if self.gang.ready and self.handle.policy.enqueues:
            limits += promised_limits(self.gang)
        return [*limits, *idle_limits(self.handle, self.gang)] if self.may_borrow else limits

    def _candidates(self) -> list[Member]:
        """BestEffort pods that share a gang with others need no backfill: without them it could not start."""
        policy, gang = self.handle.policy, self.gang
        mixed = not all(each.signature.best_effort for each in gang.members)
        backfills = policy.backfills or (policy.allocates and mixed)
        pending = gang.members.pending
        served = (each for each in pending if (backfills if each.signature.best_effort else policy.allocates))
        return in_order(self.handle, gang, served)

    def _seek_admission(self, queue: QueueNode, candidates: list[Member]) -> Failure | None:
        handle, gang = self.handle, self.gang
        if why := self._never_fits(candidates):
            self._fit = Fit.INFEASIBLE
            refusal = vote_on_infeasible(handle, gang, queue, why)
            granted = refusal is None
        else:
            verdict, refusal = vote(handle, gang, queue)
            if verdict is Ruling.IF_IT_FITS and not gang.ready:
                refusal = self._place_minimum(candidates) or refusal
            elif verdict is Ruling.IF_IT_FITS and self._any_pod_fits(candidates):
                verdict = Ruling.GRANTED
            granted = verdict is Ruling.GRANTED or self.placed or self._fits_by_moves
        if not granted:
            return refusal
        gang.lifecycle.advance(Event.ADMITTED)
        make_promise(handle.cluster, gang)
        review_promise(handle.cluster, gang)
        return None

    def _any_pod_fits(self, candidates: list[Member]) -> bool:
        """That is all that a gang needs if it has no minimum, as without the gang plugin."""
        handle, limits = self.handle, self._limits()
        for signature, member in {each.signature: each for each in candidates if not each.held_back}.items():
            if exceeded(limits, signature.requests):
                continue
            rows = allowed_rows(handle, member, handle.nodes.rows)
            has_capacity = slots(handle, signature, rows, View.FUTURE) > 0
            if passing_pod_checks(handle, member, rows, View.FUTURE, has_capacity).any():
                return True
        return False

    def _never_fits(self, candidates: list[Member]) -> Wait | None:
        """Pods that fit nowhere are left out first: others may make up the minimum."""
        handle, gang = self.handle, self.gang
        whys = [never_fits(handle, each) for each in minimums(gang, candidates)]
        if not (whys and all(whys)):
            return None
        samples = {member.signature: member for member in candidates}
        possible = {key for key, one in samples.items() if len(samples) > 1 and not never_fits(handle, [one])}
        others = minimums(gang, [member for member in candidates if member.signature in possible])
        return whys[0] if all(never_fits(handle, each) for each in others) else None

    def _find_minimum(self, candidates: list[Member]) -> Failure | None:
        gang = self.gang
        refusal = self._place_minimum(candidates)
        if self.placed:
            return None
        if refusal is None:
            missing = too_few_pods(self.handle, gang)
            return Failure(missing.explain) if gang.lifecycle.promised_until else missing
        gang.lifecycle.interrupt()
        for assumed in list(gang.assumed):
            if all(member.held_back for member in assumed.members):  # Of no use without the earlier tasks.
                self.handle.cluster.assumed.drop(gang, assumed)
        if why := self._never_fits(candidates):
            self._fit = Fit.INFEASIBLE
            return Failure(lambda: why, inadmissible=True)
        self._fit = Fit.UNSCHEDULABLE
        return refusal

    def _place_minimum(self, candidates: list[Member]) -> Failure | None:
        assert self.gang.queue
        if candidates and (refusal := vote_on_start(self.handle, self.gang, self.gang.queue)):
            return refusal
        if placeholders.expand(self.handle.cluster, self.gang):
            candidates[:] = self._candidates()
        return self._place(candidates, partial(choose_minimum, self.gang), elastic=False)

    def _find_elastic(self, candidates: list[Member]) -> Failure | None:
        pods = [member for member in candidates if member.real]
        count = len(pods) if self.alone else max(1, len(pods) // _ELASTIC_ATTEMPTS)
        outcome = self._place(pods, partial(choose_elastic, count=count), elastic=True, evicts=count == 1)
        if outcome and count > 1:
            # Those that failed together may have kept a smaller one out, and the reason should be the next pod's.
            outcome = self._place(pods, partial(choose_elastic, count=1), elastic=True)
        if outcome and not self.gang.members.counted:  # It has no minimum, and cannot start even one pod.
            self._fit = Fit.UNSCHEDULABLE
        return None if self.placed else outcome or too_few_pods(self.handle, self.gang)

    def _place(self, candidates: list[Member], choose: Choice, *, elastic: bool, evicts: bool = True) -> Failure | None:
        handle, gang = self.handle, self.gang
        transaction, limits = Transaction(handle.cluster), self._limits()
        over_share = False
        if self.in_line and not elastic:
            shares, needed = limits, requests_of(choose(candidates) or ())
            limits = stretched(shares, gang, needed)
            over_share = limits != shares or needs_protection(handle, gang, needed)
        withholdings = handle.cluster.withheld.restraining(gang)
        outcome = allocate_around(handle, transaction, withholdings, gang, candidates, choose, limits)
        may_move = isinstance(outcome, Failure) and not (elastic or self.may_borrow)
        if may_move and not gang.lifecycle.admitted:
            self._fits_by_moves = self.consolidation.fits_by_moving(gang, candidates, limits)
        elif may_move and (by_moves := self.consolidation.allocate_by_moving(transaction, gang, candidates, limits)):
            outcome, records = by_moves
            self.decisions += records
        evicts = evicts and bool(handle.policy.evictions) and gang.lifecycle.admitted and not self.may_borrow
        if isinstance(outcome, KeptOut):
            evicts = evicts and all(each.allows_eviction_by(gang) for each in withholdings)
        if isinstance(outcome, Failure) and evicts:
            firm = [each for each in withholdings if each.firm]
            with transaction.hiding(firm):
                left = narrowed(limits, firm)
                found = allocate_by_evicting(handle, transaction, gang, candidates, choose, left, elastic=elastic)
            outcome = found or outcome
        if isinstance(outcome, Allocation):
            if over_share:
                gang.lifecycle.note_over_share()
            self._keep(transaction, outcome, for_minimum=not elastic)
            return None
        for member in gang.members.pending:
            self._nominate(member, "")
        return outcome

    def _keep(self, transaction: Transaction, allocation: Allocation, *, for_minimum: bool) -> None:
        handle, cluster, gang = self.handle, self.handle.cluster, self.gang
        assert gang.group
        self.placed = True
        gang.waiting.note_placed()
        cluster.assumed.keep(gang, allocation.members, for_minimum=for_minimum)
        for hook in handle.hooks.ignored_annotations if not gang.members.placed else ():
            for problem in hook(gang, allocation.members):
                cluster.changes.notify(gang.job or gang.group, "InvalidAnnotation", problem)
        for member in allocation.members if allocation.victims else ():
            self._nominate(member, cluster.nodes.names[member.row])
        transaction.commit()
        self.decisions += evict(handle, gang, allocation.victims)
        if handle.policy.evicts_across_queues or is_contended(handle, gang):
            # Its queue may now hold more than it deserves, or be left with a rest of its share that it cannot use.
            cluster.changes.requeue_all()

    def _nominate(self, member: Member, node: str) -> None:
        if member.real and member.nominated != node:
            member.nominated = node
            self.decisions.append(Nominate(member.pod, node))
