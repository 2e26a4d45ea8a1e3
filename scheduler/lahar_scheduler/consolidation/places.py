"""The new places of moved gangs. Each is held from before the evictions until the new pods are bound."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from lahar_api.job import Job
from lahar_api.kinds import JOB
from lahar_api.meta import Object, timestamp
from lahar_api.moves import LAST_MOVE, LastMove, parse_last_move
from lahar_api.podgroup import PodGroup, Wait
from lahar_api.quantities import Amounts, add_to
from lahar_api.replicas import group_key
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause
from lahar_scheduler.placeholders import expects_pods
from lahar_scheduler.plan import RecordMove
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import CapacityByRow
from lahar_scheduler.state.pod_states import BOUND, RUNNING
from lahar_scheduler.state.queues import Pool
from lahar_scheduler.state.withheld import Leaning, Withholding

WITHHOLD_SECONDS = 300  # How long new pods may take, once the grace period of the old ones is over.
COOLDOWN_SECONDS = 3600  # Between two moves of one job.
_CLOCK_SKEW_SECONDS = 60  # No scheduler wrote a record that is dated further ahead.


@dataclass(eq=False)
class Place(Withholding):
    """It knows its gang by key, because a Job that restarts deletes its PodGroup and makes another."""

    cluster: Cluster = field(repr=False)
    key: str
    job_uid: str  # Empty if the gang has no Job.
    queue_name: str
    move: LastMove
    until: float

    firm = True

    @property
    def gang(self) -> Gang | None:
        return self.cluster.gangs.by_key.get(self.key)

    @property
    def rows(self) -> tuple[int, ...]:
        row_of = self.cluster.nodes.row_of
        return tuple(row_of[name] for name in self.move.place if name in row_of)

    @property
    def kept(self) -> CapacityByRow:
        """What the gang's new pods have not taken yet."""
        lacking = {row: dict(self.move.place[self.cluster.nodes.names[row]]) for row in self.rows}
        for member in self.gang.members if self.gang else ():
            if member.state.stays and member.row in lacking:
                add_to(lacking[member.row], member.signature.requests, -1)
        return {row: {name: n for name, n in amounts.items() if n > 0} for row, amounts in lacking.items()}

    def kept_in(self, pool: Pool, resource: str) -> int:
        gang, queue = self.gang, self.cluster.queues.by_name.get(self.queue_name)
        if pool not in (gang.pools if gang and gang.group else queue.path if queue else ()):
            return 0
        held = sum(amounts.get(resource, 0) for amounts in self.move.place.values())
        return max(0, held - (gang.usage.allocated.get(resource, 0) if gang else 0))

    def restrains(self, gang: Gang) -> bool:
        return gang.key != self.key

    def leaning(self, gang: Gang) -> Leaning:
        """The gang only gets back what it had, so its queue's share has no say."""
        return Leaning.NONE if self.restrains(gang) else Leaning.GRANTED

    def explain(self, gang: Gang) -> Wait:
        message = f"the room that is free on {plural(len(self.rows), 'node')} is held for a job that is being moved"
        return Wait(Cause.RESERVED, message, "Wait for other jobs to finish, or add nodes.")


class Places:
    def __init__(self, cluster: Cluster, jobs: Mapping[str, Job]) -> None:
        self._cluster = cluster
        self._jobs = jobs  # By UID.
        self._recalled = False
        self._moved_at: dict[str, float] = {}  # By the key of a gang that is in its cooldown, the oldest first.
        self.held: dict[str, Place] = {}

    def cooldown_ends(self, gang: Gang) -> float:
        return self._moved_at[gang.key] + COOLDOWN_SECONDS if gang.key in self._moved_at else 0

    def withhold(self, gang: Gang, place: dict[str, Amounts], waiter: Gang) -> RecordMove:
        """Call this when the gang's pods are leaving, and none is deleted yet."""
        subject, members = gang.job or gang.group, gang.members
        assert subject
        move = LastMove(timestamp(self._cluster.now), waiter.key, members.size, place)
        self._withhold(gang.key, subject, gang.queue_name, move)
        return RecordMove(subject, move)

    def review(self) -> None:
        """Give up the places that have been taken up, or that no pods will come for."""
        cluster = self._cluster
        if not self._recalled:
            self._recall()
        while self._moved_at and self._moved_at[oldest := next(iter(self._moved_at))] + COOLDOWN_SECONDS <= cluster.now:
            del self._moved_at[oldest]
        for key, place in list(self.held.items()):
            moved_at = place.move.time.timestamp()
            for member in place.gang.members if place.gang else ():
                meta = member.pod.metadata  # A pod that came after the move is ending for another reason.
                if member.state.bound and (end := meta.deletion_timestamp) and meta.created <= moved_at:
                    place.until = max(place.until, end.timestamp() + WITHHOLD_SECONDS)
            if cluster.now < place.until and self._is_awaited(place):
                cluster.clock.set(Timer.CYCLE, place.until, key)
            else:
                del self.held[key]
                cluster.withheld.release_place(key)
                cluster.clock.cancel(Timer.CYCLE, key)

    def _withhold(self, key: str, subject: Object, queue_name: str, move: LastMove) -> None:
        job_uid = subject.metadata.uid if isinstance(subject, Job) else ""
        self._moved_at[key] = when = move.time.timestamp()
        self.held[key] = Place(self._cluster, key, job_uid, queue_name, move, when + WITHHOLD_SECONDS)
        self._cluster.withheld.put_place(key, self.held[key])

    def _is_awaited(self, place: Place) -> bool:
        gang, job, pods = place.gang, self._jobs.get(place.job_uid), place.move.pods
        if not (expects_pods(job) if job else not place.job_uid and gang and gang.group):
            return False
        back = gang.members.states[BOUND] + gang.members.states[RUNNING] + gang.members.finished if gang else 0
        return back < (min(pods, job.spec.replicas) if job else pods)

    def _key_of(self, subject: Job | PodGroup) -> str:
        """A Job that was taken over from Volcano may have a PodGroup of its own name."""
        namesake = self._cluster.gangs.by_key.get(subject.key)
        is_namesake = namesake is not None and namesake.job is subject
        return group_key(subject) if isinstance(subject, Job) and not is_namesake else subject.key

    def _recall(self) -> None:
        """Take over an earlier scheduler's moves. Records are read only now, as a job's owner can edit them."""
        self._recalled = True
        groups = (gang.group for gang in self._cluster.gangs if gang.group)
        subjects: list[Job | PodGroup] = [*self._jobs.values()]
        subjects += (each for each in groups if not JOB.is_target_of(each.metadata.controller))
        found = []
        for obj in subjects:
            if text := obj.metadata.annotations.get(LAST_MOVE):
                with suppress(ValueError):  # Somebody has edited it. The job then looks for nodes like any other.
                    move = parse_last_move(text)
                    if (when := move.time.timestamp()) <= self._cluster.now + _CLOCK_SKEW_SECONDS:
                        found.append((min(when, self._cluster.now), obj, move))
        for when, obj, move in sorted(found, key=lambda each: each[0]):
            self._withhold(self._key_of(obj), obj, obj.spec.queue, replace(move, time=timestamp(when)))
