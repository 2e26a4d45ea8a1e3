"""The minimum of one version of a Deployment, while it is being rolled.

Each version has its own ReplicaSet and PodGroup. Kubernetes gives the new one only a few pods at a time, and waits for
them to run, so it could never make up the whole minimum alone. The versions therefore make it up together.
"""

from collections.abc import Sequence

from lahar_api.kinds import REPLICA_SET
from lahar_api.workload import Workload
from lahar_kube.store import Store

_REVISION = "deployment.kubernetes.io/revision"
_DESIRED = "deployment.kubernetes.io/desired-replicas"  # Of the whole Deployment.


def other_versions(replica_set: Workload, store: Store) -> list[Workload]:
    uid = replica_set.metadata.controller_uid
    versions = store.owned_by(REPLICA_SET, uid) if uid else ()
    return [each for each in versions if each.metadata.uid != replica_set.metadata.uid]


def minimum_of_version(
    stated: int, own: Workload, others: Sequence[Workload], placed: int, placed_by_others: int
) -> int:
    is_rolling = placed_by_others or any(each.spec.replicas for each in others)
    is_superseded = any(_number(each, _REVISION, 0) > _number(own, _REVISION, 0) for each in others)
    # A version that never ran must not start in part, and nor must a Deployment that is smaller than its minimum.
    if not is_rolling or (is_superseded and not placed) or _number(own, _DESIRED, stated) < stated:
        return stated
    return min(stated, max(1, min(stated - placed_by_others, own.spec.replicas or 0)))


def _number(replica_set: Workload, key: str, default: int) -> int:
    text = replica_set.metadata.annotations.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 20 else default
