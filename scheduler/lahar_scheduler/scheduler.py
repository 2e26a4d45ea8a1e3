"""The scheduler: objects and the time go in, decisions come out."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from lahar_api.keys import SCHEDULER_NAME
from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_api.quantities import PODS
from lahar_scheduler.causes import Cause
from lahar_scheduler.intake.objects import OBSERVED_KINDS, Intake
from lahar_scheduler.placement.choosing import in_order
from lahar_scheduler.plan import Decision
from lahar_scheduler.planning.forecast import estimated_start
from lahar_scheduler.planning.planner import Planner
from lahar_scheduler.policy import Policy
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.summaries import SummaryReports
from lahar_scheduler.turns import Turn
from lahar_scheduler.waiting.line import Line
from lahar_scheduler.waiting.pod_conditions import MARK_AFTER_SECONDS, PodConditions
from lahar_scheduler.waiting.reports import report_gang

__all__ = ["OBSERVED_KINDS", "Scheduler"]

# The numbers in a reason age as the cluster changes. This many are renewed each second, however many gangs wait.
REASONS_RENEWED = 10


class Scheduler:
    def __init__(
        self,
        policy: Policy,
        names: frozenset[str] = frozenset({SCHEDULER_NAME}),
        queue_gates: bool = False,
        explains: bool = True,
    ) -> None:
        """Without `explains`, as in a simulation, reasons are not kept up to date and pods are not marked."""
        self._explains = explains
        self.cluster = Cluster(policy, names)
        self._queue_gates = queue_gates
        self._intake = Intake(self.cluster)
        self._planner = Planner(self.cluster)
        self._line = Line(self.cluster, self._planner)
        self._summaries = SummaryReports(self.cluster)
        self._conditions = PodConditions()
        self._admitted: dict[str, Mapping[str, Pod]] = {}
        self._observed: dict[tuple[type[Object], str, str], tuple[Object, bool]] = {}
        self._refusals: list[tuple[Pod, str]] = []
        self._next_policy: Policy | None = None

    def observe(self, obj: Object) -> None:
        self._note(obj, exists=True)

    def forget(self, obj: Object) -> None:
        self._note(obj, exists=False)

    def observe_admitted(self, job_uid: str, pods: Mapping[str, Pod]) -> None:
        """Learn, for each task of a Job, what admission makes of its pod. This is forgotten with the Job."""
        self._admitted[job_uid] = pods

    def refused(self, pod: Pod, message: str) -> None:
        """Learn that a Bind, BindClaim or Evict for the pod has failed for good."""
        self._refusals.append((pod, message))

    def set_policy(self, policy: Policy) -> None:
        self._next_policy = policy

    def next_deadline(self) -> float | None:
        """Return when `decide` has something to do even if nothing changes."""
        cluster = self.cluster
        busy = self._observed or self._refusals or self._next_policy or cluster.needing_turn or cluster.room_freed
        return cluster.now if busy or self._admitted or cluster.requests_changed else cluster.alarms.next()

    def decide(self, now: float) -> Iterator[list[Decision]]:
        """Run one round, a transaction for each step. Changes that arrive meanwhile wait for the next round."""
        cluster = self.cluster
        cluster.now = now
        renewing = self._take_in()
        yield from self._turns(renewing)
        cluster.has_newcomers = False
        step: list[Decision] = [*cluster.notices, *self._summaries.queues(), *self._summaries.hyper_nodes()]
        cluster.notices.clear()
        for gang in list(cluster.needing_report):
            del cluster.needing_report[gang]
            step += report_gang(cluster, gang)
        if self._explains and next(self._line.outdated(), None):
            cluster.alarms.set(("reasons", ""), now + 1)
        yield step

    def _note(self, obj: Object, *, exists: bool) -> None:
        """Only an object's last version matters, and it goes after those of the earlier objects of its name."""
        identity = type(obj), obj.key, obj.metadata.uid
        self._observed[identity] = obj, exists

    def _take_in(self) -> set[Gang]:
        """Apply the changes and the alarms. Return the gangs whose reasons are to be renewed."""
        cluster, intake = self.cluster, self._intake
        if self._next_policy:
            intake.set_policy(self._next_policy)
            self._line.clear()
        observed, refusals = self._observed, self._refusals
        self._observed, self._refusals, self._next_policy = {}, [], None
        for obj, exists in observed.values():
            intake.apply(obj, exists=exists)
        for uid, pods in self._admitted.items():
            intake.groups.put_admitted(uid, pods)
        self._admitted = {}
        for pod, message in refusals:
            intake.pods.refused(pod, message)
        renewing: set[Gang] = set()
        for kind, key in list(cluster.alarms.due(cluster.now)):
            gang = cluster.gangs.get(key)
            if kind == "turn" and gang:
                cluster.touch(gang)
            elif kind == "report" and gang:
                cluster.needing_report[gang] = None
            elif kind == "pod":
                intake.pods.check_stuck(key)
            elif kind == "wake":
                cluster.wake()
            elif kind == "reasons":
                for outdated in list(islice(self._line.outdated(), REASONS_RENEWED)):
                    renewing.add(outdated)
                    cluster.touch(outdated)
        intake.finish()
        return renewing

    def _turns(self, renewing: set[Gang]) -> Iterator[list[Decision]]:
        cluster, line = self.cluster, self._line
        touched, cluster.needing_turn = cluster.needing_turn, {}
        for each in touched:
            line.call(each)
        self._planner.begin_round()
        if cluster.room_freed:
            cluster.room_freed = False
            line.wake()
        borrowers: list[Gang] = []
        for gang in self._in_order():
            if gang in touched or not line.is_futile(gang):
                turn = self._turn(gang, renews=gang in renewing, may_borrow=False)
                if turn.failure and gang.wait and gang.wait.cause == Cause.FAIR_SHARE:
                    borrowers.append(gang)
                yield turn.decisions
        # Gangs that are each larger than their queue's share would leave the cluster idle for ever.
        for gang in borrowers:
            if gang.queue and not gang.queue.usage.allocated.get(PODS):
                yield self._turn(gang, renews=False, may_borrow=True).decisions

    def _in_order(self) -> Iterator[Gang]:
        """Yield the gangs that are due. The first in line goes before all that have no stronger claim."""
        line, planner = self._line, self._planner
        while True:
            gang = line.next()
            while first := planner.next_to_try(before=gang):
                yield first
                if planner.plan(first):
                    line.wake()
            if gang:
                yield gang
            elif not line:
                return

    def _turn(self, gang: Gang, *, renews: bool, may_borrow: bool) -> Turn:
        cluster, line = self.cluster, self._line
        turn = Turn(cluster, gang, not line, may_borrow, self._queue_gates, self._planner.reservation)
        if cluster.gangs.get(gang.key) is gang:
            turn.take()
        if turn.failure is None or (gang.group is None and not gang.pending):
            gang.wait = None
            line.unpark(gang)
            cluster.changes += self._conditions.forget(gang)
        elif not may_borrow:
            self._record(turn, renews=renews)
        if turn.placed:
            self._planner.note_placement()
        if turn.placed and gang.pending and not gang.starting:
            cluster.touch(gang) if may_borrow else line.call(gang)
        cluster.needing_report.pop(gang, None)
        turn.decisions += report_gang(cluster, gang)
        return turn

    def _record(self, turn: Turn, *, renews: bool) -> None:
        """A new cause is reported at once. New numbers wait for their renewal, or each change would be a write."""
        cluster, gang, failure = self.cluster, turn.gang, turn.failure
        assert failure
        old, wait = gang.wait, failure.explain()
        if old is None:
            gang.wait_since = cluster.now
        current = old is None or renews or old.cause != wait.cause
        if current:
            gang.wait = wait
            if self._explains and (start := estimated_start(cluster, gang, old.estimated_start if old else None)):
                gang.wait = replace(wait, estimated_start=start)
        elif old and old.message != wait.message:
            cluster.changes += 1
        self._line.park(gang, explained=current)
        if self._explains:
            turn.decisions += self._mark_pods(gang)

    def _mark_pods(self, gang: Gang) -> list[Decision]:
        cluster = self.cluster
        if cluster.now < gang.wait_since + MARK_AFTER_SECONDS:
            if any(member.real for member in gang.pending) or gang.holds:
                cluster.alarms.set(("turn", gang.key), gang.wait_since + MARK_AFTER_SECONDS)
            return []
        marks, asks_less = self._conditions.mark(gang, in_order(gang, gang.pending, cluster.policy))
        cluster.changes += asks_less
        return [*marks]
