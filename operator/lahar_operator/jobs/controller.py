"""Which changes to jobs, pods and other objects enqueue a job for its reconciler, and how soon."""

from lahar_api import keys
from lahar_api.cluster import ResourceQuota
from lahar_api.command import Command
from lahar_api.job import Job
from lahar_api.job_defaults import default_scheduler, defaulted
from lahar_api.kinds import CLAIM, COMMAND, JOB, NODE, POD, POD_GROUP, PRIORITY_CLASS, QUEUE, RESOURCE_QUOTA
from lahar_api.meta import key_of
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.run_times import DEFAULT_MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_api.storage import PersistentVolumeClaim
from lahar_kube.store import Index
from lahar_operator.jobs.attempt import unrecorded
from lahar_operator.jobs.commands import target_keys
from lahar_operator.jobs.documents import claim_name
from lahar_operator.jobs.quotas import OVER_QUOTA
from lahar_operator.jobs.reconciler import reconcile
from lahar_operator.jobs.spare_pods import may_be_limited
from lahar_operator.jobs.unreachable import affected_by
from lahar_operator.reconciling import Context, Host, Outcome
from lahar_operator.status_delay import Lag, status_delay

JOBS = "jobs"

_BY_CLAIM = Index(
    JOB, lambda job: (key_of(job.metadata.namespace, claim_name(job, at)) for at in range(len(job.spec.volumes)))
)


class JobController:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._store = host.store
        self._scheduler_name = default_scheduler(host.scheduler_names)
        # By job: deleted pods as they were last seen, until the job's record is known to show their end.
        self._departed: dict[str, list[Pod]] = {}
        self._lost_dependent: set[str] = set()
        self._jobs = host.control(JOBS, JOB, self._reconcile, follow=False)
        host.watch(PRIORITY_CLASS)
        host.listen(QUEUE, self._on_queue)
        host.listen(JOB, self._on_job)
        host.listen(POD, self._on_pod)
        host.listen(NODE, self._on_node)
        host.listen(POD_GROUP, self._on_group)
        host.listen(COMMAND, self._on_command)
        host.listen(CLAIM, self._on_claim)
        host.listen(RESOURCE_QUOTA, self._on_quota)

    def _reconcile(self, key: str, context: Context) -> Outcome:
        departed, job = self._departed.pop(key, []), self._store.get(JOB, key)
        if departed and job and (departed := unrecorded(defaulted(job, self._scheduler_name), departed)):
            self._departed[key] = departed  # The write may fail.
        if not self._is_new(key):
            self._lost_dependent.discard(key)
        return reconcile(
            key,
            context,
            departed if job else (),
            self._scheduler_name,
            lost_dependent=key in self._lost_dependent,
            start_directly=self._host.start_directly,
        )

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if old and new and _course(old) == _course(new):
            self._enqueue_soon(new.key, Lag.JOB_COUNTERS)  # At once would turn each write into the next.
        elif job := new or old:
            self._jobs.enqueue(job.key)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        key = JOB.controller_key(new or old)
        if old and (former := JOB.controller_key(old)) and former != key:
            self._jobs.enqueue(former)
        if key is None or (old and new and _progress(old) == _progress(new) and not self._makes_way(key, old, new)):
            return
        if old is None and new and new.status.phase == "Pending" and self._is_new(key):
            return  # It runs again anyway, to write its first status.
        is_leaving = new is None or new.metadata.deleting
        if is_leaving:
            self._lost_dependent.add(key)
        if old and (new is None or (is_leaving and old.finished and not old.metadata.deleting)):
            self._departed.setdefault(key, []).append(old)
        self._enqueue_soon(key, Lag.POD_ENDED if is_leaving or (new and new.finished) else Lag.JOB_COUNTERS)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        for key in filter(None, map(JOB.controller_key, affected_by(old, new, self._store))):
            self._enqueue_soon(key, Lag.JOB_COUNTERS)

    def _on_group(self, old: PodGroup | None, new: PodGroup | None) -> None:
        if (key := JOB.controller_key(new or old)) is None:
            return
        if new is None:
            self._lost_dependent.add(key)
        if new is None or new.admitted != (old is not None and old.admitted):
            self._jobs.enqueue(key)
        elif _verdict(old) != _verdict(new) if old else new.status.waiting:
            self._enqueue_soon(key, Lag.JOB_COUNTERS)

    def _on_command(self, old: Command | None, new: Command | None) -> None:
        for command in filter(None, (old, new)):
            for key in target_keys(command):
                self._jobs.enqueue(key)

    def _on_queue(self, old: Queue | None, new: Queue | None) -> None:
        if old and new and _run_time_rules(old) != _run_time_rules(new):
            for job in self._store.all(JOB):
                if job.status.state.phase == "Running" or job.status.below_minimum_since:
                    self._enqueue_soon(job.key, Lag.JOB_COUNTERS)

    def _on_claim(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
        if claim := new or old:
            for job in self._store.find(_BY_CLAIM, claim.key):
                if new is None:
                    self._lost_dependent.add(job.key)
                self._jobs.enqueue(job.key)

    def _on_quota(self, old: ResourceQuota | None, new: ResourceQuota | None) -> None:
        """A change in use is left to the back-off: enqueuing every refused job for each pod would be a storm."""
        if old and (new is None or new.status.hard != old.status.hard):
            for job in self._store.find(OVER_QUOTA, old.metadata.namespace):
                self._jobs.enqueue(job.key)

    def _makes_way(self, key: str, old: Pod, new: Pod) -> bool:
        """Whether the pod has got a node, so that another spare replica may get a pod."""
        job = self._store.get(JOB, key) if old.spec.node_name != new.spec.node_name else None
        return job is not None and may_be_limited(job.spec)

    def _is_new(self, key: str) -> bool:
        job = self._store.get(JOB, key)
        return job is not None and not job.status.state.phase

    def _enqueue_soon(self, key: str, lag: Lag) -> None:
        job = self._store.get(JOB, key)
        self._jobs.enqueue(key, status_delay(lag, job.spec.replicas if job else 0))


def _run_time_rules(queue: Queue) -> object:
    return queue.parent, *map(queue.metadata.annotations.get, (DEFAULT_MAX_RUN_TIME, MAX_RUN_TIME_CEILING))


def _course(job: Job) -> object:
    status = job.status
    return job.metadata.generation, status.state.phase, status.last_command, status.plugin_revision


def _progress(pod: Pod) -> object:
    """What the reconciler reads of a pod. Its binding and its conditions are read only once it has ended."""
    containers = [(status.ready, status.restart_count) for status in pod.status.all_containers]
    return pod.status.phase, pod.metadata.deletion_timestamp, containers, pod.metadata.controller


def _verdict(group: PodGroup) -> object:
    released = group.metadata.annotations.get(keys.RELEASED_PODS)
    return group.status.phase == "Unknown", group.status.waiting, released, group.spec
