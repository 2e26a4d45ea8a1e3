"""Gives the pods of one owner their PodGroup, and keeps it in step with the owner."""

from collections.abc import Callable
from functools import partial

from msgspec import structs

from lahar_api import keys
from lahar_api.kinds import BATCH_JOB, DAEMON_SET, POD, POD_GROUP, REPLICA_SET, STATEFUL_SET, Kind
from lahar_api.meta import Object, OwnerReference, key_of, to_json
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.workload import Workload
from lahar_kube.changes import After, Change, ConfirmAlive, ConfirmGone, Create, Delete, Event, Patch, difference
from lahar_kube.store import Index, Store
from lahar_operator.podgroups.blueprint import COPIED_LABELS, MIN_MEMBER, Blueprint, blueprint, is_copied_annotation
from lahar_operator.podgroups.rollouts import minimum_of_version, other_versions
from lahar_operator.reconciling import Context, Outcome

WORKLOADS = (REPLICA_SET, STATEFUL_SET, DAEMON_SET, BATCH_JOB)
NAME_PREFIX = keys.AUTOMATIC_GROUP_PREFIX

_PODS_PER_RUN = 500
_PODS_TOLD = 10


def group_key(namespace: str, owner_uid: str) -> str:
    return key_of(namespace, NAME_PREFIX + owner_uid)


class AutomaticGroups:
    def __init__(self, scheduler_names: frozenset[str]) -> None:
        self._scheduler_names = scheduler_names
        self._members = Index(POD, self.keys_of)

    def keys_of(self, pod: Pod) -> tuple[str, ...]:
        """Return the key of the automatic group that a live pod is in or should be in, if there is one."""
        named = pod.group_name
        if named and not named.startswith(NAME_PREFIX):
            return ()
        if pod.spec.scheduler_name not in self._scheduler_names or pod.finished or pod.metadata.deleting:
            return ()
        uid = (pod.metadata.controller or pod.metadata).uid
        return () if named and named != NAME_PREFIX + uid else (group_key(pod.metadata.namespace, uid),)

    def reconcile(self, key: str, context: Context) -> Outcome:
        store = context.store
        group, pods = store.get(POD_GROUP, key), store.find(self._members, key)
        if not pods:
            return Outcome(_removal(group, store) if group else ())
        if group and group.metadata.deleting:
            return Outcome()

        # The newest pod shows the owner's latest template.
        sample = max(pods, key=lambda pod: (pod.metadata.created, pod.metadata.name))
        newcomers = [pod for pod in pods if not pod.group_name]
        name = key.partition("/")[2]
        joins = [
            Patch(POD, pod, {"metadata": {"annotations": {keys.GROUP_NAME: name}}}) for pod in newcomers[:_PODS_PER_RUN]
        ]
        lower = partial(self._minimum, workload_of(sample, store), store)
        if group:
            writes = _update(group, sample, store, lower)
        elif newcomers or any(not pod.spec.node_name for pod in pods) or workload_of(sample, store):
            writes = _creation(name, sample, store, lower, is_first=bool(newcomers))
        else:
            writes = []
        # A pod that joined a group with an outdated minimum could start without the rest of its gang.
        changes: list[Change] = [After(writes, joins)] if writes else [*joins]
        changes += [
            Event(POD, pod, "PodGroupError", f"cannot set up PodGroup {name}: {refusal.message}", warning=True)
            for refusal in context.refusals
            if isinstance(refusal.change, Create | Patch) and refusal.change.kind is POD_GROUP and writes
            for pod in (newcomers or [sample])[:_PODS_TOLD]
        ]
        has_more = len(newcomers) > _PODS_PER_RUN and not writes  # After a write, its echo enqueues the key.
        return Outcome(changes, requeue_at=context.now if has_more else None)

    def _minimum(self, owner: Workload | None, store: Store, stated: int) -> int:
        if not (owner and (others := other_versions(owner, store))):
            return stated

        def placed(version: Workload) -> int:
            pods = store.find(self._members, group_key(version.metadata.namespace, version.metadata.uid))
            return sum(bool(pod.spec.node_name) for pod in pods)

        return minimum_of_version(stated, owner, others, placed(owner), sum(map(placed, others)))


