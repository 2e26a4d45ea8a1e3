"""How many volumes a node's drivers can attach."""

import numpy as np

from lahar_scheduler.plugins.predicates.storage import Storage, class_name
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Mask, Rows


def attachable(cluster: Cluster, storage: Storage, member: Member, rows: Rows, *, with_leaving: bool) -> Mask:
    wanted = _attachments(storage, member)
    passes = np.ones(len(rows), np.bool_)
    for position, row in enumerate(rows.tolist() if wanted else ()):
        csi_node = storage.csi_nodes.get(cluster.nodes.names[row])
        for driver in (csi_node.spec.drivers or ()) if csi_node else ():
            limit = driver.allocatable.count
            if limit is None or storage.mounts[row] + len(wanted) <= limit:
                continue
            others = (
                other for other in cluster.pods.on_row[row] if other.claims and (with_leaving or other.state.stays)
            )
            attached = {each for other in others for each in _attachments(storage, other) if each[0] == driver.name}
            added = {each for each in wanted if each[0] == driver.name} - attached
            passes[position] &= not added or len(attached) + len(added) <= limit
    return passes


def _attachments(storage: Storage, member: Member) -> set[tuple[str, str]]:
    """Return the driver and the identity of each volume that the member needs attached."""
    found = set()
    for claim in storage.claims_of(member):
        if volume := storage.volumes.get(claim.spec.volume_name):
            if volume.spec.csi:
                found.add((volume.spec.csi.driver, volume.spec.csi.volume_handle))
        elif storage_class := storage.classes.get(class_name(claim)):
            found.add((storage_class.provisioner, f"claim {claim.key}"))
    return found
