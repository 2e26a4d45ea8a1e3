"""The existing volumes that an unbound claim could get."""

from bisect import bisect_left
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from lahar_api.meta import key_of
from lahar_api.quantities import parse_amount
from lahar_api.selectors import LabelSelector
from lahar_api.storage import PersistentVolume, PersistentVolumeClaim
from lahar_scheduler.plugins.predicates.storage import Storage, class_name, size_of
from lahar_scheduler.state.nodes import Mask, NodeTable, Rows
from lahar_scheduler.state.signatures import encode


class Offer(NamedTuple):
    capacity: int
    volume: str
    rows: Rows


class VolumeStock:
    """The volumes are sifted once for all claims of a kind, and again when a volume or a node has changed."""

    def __init__(self, storage: Storage, nodes: NodeTable) -> None:
        self._storage, self._nodes = storage, nodes
        self._versions = -1, -1
        self._earmarked: dict[str, list[PersistentVolume]] = {}  # By claim.
        self._available: dict[Hashable, list[Offer]] = {}  # By the kind of claim.

    def offers_for(self, claim: PersistentVolumeClaim) -> list[Offer]:
        """Return the volume that is earmarked for the claim, or else the free ones that suit it, smallest first."""
        self._refresh()
        spec, size = claim.spec, size_of(claim)
        for volume in self._earmarked.get(claim.key, ()):
            assert volume.spec.claim_ref
            is_its_own = volume.spec.claim_ref.uid in ("", claim.metadata.uid)
            if is_its_own and _could_bind(volume, claim) and (offer := self.offer(volume)).capacity >= size:
                return [offer]
        needs = spec.volume_mode, spec.volume_attributes_class_name, spec.access_modes, encode(spec.selector)
        if (offers := self._available.get(kind := (class_name(claim), *needs))) is None:
            suitable = (volume for volume in self._storage.volumes.values() if _is_available_to(volume, claim))
            offers = self._available[kind] = sorted(map(self.offer, suitable))
        taken = self._storage.assumed_volumes
        return [offer for offer in offers[bisect_left(offers, (size,)) :] if offer.volume not in taken]

    def offer(self, volume: PersistentVolume) -> Offer:
        capacity = parse_amount("storage", volume.spec.capacity.get("storage", 0))
        return Offer(capacity, volume.key, reach(self._nodes, volume))

    def _refresh(self) -> None:
        if self._versions == (versions := (self._storage.volumes_version, self._nodes.version)):
            return
        self._versions, self._earmarked, self._available = versions, {}, {}
        for volume in self._storage.volumes.values():
            if owner := volume.spec.claim_ref:
                self._earmarked.setdefault(key_of(owner.namespace, owner.name), []).append(volume)


def reach(nodes: NodeTable, volume: PersistentVolume) -> Rows:
    """Return the nodes that can mount the volume."""
    if (required := volume.spec.node_affinity.required) is None:
        return nodes.rows

    def mask() -> Mask:
        reachable = np.zeros(nodes.size, np.bool_)
        for term in required.node_selector_terms or ():
            # Kubernetes compares a volume's affinity with the node's labels alone.
            if term.match_expressions or term.match_fields:
                reachable |= nodes.matching(LabelSelector(match_expressions=term.match_expressions))
        return reachable

    return nodes.remembered(required, mask)


def _could_bind(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    same_kind = class_name(volume) == class_name(claim) and volume.spec.volume_mode == claim.spec.volume_mode
    return same_kind and not volume.metadata.deleting


def _is_available_to(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    spec = claim.spec
    return (
        volume.spec.claim_ref is None
        and volume.status.phase == "Available"
        and _could_bind(volume, claim)
        and volume.spec.volume_attributes_class_name == spec.volume_attributes_class_name
        and set(spec.access_modes) <= set(volume.spec.access_modes)
        and (spec.selector is None or spec.selector.matches(volume.metadata.labels))
    )