def groups_of_rollout(replica_set: Workload | None, store: Store) -> list[str]:
    """Return the groups whose minimum depends on this version, if it is one of a gang's. Its own is among them."""
    if not (replica_set and MIN_MEMBER in replica_set.metadata.annotations):
        return []
    others = other_versions(replica_set, store)
    return [group_key(each.metadata.namespace, each.metadata.uid) for each in (replica_set, *others) if others]


def _creation(name: str, pod: Pod, store: Store, lower: Callable[[int], int], *, is_first: bool) -> list[Change]:
    owner, reference = workload_of(pod, store), pod.metadata.controller
    kind = _workload_kind(reference)
    checks: list[Change] = []
    if kind and owner:
        if owner.metadata.deleting:
            return []
        checks = [] if is_first else [ConfirmAlive(kind, owner)]
    elif kind and reference:
        if not is_first:
            return []
        # The pod may have outrun its owner, whose annotation gives the size of the gang.
        checks = [ConfirmGone(kind, key_of(pod.metadata.namespace, reference.name), reference.uid)]
    elif not is_first:
        checks = [ConfirmAlive(POD, pod)]

    wanted = blueprint(pod, owner, keys.DEFAULT_QUEUE, lower)
    owners = pod.metadata.owner_references if reference else (POD.as_controller(pod),)
    metadata = {
        "name": name,
        "namespace": pod.metadata.namespace,
        "labels": wanted.labels,
        "annotations": wanted.annotations,
        "ownerReferences": [to_json(each) for each in owners],
    }
    body = {"metadata": metadata, "spec": to_json(wanted.spec), "status": {"phase": "Pending"}}
    return [After(checks, [Create(POD_GROUP, body), *_warnings(wanted, pod)])]


def _update(group: PodGroup, pod: Pod, store: Store, lower: Callable[[int], int]) -> list[Change]:
    """Only a workload is followed: the pods of other owners need not be alike."""
    owner = workload_of(pod, store)
    if owner is None or group.metadata.controller != pod.metadata.controller:
        return []
    # Admission may have put the namespace's queue in place of the default.
    wanted = blueprint(pod, owner, group.spec.queue, lower)
    # These two are not derived, so what someone has set stays.
    present = structs.replace(group.spec, min_task_member={}, sub_group_policy=())
    labels = {key: value for key, value in group.metadata.labels.items() if key in COPIED_LABELS}
    annotations = {key: value for key, value in group.metadata.annotations.items() if is_copied_annotation(key)}
    patch = difference(
        {"metadata": {"labels": labels, "annotations": annotations}, "spec": to_json(present)},
        {"metadata": {"labels": wanted.labels, "annotations": wanted.annotations}, "spec": to_json(wanted.spec)},
    )
    return [Patch(POD_GROUP, group, patch), *_warnings(wanted, pod)] if patch else []


def _removal(group: PodGroup, store: Store) -> list[Change]:
    """Kubernetes deletes a group with its owner. An old ReplicaSet, though, is kept at no replicas."""
    owner = workload_of(group, store)
    is_idle = owner and owner.spec.replicas == 0 and group.metadata.name == NAME_PREFIX + owner.metadata.uid
    return [Delete(POD_GROUP, group)] if is_idle and not group.metadata.deleting else []


def workload_of(owned: Object, store: Store) -> Workload | None:
    reference = owned.metadata.controller
    if reference and (kind := _workload_kind(reference)):
        owner = store.get(kind, key_of(owned.metadata.namespace, reference.name))
        if owner and owner.metadata.uid == reference.uid:
            return owner
    return None


def _workload_kind(reference: OwnerReference | None) -> Kind[Workload] | None:
    return next((kind for kind in WORKLOADS if kind.is_target_of(reference)), None)


def _warnings(wanted: Blueprint, pod: Pod) -> list[Change]:
    return [Event(POD, pod, "InvalidAnnotation", warning, warning=True) for warning in wanted.warnings]
