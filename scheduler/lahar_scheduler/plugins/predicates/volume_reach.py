"""The nodes that are in a volume's zone, or can have a new one made."""

from functools import partial

import numpy as np

from lahar_api.quantities import parse_amount
from lahar_api.storage import PersistentVolume, StorageClass
from lahar_scheduler.plugins.predicates.storage import Storage
from lahar_scheduler.state.nodes import Mask, NodeTable

_CURRENT_NAMES = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_ZONE_LABELS = (*_CURRENT_NAMES, *_CURRENT_NAMES.values())


def in_zone(nodes: NodeTable, volume: PersistentVolume) -> Mask:
    inside = np.ones(nodes.size, np.bool_)
    for label in _ZONE_LABELS:
        if text := volume.metadata.labels.get(label):
            zones = [zone.strip() for zone in text.split("__")]
            by_current_name = (nodes.domains(label)[0] == 0) & nodes.having(_CURRENT_NAMES.get(label, label), zones)
            inside &= nodes.having(label, zones) | by_current_name
    unzoned: Mask = np.logical_and.reduce([nodes.domains(label)[0] == 0 for label in _ZONE_LABELS])
    return inside | unzoned


def provisionable(nodes: NodeTable, storage: Storage, storage_class: StorageClass, size: int) -> Mask:
    if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
        return np.zeros(nodes.size, np.bool_)
    allowed: Mask = np.full(nodes.size, not storage_class.allowed_topologies)
    for term in storage_class.allowed_topologies:
        if expressions := term.match_label_expressions:
            allowed |= np.logical_and.reduce([nodes.having(each.key, each.values) for each in expressions])
    driver = storage.drivers.get(storage_class.provisioner)
    if not (driver and driver.spec.storage_capacity):
        return allowed
    spacious = np.zeros(nodes.size, np.bool_)
    for offer in storage.capacities.values():
        largest = offer.maximum_volume_size or offer.capacity or 0
        fits = offer.storage_class_name == storage_class.key and parse_amount("storage", largest) >= size
        if fits and (where := offer.node_topology):
            key = tuple(where.match_labels.items()), where.match_expressions
            spacious[nodes.remembered(key, partial(nodes.matching, where))] = True
    return allowed & spacious
