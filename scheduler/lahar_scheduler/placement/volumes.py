"""Where a pod's claims can be mounted, and which volumes they would get there."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from lahar_api.storage import SELECTED_NODE, PersistentVolumeClaim
from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.attach_limits import attachable
from lahar_scheduler.placement.checks import Check
from lahar_scheduler.placement.volume_reach import in_zone, provisionable
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Floats, Rows
from lahar_scheduler.state.storage import Assumption, Setback, class_name, is_bound, size_of
from lahar_scheduler.state.volume_stock import reach

_REST_SECONDS = 2  # After a first setback. It doubles with each further one.
_LONGEST_REST_SECONDS = 60


def volume_checks(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Iterator[Check]:
    nodes, storage, filters = cluster.nodes, cluster.storage, cluster.policy.filters
    for key in member.claims if filters.volume_binding else ():
        if problem := _problem(cluster, member, key, with_leaving=with_leaving):
            yield Check(Cause.VOLUME, problem, np.zeros(len(rows), np.bool_), about_the_pod=True)
            return
    for claim in storage.claims_of(member):
        if volume := storage.volumes.get(claim.spec.volume_name):
            name = claim.metadata.name
            if filters.volume_binding:
                refusal = f"didn't match the node affinity of claim {name}'s volume"
                yield Check(Cause.VOLUME, refusal, np.isin(rows, reach(nodes, volume), kind="table"))
            if filters.volume_zone:
                yield Check(
                    Cause.VOLUME, f"had no available volume zone for claim {name}", in_zone(nodes, volume)[rows]
                )
    if filters.volume_binding:
        for claim, _, chosen in _choices(cluster, member, rows):
            refusal = f"didn't find available persistent volumes to bind for claim {claim.metadata.name}"
            yield Check(Cause.VOLUME, refusal, chosen >= 0)
    if filters.volume_limits and storage.csi_nodes:
        within_limit = attachable(cluster, member, rows, with_leaving=with_leaving)
        yield Check(Cause.VOLUME, "exceeded max volume count", within_limit)


def assumptions_for(cluster: Cluster, member: Member, row: int) -> list[Assumption]:
    """Choose for each claim that binds on first use, on a node that passed the checks."""
    if not cluster.policy.filters.volume_binding:
        return []
    return [
        Assumption(claim.key, names[chosen[0]], cluster.nodes.names[row])
        for claim, names, chosen in _choices(cluster, member, np.array([row]))
        if claim.key not in cluster.storage.assumed
    ]


def unbound_claims(cluster: Cluster, member: Member) -> list[PersistentVolumeClaim]:
    claims = cluster.storage.claims_of(member) if cluster.policy.filters.volume_binding else []
    return [claim for claim in claims if not is_bound(claim)]


def set_back(cluster: Cluster, claim: str, what: str) -> None:
    """Note that a claim did not bind as assumed. Without a rest, its gang would take the same room again at once."""
    storage = cluster.storage
    if assumed := storage.assumed.get(claim):
        failures = storage.setbacks[claim].failures if claim in storage.setbacks else Counter()
        until = cluster.now + min(_REST_SECONDS * 2 ** failures.total(), _LONGEST_REST_SECONDS)
        storage.setbacks[claim] = Setback(what, until, failures + Counter([assumed.node]))
        cluster.alarms.set(("wake", claim), until)


def past_failures(cluster: Cluster, member: Member, rows: Rows) -> Floats:
    """Return how often the member's claims have failed to bind for each row."""
    counts = np.zeros(cluster.nodes.size)
    for setback in filter(None, map(cluster.storage.setbacks.get, member.claims)):
        for node in setback.failures.keys() & cluster.nodes.row_of.keys():
            counts[cluster.nodes.row_of[node]] += setback.failures[node]
    return counts[rows]


def _problem(cluster: Cluster, member: Member, key: str, *, with_leaving: bool) -> str:
    """Return what keeps the claim from being mounted on any node."""
    storage, name = cluster.storage, key.partition("/")[2]
    if (claim := storage.claims.get(key)) is None:
        return f'persistentvolumeclaim "{name}" not found'
    if claim.metadata.deleting:
        return f'persistentvolumeclaim "{name}" is being deleted'
    ephemeral = any(each.ephemeral and name == f"{member.name}-{each.name}" for each in member.pod.spec.volumes)
    if ephemeral and claim.metadata.controller_uid != member.pod.metadata.uid:
        return f'persistentvolumeclaim "{name}" was not created for this pod'
    users = storage.users.get(key, ()) if "ReadWriteOncePod" in claim.spec.access_modes else ()
    if any(with_leaving or user.state.stays for user in users):
        return f'persistentvolumeclaim "{name}" is ReadWriteOncePod, and another pod has it'
    if is_bound(claim):
        lost = claim.status.phase == "Lost" or claim.spec.volume_name not in storage.volumes
        return f'persistentvolumeclaim "{name}" is bound to a volume that does not exist' if lost else ""
    if (setback := storage.setbacks.get(key)) and cluster.now < setback.until:
        return f'persistentvolumeclaim "{name}" {setback.what}, and will be tried again'
    storage_class = storage.classes.get(class_name(claim))
    on_first_use = storage_class and storage_class.volume_binding_mode == "WaitForFirstConsumer"
    if not on_first_use or (claim.spec.volume_name and key not in storage.assumed):
        return f'persistentvolumeclaim "{name}" is not bound yet'
    return ""


def _choices(cluster: Cluster, member: Member, rows: Rows) -> Iterator[tuple[PersistentVolumeClaim, list[str], Rows]]:
    """For each unbound claim, smallest first: volume names, and which of them it gets on each row, or -1.

    The first name is empty, and stands for a new volume.
    """
    nodes, storage, stock = cluster.nodes, cluster.storage, cluster.volume_stock
    claims = sorted(unbound_claims(cluster, member), key=size_of)
    numbers = {"": 0}
    earlier: list[Rows] = []
    for claim in claims:
        assumed = storage.assumed.get(claim.key)
        node = assumed.node if assumed else claim.metadata.annotations.get(SELECTED_NODE)
        chosen = np.full(nodes.size, -1, np.intp)
        if assumed and assumed.volume:
            offers = [stock.offer(storage.volumes[assumed.volume])] if assumed.volume in storage.volumes else []
        else:
            offers = [] if node else stock.offers_for(claim)
            new = provisionable(cluster, storage.classes[class_name(claim)], size_of(claim))
            if node and not {"ReadWriteMany", "ReadOnlyMany"}.intersection(claim.spec.access_modes):
                new &= np.arange(nodes.size) == nodes.row_of.get(node, -1)
            chosen[new] = 0
        for _, volume, where in reversed(offers):  # So that the smallest is written last.
            number = numbers.setdefault(volume, len(numbers))
            for other in earlier:
                where = where[other[where] != number]
            chosen[where] = number
        earlier.append(chosen)
        yield claim, list(numbers), chosen[rows]
