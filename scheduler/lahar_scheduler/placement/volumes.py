"""Where a pod's claims can be mounted, and which volumes they would get there."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from lahar_api.quantities import parse_amount
from lahar_api.selectors import LabelSelector
from lahar_api.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.checks import Check
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Floats, Mask, NodeTable, Rows
from lahar_scheduler.state.storage import SELECTED_NODE, Assumption, Setback, Storage, class_name, is_bound

_CURRENT_NAMES = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_ZONE_LABELS = (*_CURRENT_NAMES, *_CURRENT_NAMES.values())
_REST_SECONDS = 2  # After a first setback. It doubles with each further one.
_LONGEST_REST_SECONDS = 60


def volume_checks(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Iterator[Check]:
    nodes, storage, filters = cluster.nodes, cluster.storage, cluster.policy.filters
    for key in member.claims if filters.volume_binding else ():
        if problem := _problem(cluster, member, key, with_leaving=with_leaving):
            yield Check(Cause.VOLUME, problem, np.zeros(len(rows), np.bool_), about_the_pod=True)
            return
    for claim in _claims(storage, member):
        if volume := storage.volumes.get(claim.spec.volume_name):
            name = claim.metadata.name
            if filters.volume_binding:
                refusal = f"didn't match the node affinity of claim {name}'s volume"
                yield Check(Cause.VOLUME, refusal, _reachable(nodes, volume)[rows])
            if filters.volume_zone:
                yield Check(
                    Cause.VOLUME, f"had no available volume zone for claim {name}", _in_zone(nodes, volume)[rows]
                )
    if filters.volume_binding:
        for claim, choices in _choices(cluster, member, rows):
            refusal = f"didn't find available persistent volumes to bind for claim {claim.metadata.name}"
            yield Check(Cause.VOLUME, refusal, np.logical_or.reduce([where for _, where in choices]))
    if filters.volume_limits and storage.csi_nodes:
        attachable = _attachable(cluster, member, rows, with_leaving=with_leaving)
        yield Check(Cause.VOLUME, "exceeded max volume count", attachable)


def assumptions_for(cluster: Cluster, member: Member, row: int) -> list[Assumption]:
    """Choose for each claim that binds on first use, on a node that passed the checks."""
    if not cluster.policy.filters.volume_binding:
        return []
    return [
        Assumption(claim.key, next(volume for volume, where in choices if where[0]), cluster.nodes.names[row])
        for claim, choices in _choices(cluster, member, np.array([row]))
        if claim.key not in cluster.storage.assumed
    ]


def unbound_claims(cluster: Cluster, member: Member) -> list[PersistentVolumeClaim]:
    claims = _claims(cluster.storage, member) if cluster.policy.filters.volume_binding else []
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


def _claims(storage: Storage, member: Member) -> list[PersistentVolumeClaim]:
    return [storage.claims[key] for key in member.claims if key in storage.claims]


def _problem(cluster: Cluster, member: Member, key: str, *, with_leaving: bool) -> str:
    """Return what keeps the claim from being mounted on any node."""
    storage, name = cluster.storage, key.partition("/")[2]
    if (claim := storage.claims.get(key)) is None:
        return f'persistentvolumeclaim "{name}" not found'
    if claim.metadata.deleting:
        return f'persistentvolumeclaim "{name}" is being deleted'
    owner = claim.metadata.controller
    ephemeral = any(each.ephemeral and name == f"{member.name}-{each.name}" for each in member.pod.spec.volumes)
    if ephemeral and not (owner and owner.uid == member.pod.metadata.uid):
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


def _choices(
    cluster: Cluster, member: Member, rows: Rows
) -> Iterator[tuple[PersistentVolumeClaim, list[tuple[str, Mask]]]]:
    """For each unbound claim, smallest first: on which rows it gets which volume. No name means a new one."""
    nodes, storage = cluster.nodes, cluster.storage
    taken: dict[str, Mask] = {}
    for claim in sorted(unbound_claims(cluster, member), key=_size):
        choices = []
        unserved = np.ones(len(rows), np.bool_)
        assumed = storage.assumed.get(claim.key)
        node = assumed.node if assumed else claim.metadata.annotations.get(SELECTED_NODE)
        if assumed and assumed.volume:
            volumes = [storage.volumes[assumed.volume]] if assumed.volume in storage.volumes else []
        else:
            volumes = [] if node else _suitable_volumes(storage, claim)
        for volume in volumes:
            where = unserved & _reachable(nodes, volume)[rows] & ~taken.get(volume.key, np.False_)
            taken[volume.key] = where | taken.get(volume.key, np.False_)
            unserved &= ~where
            choices.append((volume.key, where))
        if assumed and assumed.volume:
            unserved[:] = False
        elif node and not {"ReadWriteMany", "ReadOnlyMany"}.intersection(claim.spec.access_modes):
            unserved &= rows == nodes.row_of.get(node, -1)
        storage_class = storage.classes[class_name(claim)]
        yield claim, [*choices, ("", unserved & _provisionable(cluster, claim, storage_class)[rows])]


def _suitable_volumes(storage: Storage, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    meta, spec = claim.metadata, claim.spec
    suitable = []
    for volume in storage.volumes.values():
        if volume.metadata.deleting or _capacity(volume) < _size(claim) or volume.spec.volume_mode != spec.volume_mode:
            continue
        if class_name(volume) != class_name(claim):
            continue
        if owner := volume.spec.claim_ref:
            if (owner.namespace, owner.name) == (meta.namespace, meta.name) and owner.uid in ("", meta.uid):
                return [volume]
        elif (
            volume.status.phase == "Available"
            and volume.key not in storage.assumed_volumes
            and volume.spec.volume_attributes_class_name == spec.volume_attributes_class_name
            and set(spec.access_modes) <= set(volume.spec.access_modes)
            and (spec.selector is None or spec.selector.matches(volume.metadata.labels))
        ):
            suitable.append(volume)
    return sorted(suitable, key=lambda volume: (_capacity(volume), volume.key))


def _provisionable(cluster: Cluster, claim: PersistentVolumeClaim, storage_class: StorageClass) -> Mask:
    nodes, storage = cluster.nodes, cluster.storage
    nowhere = np.zeros(nodes.size, np.bool_)
    if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
        return nowhere
    allowed = nowhere.copy() if storage_class.allowed_topologies else ~nowhere
    for term in storage_class.allowed_topologies:
        if expressions := term.match_label_expressions:
            allowed |= np.logical_and.reduce([nodes.having(each.key, each.values) for each in expressions])
    driver = storage.drivers.get(storage_class.provisioner)
    if not (driver and driver.spec.storage_capacity):
        return allowed
    roomy = nowhere
    for offer in storage.capacities.values():
        largest = offer.maximum_volume_size or offer.capacity or 0
        fits = offer.storage_class_name == storage_class.key and parse_amount("storage", largest) >= _size(claim)
        if fits and offer.node_topology:
            roomy |= nodes.matching(offer.node_topology)
    return allowed & roomy


def _reachable(nodes: NodeTable, volume: PersistentVolume) -> Mask:
    if (required := volume.spec.node_affinity.required) is None:
        return np.ones(nodes.size, np.bool_)
    reachable = np.zeros(nodes.size, np.bool_)
    for term in required.node_selector_terms or ():
        # Kubernetes compares a volume's affinity with the node's labels alone.
        if term.match_expressions or term.match_fields:
            reachable |= nodes.matching(LabelSelector(match_expressions=term.match_expressions))
    return reachable


def _in_zone(nodes: NodeTable, volume: PersistentVolume) -> Mask:
    inside = np.ones(nodes.size, np.bool_)
    for label in _ZONE_LABELS:
        if text := volume.metadata.labels.get(label):
            zones = [zone.strip() for zone in text.split("__")]
            by_current_name = (nodes.domains(label)[0] == 0) & nodes.having(_CURRENT_NAMES.get(label, label), zones)
            inside &= nodes.having(label, zones) | by_current_name
    unzoned: Mask = np.logical_and.reduce([nodes.domains(label)[0] == 0 for label in _ZONE_LABELS])
    return inside | unzoned


def _attachable(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Mask:
    storage = cluster.storage
    wanted = _attachments(storage, member)
    passes = np.ones(len(rows), np.bool_)
    for position, row in enumerate(rows.tolist() if wanted else ()):
        csi_node = storage.csi_nodes.get(cluster.nodes.names[row])
        for driver in (csi_node.spec.drivers or ()) if csi_node else ():
            limit = driver.allocatable.count
            if limit is None or storage.mounts[row] + len(wanted) <= limit:
                continue
            others = (other for other in cluster.on_row[row] if other.claims and (with_leaving or other.state.stays))
            attached = {each for other in others for each in _attachments(storage, other) if each[0] == driver.name}
            added = {each for each in wanted if each[0] == driver.name} - attached
            passes[position] &= not added or len(attached) + len(added) <= limit
    return passes


def _attachments(storage: Storage, member: Member) -> set[tuple[str, str]]:
    """Return the driver and the identity of each volume that the member needs attached."""
    found = set()
    for claim in _claims(storage, member):
        if volume := storage.volumes.get(claim.spec.volume_name):
            if volume.spec.csi:
                found.add((volume.spec.csi.driver, volume.spec.csi.volume_handle))
        elif storage_class := storage.classes.get(class_name(claim)):
            found.add((storage_class.provisioner, f"claim {claim.key}"))
    return found


def _size(claim: PersistentVolumeClaim) -> int:
    return parse_amount("storage", claim.spec.resources.requests.get("storage", 0))


def _capacity(volume: PersistentVolume) -> int:
    return parse_amount("storage", volume.spec.capacity.get("storage", 0))
