"""PodGroups and the Jobs that own them."""

from collections.abc import Mapping

from lahar_api import keys
from lahar_api.durations import parse_duration
from lahar_api.job import Job
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import parse_amounts
from lahar_api.run_times import MAX_RUN_TIME
from lahar_scheduler import holds, stand_ins
from lahar_scheduler.planning.endings import estimate_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang

_SLA_KEYS = ("volcano.sh/sla-waiting-time", "sla-waiting-time")


class Groups:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_owner: dict[str, Gang] = {}
        self.stale: dict[Gang, None] = {}  # Their stand-ins may be out of date.

    def gang(self, key: str, pod: Pod | None = None) -> Gang:
        """While there is no PodGroup, a gang's pods count in the queue that they name."""
        cluster = self._cluster
        if (gang := cluster.gangs.get(key)) is None:
            gang = cluster.gangs[key] = Gang(key)
            if pod:
                gang.queue_name = pod.metadata.labels.get(keys.QUEUE_NAME, "")
                cluster.assign_queue(gang, cluster.queues.get(gang.queue_name))
        return gang

    def put(self, group: PodGroup) -> None:
        parse_amounts(group.spec.min_resources)  # Raises before anything is changed.
        gang = self.gang(group.key)
        if gang.group and gang.group.metadata.uid != group.metadata.uid:
            self.remove(group.key)
        old, gang.group = gang.group, group
        if old is None:
            self._adopt(gang, group)
        elif _inputs(old) == _inputs(group):
            self._cluster.needing_report[gang] = None
            return
        self._unlink(gang, old)
        if owner := group.metadata.controller:
            self._by_owner[owner.uid] = gang
            gang.job = self._cluster.jobs.get(owner.uid)
        self.reread(gang, respecified=old is None or old.spec != group.spec)

    def remove(self, key: str) -> None:
        gang = self._cluster.gangs.get(key)
        if gang and gang.group:
            self._unlink(gang, gang.group)
            gang.group = gang.reported = gang.wait = gang.partial_since = gang.started = None
            gang.admitted = gang.reached_minimum = gang.stalled = gang.completed = False
            self.reread(gang)

    def put_job(self, job: Job) -> None:
        uid = job.metadata.uid
        old, self._cluster.jobs[uid] = self._cluster.jobs.get(uid), job
        if gang := self._by_owner.get(uid):
            gang.job = job
            if old is None or _expectations(old) != _expectations(job):
                self.reconsider(gang)
            if old and old.status.failed_nodes != job.status.failed_nodes:
                self._leave_failed_nodes(gang)

    def put_admitted(self, job_uid: str, pods: Mapping[str, Pod]) -> None:
        if job_uid not in self._cluster.jobs:
            return
        specs = {task: pod.spec for task, pod in pods.items()}
        old, self._cluster.admitted[job_uid] = self._cluster.admitted.get(job_uid), specs
        if old != specs and (gang := self._by_owner.get(job_uid)) and (gang.stand_ins or gang.stalled):
            self.reconsider(gang)

    def remove_job(self, job: Job) -> None:
        self._cluster.admitted.pop(job.metadata.uid, None)
        self._cluster.jobs.pop(job.metadata.uid, None)
        if gang := self._by_owner.get(job.metadata.uid):
            gang.job = None
            self.stale[gang] = None

    def reconsider(self, gang: Gang) -> None:
        self.stale[gang] = None
        self._cluster.touch(gang)

    def reread(self, gang: Gang, *, respecified: bool = True) -> None:
        """Take in the gang's spec again, after a change to it or to what it refers to."""
        cluster = self._cluster
        if respecified:
            holds.drop_all(cluster, gang)
            gang.read_spec(cluster.policy)
        if gang.group:
            gang.queue_name = gang.spec.queue
        gang.priority = cluster.priority_of(gang.spec.priority_class_name)
        gang.sla_deadline = self._sla_deadline(gang)
        cluster.assign_queue(gang, cluster.queues.get(gang.queue_name))
        self.reconsider(gang)
        if gang.placed:
            cluster.wake()

    def finish(self) -> None:
        """Bring stand-ins and queue entries up to date, once for all the changes of a round."""
        cluster = self._cluster
        for gang in self.stale:
            stand_ins.refresh(cluster, gang)
            old, gang.estimate = gang.estimate, estimate_of(gang)
            if gang.placed and gang.estimate != old:
                cluster.wake()
        self.stale.clear()
        for gang in cluster.needing_turn:
            if gang.group is None and not gang.members:
                cluster.assign_queue(gang, None)
                cluster.gangs.pop(gang.key, None)
                cluster.alarms.cancel(("turn", gang.key))
                cluster.alarms.cancel(("report", gang.key))
            cluster.account(gang)

    def _leave_failed_nodes(self, gang: Gang) -> None:
        """The room for a replacement may have been chosen before the Job's status named the node."""
        names = self._cluster.nodes.names
        for hold in list(gang.holds):
            if any(each.awaited and names[each.row] in gang.failed_nodes for each in hold.members):
                holds.drop(self._cluster, gang, hold)

    def _adopt(self, gang: Gang, group: PodGroup) -> None:
        """What an earlier scheduler decided stands."""
        status = group.status
        self._cluster.has_newcomers = True
        gang.admitted = group.admitted
        gang.completed = status.phase == "Completed"
        scheduled = next((condition for condition in status.conditions if condition.type == "Scheduled"), None)
        gang.reached_minimum = gang.admitted and (scheduled is not None or status.phase in ("Running", "Completed"))
        if gang.reached_minimum:
            since = scheduled.last_transition_time if scheduled else None
            gang.started = since.timestamp() if since else group.metadata.created
        gang.reported = status, group.metadata.annotations.get(keys.ANCHOR, "")
        gang.wait = status.waiting

    def _unlink(self, gang: Gang, group: PodGroup | None) -> None:
        gang.job = None
        if group and (owner := group.metadata.controller) and self._by_owner.get(owner.uid) is gang:
            del self._by_owner[owner.uid]

    def _sla_deadline(self, gang: Gang) -> float | None:
        if not (gang.group and (sla := self._cluster.policy.sla)):
            return None
        notes = gang.group.metadata.annotations
        try:
            seconds = next((parse_duration(notes[key]) for key in _SLA_KEYS if key in notes), sla.waiting_seconds)
        except ValueError as error:
            self._cluster.notify(gang.group, "InvalidAnnotation", f"{_SLA_KEYS[0]}: {error}")
            seconds = sla.waiting_seconds
        return None if seconds is None else gang.created + seconds


def _inputs(group: PodGroup) -> object:
    meta = group.metadata
    notes = {key: value for key, value in meta.annotations.items() if key not in (keys.ANCHOR, keys.RELEASED_PODS)}
    return group.spec, meta.labels, meta.owner_references, notes


def _expectations(job: Job) -> object:
    finished = {
        name: (each.succeeded, each.failed)
        for name, each in job.status.task_records.items()
        if each.succeeded or each.failed
    }
    return (
        job.spec,
        job.metadata.annotations.get(MAX_RUN_TIME),
        finished,
        stand_ins.expects_pods(job),
        stand_ins.is_refused(job),
        job.is_under_way,
        bool(job.status.pending_actions),
    )
