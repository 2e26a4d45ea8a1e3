"""`network-topology-aware`: packs pods into the fullest network domains, to leave whole ones for wide gangs.

A gang's own `networkTopology` holds without this plugin.
"""

from typing import NamedTuple

import numpy as np

from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Packing, Scores
from lahar_scheduler.placement.fullness import fill_of_domains, packing_weights, read_packing
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Floats, Mask, Rows


class Settings(NamedTuple):
    packing: Packing
    packs_other_pods: bool
    fading: float  # How much each tier counts, against the one below it.


class NetworkTopologyAware(Plugin[Settings], Scores):
    name = "network-topology-aware"

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        return Settings(
            read_packing(entry.arguments, "weight", "hypernode.binpack"),
            entry.arguments.get("hypernode.binpack.normal-pod.enable", True),
            entry.arguments.get("hypernode.binpack.normal-pod.fading", 0.8),
        )

    def domain_packing(self) -> Packing:
        return self.settings.packing

    def node_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        nodes, topology, packing = self.cluster.nodes, self.cluster.topology, self.settings.packing
        if not (self.settings.packs_other_pods and topology.hyper_nodes):
            return None
        network, requests = topology.network, member.signature.requests
        if not network.domains or not packing_weights(packing, requests):
            return None
        tiers = np.unique(network.tiers)
        fading = min(self.settings.fading, 1) ** (np.append(tiers, tiers[-1] + 1) - tiers[0])
        share = fading[np.searchsorted(tiers, network.tiers)] / fading.sum()
        emptiness = 100 * packing.weight - fill_of_domains(nodes, network, requests, packing)
        return -network.spread_over_rows(share * emptiness, nodes.size)[rows]
