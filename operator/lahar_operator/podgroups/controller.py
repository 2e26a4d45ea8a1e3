"""What enqueues work for the reconciler of automatic PodGroups."""

from lahar_api.kinds import POD, POD_GROUP, REPLICA_SET
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.workload import Workload
from lahar_operator.podgroups.reconciler import (
    NAME_PREFIX,
    WORKLOADS,
    AutomaticGroups,
    group_key,
    groups_of_rollout,
    workload_of,
)
from lahar_operator.reconciling import Host

LEAVING_SECONDS = 1.0


def install(host: Host) -> None:
    automatic = AutomaticGroups(host.scheduler_names)
    groups = host.control("podgroups", POD_GROUP, automatic.reconcile, follow=False)

    def on_pod(old: Pod | None, new: Pod | None) -> None:
        before, after = automatic.keys_of(old) if old else (), automatic.keys_of(new) if new else ()
        for key in after:
            if not old or before != after or (new and old.metadata.annotations != new.metadata.annotations):
                groups.enqueue(key)
        if before != after:
            for key in before:
                groups.enqueue(key, within=LEAVING_SECONDS)
        was_placed, is_placed = bool(before and old and old.spec.node_name), bool(after and new and new.spec.node_name)
        if was_placed != is_placed and (pod := new or old) and REPLICA_SET.is_target_of(pod.metadata.controller):
            for key in groups_of_rollout(workload_of(pod, host.store), host.store):
                groups.enqueue(key)

    def on_group(old: PodGroup | None, new: PodGroup | None) -> None:
        group = new or old
        is_status = old and new and (old.spec, old.metadata.annotations) == (new.spec, new.metadata.annotations)
        if group and group.metadata.name.startswith(NAME_PREFIX) and not is_status:
            groups.enqueue(group.key)

    def on_workload(old: Workload | None, new: Workload | None) -> None:
        if new and not (old and (old.spec, old.metadata.annotations) == (new.spec, new.metadata.annotations)):
            groups.enqueue(group_key(new.metadata.namespace, new.metadata.uid))
            for key in groups_of_rollout(new, host.store):
                groups.enqueue(key)

    host.listen(POD, on_pod)
    host.listen(POD_GROUP, on_group)
    for kind in WORKLOADS:
        host.listen(kind, on_workload)
