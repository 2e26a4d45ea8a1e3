"""When a pod held its requests, in whole seconds, and to whose account. No I/O.

The times come from the pod wherever it has them, so that they are the same however late it is seen, and by whom.
"""

from lahar_api import keys
from lahar_api.accounts import Account
from lahar_api.kinds import JOB
from lahar_api.meta import key_of
from lahar_api.people import person_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_kube.store import Store

_LONGEST_NAME = 253  # Only a user's name has no limit of its own.


def is_placed(pod: Pod, scheduler_names: frozenset[str]) -> bool:
    return bool(pod.spec.node_name and pod.group_name) and pod.spec.scheduler_name in scheduler_names


def group_key(pod: Pod) -> str:
    return key_of(pod.metadata.namespace, pod.group_name)


def account_of_group(group: PodGroup) -> Account:
    return Account(group.spec.queue, group.metadata.namespace, person_of(group)[:_LONGEST_NAME])


def account_of(pod: Pod, group: PodGroup | None, store: Store) -> Account:
    """A job that has finished has given up its PodGroup. A pod could name anyone as its person, so it is not asked."""
    if group:
        return account_of_group(group)
    notes, job = pod.metadata.annotations, store.get(JOB, JOB.controller_key(pod) or "")
    queue = notes.get(keys.QUEUE_NAME) or notes.get(keys.QUEUE_OF_POD) or keys.DEFAULT_QUEUE
    namespace = pod.metadata.namespace
    person = person_of(job) if job and job.metadata.uid == pod.metadata.controller_uid else namespace
    return Account(queue[:_LONGEST_NAME], namespace, person[:_LONGEST_NAME])


def start_of(pod: Pod) -> int:
    """The API server sets this condition as it binds the pod. After a direct start the kubelet does, by its clock."""
    bound = None if keys.DIRECT_START in pod.metadata.annotations else pod.condition("PodScheduled")
    when = bound.last_transition_time if bound and bound.status == "True" else None
    return int(when.timestamp() if when else pod.metadata.created)


def end_of(pod: Pod, otherwise: float) -> int:
    """For a pod that has finished or is gone. `otherwise` holds if it does not say when it ended."""
    start, status, meta = start_of(pod), pod.status, pod.metadata
    all_stopped = pod.finished and all(each.state.terminated for each in status.container_statuses)
    if all_stopped and (stopped := pod.finish_time):
        # A kubelet that claims to have started the pod before it was bound has a slow clock.
        slow_by = max(0, start - status.start_time.timestamp()) if status.start_time else 0
        return max(start, int(stopped + slow_by))
    if meta.deletion_timestamp and not meta.deletion_grace_period_seconds and not pod.finished:
        return max(start, int(meta.deletion_timestamp.timestamp()))  # It was deleted by force.
    return max(start, int(otherwise))


def last_sign_of(pod: Pod) -> float:
    """For a pod whose end nobody saw. The present would count it again after every restart."""
    times = (each.last_transition_time for each in pod.status.conditions)
    return max((each.timestamp() for each in times if each), default=0)
