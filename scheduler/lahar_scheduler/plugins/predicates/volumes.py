"""Where a pod's claims can be mounted, and which volumes they would get there."""

from collections.abc import Collection, Iterator

import numpy as np

from lahar_api.storage import SELECTED_NODE, PersistentVolumeClaim
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.plugins.predicates.attach_limits import attachable
from lahar_scheduler.plugins.predicates.storage import Storage, class_name, is_bound, size_of
from lahar_scheduler.plugins.predicates.volume_reach import in_zone, provisionable
from lahar_scheduler.plugins.predicates.volume_stock import VolumeStock, reach
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Mask, Rows

_REMEDY = "Provide a volume that suits the claim, or free room on the nodes that can mount it."
_CLAIM_REMEDY = "Create, bind or free the claim; its events may say more."


class Volumes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.storage = Storage()
        self._stock = VolumeStock(self.storage, cluster.nodes)
        cluster.pods.claim_trackers.append(self.storage.count)

    def checks(self, member: Member, rows: Rows, filters: Collection[str], *, with_leaving: bool) -> Iterator[Check]:
        nodes, storage, binds = self._cluster.nodes, self.storage, "VolumeBinding" in filters

        def check(refusal: str, passes: Mask) -> Check:
            return Check(Cause.VOLUME, refusal, _REMEDY, passes)

        for key in member.claims if binds else ():
            if problem := self._problem(member, key, with_leaving=with_leaving):
                yield Check(Cause.VOLUME, problem, _CLAIM_REMEDY, np.zeros(len(rows), np.bool_), about_the_pod=True)
                return
        for claim in storage.claims_of(member):
            name, volume = claim.metadata.name, storage.volumes.get(claim.spec.volume_name)
            if volume and binds:
                reachable = np.isin(rows, reach(nodes, volume), kind="table")
                yield check(f"didn't match the node affinity of claim {name}'s volume", reachable)
            if volume and "VolumeZone" in filters:
                yield check(f"had no available volume zone for claim {name}", in_zone(nodes, volume)[rows])
        for claim, _, chosen in self.choices(member, rows) if binds else ():
            refusal = f"didn't find available persistent volumes to bind for claim {claim.metadata.name}"
            yield check(refusal, chosen >= 0)
        if "NodeVolumeLimits" in filters and storage.csi_nodes:
            within_limit = attachable(self._cluster, storage, member, rows, with_leaving=with_leaving)
            yield check("exceeded max volume count", within_limit)

    def unbound_claims(self, member: Member) -> list[PersistentVolumeClaim]:
        return [claim for claim in self.storage.claims_of(member) if not is_bound(claim)]

    def choices(self, member: Member, rows: Rows) -> Iterator[tuple[PersistentVolumeClaim, list[str], Rows]]:
        """For each unbound claim, smallest first: volume names, and which of them it gets on each row, or -1.

        The first name is empty, and stands for a new volume.
        """
        nodes, storage, stock = self._cluster.nodes, self.storage, self._stock
        claims = sorted(self.unbound_claims(member), key=size_of)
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
                new = provisionable(nodes, storage, storage.classes[class_name(claim)], size_of(claim))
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

    def _problem(self, member: Member, key: str, *, with_leaving: bool) -> str:
        """Return what keeps the claim from being mounted on any node."""
        storage, name = self.storage, key.partition("/")[2]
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
        if (setback := storage.setbacks.get(key)) and self._cluster.now < setback.until:
            return f'persistentvolumeclaim "{name}" {setback.what}, and will be tried again'
        storage_class = storage.classes.get(class_name(claim))
        on_first_use = storage_class and storage_class.volume_binding_mode == "WaitForFirstConsumer"
        if not on_first_use or (claim.spec.volume_name and key not in storage.assumed):
            return f'persistentvolumeclaim "{name}" is not bound yet'
        return ""
