"""PodGroups and the Jobs that own them."""

from collections.abc import Mapping

from lahar_api import keys
from lahar_api.cluster import PriorityClass
from lahar_api.job import Job
from lahar_api.pod import Pod, PodSpec
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import parse_amounts
from lahar_api.requests import requests_in
from lahar_scheduler import placeholders
from lahar_scheduler.consolidation.movable import note_mark
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.intake import departures, takeover
from lahar_scheduler.intake.steering import Steering
from lahar_scheduler.planning.endings import estimate_of
from lahar_scheduler.quarantine import Quarantine
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import NO_MINIMUM, Gang


class Groups:
    def __init__(self, handle: Handle, quarantine: Quarantine) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._quarantine = quarantine
        self._steering = Steering(handle.cluster)
        # All three by the UID of a Job, or of another owner of a PodGroup.
        self.jobs: dict[str, Job] = {}
        self._dry_runs: dict[str, dict[str, PodSpec]] = {}
        self._by_owner: dict[str, Gang] = {}

    def gang(self, key: str, pod: Pod | None = None) -> Gang:
        """While there is no PodGroup, a gang's pods count in the queue that they name."""
        gangs = self._cluster.gangs.by_key
        if (gang := gangs.get(key)) is None:
            gang = gangs[key] = Gang(key)
            if pod:
                gang.queue_name = pod.metadata.labels.get(keys.QUEUE_NAME, "")
                self.assign_queue(gang)
        return gang

    def put(self, group: PodGroup) -> None:
        parse_amounts(group.spec.min_resources)  # Raises before anything is changed.
        gang = self.gang(group.key)
        if gang.group and gang.group.metadata.uid != group.metadata.uid:
            self.remove(group.key)
        old, gang.group = gang.group, group
        if old is None:
            self._cluster.queues.note_newcomer()
            takeover.adopt(gang, group)
        elif _inputs(old) == _inputs(group):
            self._cluster.changes.report(gang)
            return
        elif old.spec.queue != group.spec.queue:
            self._steering.moved(gang)
        self._unlink(gang, old)
        if owner := group.metadata.controller:
            self._by_owner[owner.uid] = gang
            gang.job = self.jobs.get(owner.uid)
        self.reread(gang, respecified=old is None or old.spec != group.spec)

    def remove(self, key: str) -> None:
        gang = self._cluster.gangs.by_key.get(key)
        if gang and gang.group:
            self._unlink(gang, gang.group)
            gang.group = gang.traded_age = None
            gang.waiting.end()
            departures.forget_cleaned_up(self._cluster, gang)
            gang.begin_new_lifecycle()
            placeholders.await_again(gang)
            self.reread(gang)

    def put_job(self, job: Job) -> None:
        uid = job.metadata.uid
        old, self.jobs[uid] = self.jobs.get(uid), job
        if (gang := self._by_owner.get(uid)) is None:
            return
        gang.job = job
        if old is None or _description(old) != _description(job):
            self._let_plugins_read(gang)
        if old is None or _expectations(old) != _expectations(job):
            self._cluster.gangs.reconsider(gang)
        if old and old.status.failed_nodes != job.status.failed_nodes:
            self._leave_failed_nodes(gang)

    def remove_job(self, job: Job) -> None:
        self.jobs.pop(job.metadata.uid, None)
        self._dry_runs.pop(job.metadata.uid, None)
        if gang := self._by_owner.get(job.metadata.uid):
            gang.job = None
            self._cluster.gangs.stale[gang] = None

    def put_dry_runs(self, job_uid: str, pods: Mapping[str, Pod]) -> None:
        specs = {task: pod.spec for task, pod in pods.items()}
        if job_uid not in self.jobs or self._dry_runs.get(job_uid) == specs:
            return
        self._dry_runs[job_uid] = specs
        if (gang := self._by_owner.get(job_uid)) and (gang.placeholders.by_name or gang.placeholders.given_up):
            self._cluster.gangs.reconsider(gang)

    def put_priority_class(self, priority_class: PriorityClass, *, exists: bool) -> None:
        cluster = self._cluster
        cluster.priority_classes.pop(priority_class.key, None)
        if exists:
            cluster.priority_classes[priority_class.key] = priority_class
        for gang in cluster.gangs:
            if gang.priority != cluster.priority_of(gang.spec.priority_class_name):
                self.reread(gang, respecified=False)

    def reread(self, gang: Gang, *, respecified: bool = True) -> None:
        """Take in the gang's spec again, after a change to it or to what it refers to."""
        cluster, spec = self._cluster, gang.spec
        if respecified:
            cluster.assumed.drop_all(gang)
            gang.min_resources = requests_in(parse_amounts(spec.min_resources))
            minimum = next((hook(spec) for hook in self._handle.hooks.minimum), NO_MINIMUM)
            gang.members.regroup(minimum, spec.sub_group_policy)
        if gang.group:
            gang.queue_name = spec.queue
        gang.priority = cluster.priority_of(spec.priority_class_name)
        self._let_plugins_read(gang)
        if gang.members.placed:
            cluster.changes.requeue_all()  # It may have become a possible victim, or have left a queue.

    def assign_queue(self, gang: Gang) -> None:
        queues = self._cluster.queues
        pools = [pool for hook in self._handle.hooks.pools for pool in hook(gang)]
        queues.assign(gang, queues.by_name.get(gang.queue_name), pools)
        note_mark(self._cluster, gang)

    def finish(self) -> None:
        """Bring placeholders and the queues' accounts up to date, once for all the changes of a cycle."""
        cluster = self._cluster
        for gang in cluster.gangs.stale:
            cluster.checkpoint()
            if not self._quarantine.begin(gang, cluster.now):
                self._refresh(gang)
        self._quarantine.working_on = None
        cluster.gangs.stale.clear()
        self._steering.finish()
        for gang in cluster.changes.to_attempt:
            if gang.group is None and not gang.members:
                cluster.queues.assign(gang, None)
                cluster.gangs.by_key.pop(gang.key, None)
                cluster.clock.cancel(Timer.REQUEUE, gang.key)
                cluster.clock.cancel(Timer.REPORT, gang.key)
            cluster.queues.account(gang)

    def _refresh(self, gang: Gang) -> None:
        placeholders.use_dry_runs(gang, self._dry_runs.get(gang.job.metadata.uid, {}) if gang.job else {})
        placeholders.refresh(self._handle, gang)
        departures.recall_cleaned_up(self._cluster, gang)
        old, gang.estimate = gang.estimate, estimate_of(self._handle, gang)
        if gang.members.placed and gang.estimate != old:
            self._cluster.changes.requeue_all()

    def _let_plugins_read(self, gang: Gang) -> None:
        self._steering.read(gang)
        for hook in self._handle.hooks.read_gang:
            hook(gang)
        self.assign_queue(gang)
        self._cluster.gangs.reconsider(gang)

    def _leave_failed_nodes(self, gang: Gang) -> None:
        """The node for a replacement may have been chosen before the Job's status named it."""
        names = self._cluster.nodes.names
        for assumed in list(gang.assumed):
            if any(each.awaited and names[each.row] in gang.failed_nodes for each in assumed.members):
                self._cluster.assumed.drop(gang, assumed)

    def _unlink(self, gang: Gang, group: PodGroup | None) -> None:
        gang.job = None
        if group and (owner := group.metadata.controller) and self._by_owner.get(owner.uid) is gang:
            del self._by_owner[owner.uid]


def _inputs(group: PodGroup) -> object:
    meta = group.metadata
    notes = {key: value for key, value in meta.annotations.items() if key not in (keys.ANCHOR, keys.RELEASED_PODS)}
    return group.spec, meta.labels, meta.owner_references, notes


def _description(job: Job) -> object:
    return job.metadata.labels, job.metadata.annotations


def _expectations(job: Job) -> object:
    finished = {
        name: (each.succeeded, each.failed)
        for name, each in job.status.task_records.items()
        if each.succeeded or each.failed
    }
    return (
        job.spec,
        finished,
        placeholders.expects_pods(job),
        placeholders.is_refused(job),
        job.is_under_way,
        bool(job.status.pending_actions),
    )
