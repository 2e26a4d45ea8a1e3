"""The scheduler: objects and the time go in, decisions come out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice

from lahar_api.keys import SCHEDULER_NAME
from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_scheduler.attempt import Attempt
from lahar_scheduler.causes import Cause, inadmissible
from lahar_scheduler.consolidation.action import Consolidation
from lahar_scheduler.direct_start import DirectStarts
from lahar_scheduler.framework.handle import Handle, Stopwatch
from lahar_scheduler.intake.objects import CORE_KINDS, Intake
from lahar_scheduler.plan import Decision
from lahar_scheduler.planning.planner import Planner
from lahar_scheduler.plugins.registry import BUILT_IN
from lahar_scheduler.policy import Policy
from lahar_scheduler.quarantine import Quarantine
from lahar_scheduler.queue.order import QueueOrder
from lahar_scheduler.queue.scheduling_queue import SchedulingQueue
from lahar_scheduler.queue.turns import Turns
from lahar_scheduler.reasons import Reasons
from lahar_scheduler.reporting import Reporter
from lahar_scheduler.shares.idle import fits_by_sums
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.windows.calendar import Calendar

OBSERVED_KINDS = (*(kind for plugin in BUILT_IN for kind in plugin.kinds), *CORE_KINDS)

# The numbers in a reason age as the cluster changes. This many are renewed each second, however many gangs wait.
REASONS_RENEWED = 10

_QUARANTINED = inadmissible(
    Cause.SCHEDULER_ERROR,
    "the scheduler failed on this job, and has set it aside for some minutes",
    "This is a fault of Lahar's. The operator's log has the error.",
)

_ByQueue = dict[QueueNode, dict[Gang, None]]


class Scheduler:
    def __init__(
        self,
        policy: Policy,
        names: frozenset[str] = frozenset({SCHEDULER_NAME}),
        queue_gates: bool = False,
        explains: bool = True,
        quarantine: Quarantine | None = None,
        stopwatch: Stopwatch | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        """Without `explains`, as in a simulation, reasons are not kept up to date and pods are not marked.

        `checkpoint` is called often during a long step. While the host pauses there, it may only observe objects.
        """
        self._explains = explains
        self._queue_gates = queue_gates
        self._quarantine = quarantine or Quarantine()
        self.cluster = Cluster(names, checkpoint)
        self.handle = Handle(self.cluster, BUILT_IN, policy, stopwatch)
        self._calendar = Calendar(self.handle)
        self._intake = Intake(self.handle, self._quarantine, self._calendar)
        self._direct = DirectStarts(self.handle, self._intake.pods)
        self._queue = SchedulingQueue(self.handle)
        self._turns = Turns()
        self._planner = Planner(self.handle)
        self._consolidation = Consolidation(self.handle, self._intake.jobs)
        self._reasons = Reasons(self.handle, self._consolidation, explains=explains)
        self._reporter = Reporter(self.handle)

    def observe(self, obj: Object) -> None:
        self._intake.inbox.note(obj, exists=True)

    def forget(self, obj: Object) -> None:
        self._intake.inbox.note(obj, exists=False)

    def observe_admitted(self, job_uid: str, pods: Mapping[str, Pod]) -> None:
        """Learn, for each task of a Job, what admission makes of its pod. This is forgotten with the Job."""
        self._intake.inbox.dry_runs[job_uid] = pods

    def refused(self, pod: Pod, message: str, of_an_eviction: bool = False) -> None:
        """Learn that a Bind, BindClaim, ReserveDevices or Evict for the pod has failed for good."""
        self._intake.inbox.refusals.append((pod, message, of_an_eviction))

    def propose(self, group_key: str, pods: Sequence[Pod]) -> None:
        """Ask for the nodes of a Job's pods before they are created. The next cycle answers with a Start."""
        self._intake.inbox.proposals[group_key] = pods

    def finish_start(self, group_key: str) -> None:
        """Learn that every create of the Start has been answered, and that its pods have been observed."""
        self._intake.inbox.finished_starts.append(group_key)

    def set_policy(self, policy: Policy) -> None:
        self._intake.inbox.policy = policy

    def next_deadline(self) -> float | None:
        """Return when `decide` has something to do even if nothing changes."""
        cluster, changes = self.cluster, self.cluster.changes
        busy = self._intake.inbox or changes.to_attempt or changes.capacity_freed or cluster.queues.requests_changed
        return cluster.now if busy else cluster.clock.next()

    def decide(self, now: float) -> Iterator[list[Decision]]:
        """Run one cycle, and yield after each transaction. Changes that arrive meanwhile wait for the next cycle."""
        self.cluster.clock.now = now
        renewing = self._take_in_changes()
        if decisions := [*self._direct.review(), *self._calendar.advance()]:
            yield decisions
        self._intake.update_shares()
        requeued = self._activate_requeued_gangs()
        over_their_share: _ByQueue = {}
        yield from self._attempt_active_gangs(requeued, renewing, over_their_share)
        if over_their_share:
            yield from self._lend_idle_capacity(over_their_share)
        self._quarantine.working_on = None
        for gang in self._turns.end_cycle():
            self.cluster.changes.requeue(gang)
        yield from self._direct.answer()
        yield self._report()

    def _take_in_changes(self) -> set[Gang]:
        """Apply what was observed, and the timers. Return the gangs whose reasons are to be renewed."""
        cluster, changes = self.cluster, self.cluster.changes
        inbox = self._intake.take_inbox()  # First, as the host may observe more at any checkpoint.
        if inbox.policy:
            self._queue.clear()
        self._direct.take_from(inbox)
        self._intake.apply(inbox)
        renewing: set[Gang] = set()
        for timer, key in list(cluster.clock.due()):
            if timer is Timer.REQUEUE and (gang := cluster.gangs.by_key.get(key)):
                changes.requeue(gang)
            elif timer is Timer.REPORT and (gang := cluster.gangs.by_key.get(key)):
                changes.report(gang)
            elif timer is Timer.STUCK_POD:
                self._intake.pods.check_stuck(key)
            elif timer is Timer.REQUEUE_ALL:
                changes.requeue_all()
            elif timer is Timer.REASONS:
                for outdated in list(islice(self._queue.outdated(), REASONS_RENEWED)):
                    renewing.add(outdated)
                    changes.requeue(outdated)
        self._intake.finish()
        self._consolidation.places.review()
        return renewing

    def _activate_requeued_gangs(self) -> dict[Gang, None]:
        """Return the gangs that have changed themselves, or whose timer has come."""
        changes = self.cluster.changes
        requeued, changes.to_attempt = changes.to_attempt, {}
        for gang in requeued:
            self.cluster.checkpoint()
            self._queue.activate(gang)
        self._planner.begin_cycle(requeued)
        if changes.capacity_freed:
            changes.capacity_freed = False
            self._queue.activate_unschedulable()
        return requeued

    def _attempt_active_gangs(
        self, requeued: dict[Gang, None], renewing: set[Gang], over_their_share: _ByQueue
    ) -> Iterator[list[Decision]]:
        neighbours = self.cluster.pods.neighbours
        for gang in self._in_order():
            if (gang in requeued or not self._queue.is_futile(gang)) and self._turns.take(gang):
                work = neighbours.work
                attempt = self._attempt(gang, renews=gang in renewing, may_borrow=False)
                self._turns.charge(gang, neighbours.work - work)
                reason = gang.waiting.reason
                if attempt.failure and gang.queue and reason and reason.cause == Cause.FAIR_SHARE:
                    over_their_share.setdefault(gang.queue, {})[gang] = None
                yield attempt.decisions

    def _lend_idle_capacity(self, over_their_share: _ByQueue) -> Iterator[list[Decision]]:
        """Shares that are no whole numbers of gangs would leave capacity idle. The queue furthest behind goes first."""
        order = QueueOrder(self.handle, lambda queue: next(iter(over_their_share[queue])))
        for queue in over_their_share:
            order.put(queue)
        while over_their_share:
            if self.cluster.queues.requests_changed:  # The shares are out of date until the next cycle.
                for gang in chain.from_iterable(over_their_share.values()):
                    self.cluster.changes.requeue(gang)
                return
            self.cluster.checkpoint()
            gangs = over_their_share[queue := order.first()]
            del gangs[gang := next(iter(gangs))]
            order.put(queue) if gangs else order.remove(queue)
            if not gangs:
                del over_their_share[queue]
            if fits_by_sums(self.cluster, gang):
                attempt = self._attempt(gang, renews=False, may_borrow=True)
                yield attempt.decisions
                if attempt.placed:  # That has activated its other pods, or the next gang like it.
                    yield from self._attempt_active_gangs({}, set(), over_their_share)
                    for queue in over_their_share:
                        order.put(queue)

    def _report(self) -> list[Decision]:
        self.cluster.queues.end_cycle()
        decisions = [each for hook in self.handle.hooks.end_cycle for each in hook()]
        decisions += self._reporter.report_the_rest()
        for gang in list(self.cluster.changes.to_report):
            self.cluster.checkpoint()
            decisions += self._conclude(gang)
        if self._explains and next(self._queue.outdated(), None):
            self.cluster.clock.set(Timer.REASONS, self.cluster.now + 1)
        return decisions

    def _in_order(self) -> Iterator[Gang]:
        """Yield the active gangs. Those in line go before all that have no stronger claim."""
        queue, planner = self._queue, self._planner
        while True:
            gang = queue.pop()
            while first := planner.next_to_try(before=gang):
                yield first
                self._quarantine.working_on = first
                if planner.plan(first):
                    queue.activate_unschedulable()
                if gang and self.handle.hooks.person_share:  # Another person may come first now.
                    queue.activate(gang)
                    gang = queue.pop()
            if gang:
                yield gang
            elif not queue:
                return

    def _attempt(self, gang: Gang, *, renews: bool, may_borrow: bool) -> Attempt:
        cluster, queue, reasons = self.cluster, self._queue, self._reasons
        alone, in_line = not (queue or may_borrow), self._planner.is_in_line(gang)
        attempt = Attempt(self.handle, self._consolidation, gang, alone, may_borrow, self._queue_gates, in_line)
        exists = cluster.gangs.by_key.get(gang.key) is gang
        if exists and (until := self._quarantine.begin(gang, cluster.now)):
            attempt.fail(_QUARANTINED)
            cluster.changes.requeue_at(gang, until)
        elif exists:
            attempt.run()

        if attempt.failure is None or (gang.group is None and not gang.members.pending):
            queue.remove(gang)
            reasons.record_success(gang)
        elif not may_borrow:
            queue.add_unschedulable(gang, explained=reasons.record_failure(gang, attempt.failure, renews=renews))
            if not attempt.failure.deferred:  # Going through all its pods may be the very cost that is put off.
                attempt.decisions += reasons.mark_pods(gang)
        if attempt.placed:
            queue.note_placement()
        self._planner.note_attempt(gang, placed=attempt.placed)
        for hook in self.handle.hooks.attempted if exists else ():
            hook(gang)
        if attempt.placed and gang.members.pending and not gang.starting:
            queue.activate(gang)
        attempt.decisions += self._conclude(gang)
        return attempt

    def _conclude(self, gang: Gang) -> list[Decision]:
        """Bring the gang's phase up to date with its pods, and report on it."""
        just_started = gang.group is not None and self.cluster.gangs.note_progress(gang)
        return self._reporter.report_gang(gang, just_started=just_started)
