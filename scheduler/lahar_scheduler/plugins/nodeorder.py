"""`nodeorder`: Kubernetes' own scores, from how full a node is and from what a pod and its neighbours prefer."""

import math
from typing import NamedTuple

import numpy as np

from lahar_api.node import Taint
from lahar_api.quantities import CPU, MEMORY, PODS
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import FullnessWeights, Scores
from lahar_scheduler.placement.matching import counted_nodes, counts_by_domain, in_term, spread_rules
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Floats, Mask, NodeTable, Rows
from lahar_scheduler.state.signatures import Signature

_SMALL_IMAGE, _LARGE_IMAGE = 23 * 2**20, 1000 * 2**20


class Weights(NamedTuple):
    """Each is the argument `<name>.weight`."""

    leastrequested: float = 1
    mostrequested: float = 0
    balancedresource: float = 1
    nodeaffinity: float = 2
    podaffinity: float = 2
    tainttoleration: float = 3
    imagelocality: float = 1
    podtopologyspread: float = 2


class NodeOrder(Plugin[Weights], Scores):
    name = "nodeorder"

    @classmethod
    def read(cls, entry: PluginEntry) -> Weights:
        return Weights(*(entry.arguments.get(f"{name}.weight", usual) for name, usual in Weights()._asdict().items()))

    def fullness(self, signature: Signature) -> FullnessWeights:
        weights = self.settings
        weight = 50 * (weights.mostrequested - weights.leastrequested)
        if signature.best_effort:
            # A pod that asks for nothing would not change the score, and all such pods would pile on one node.
            return FullnessWeights(dict.fromkeys((CPU, MEMORY, PODS), weight))
        return FullnessWeights(dict.fromkeys((CPU, MEMORY), weight), 100 * weights.balancedresource)

    def node_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        nodes, signature, weights = self.cluster.nodes, member.signature, self.settings
        parts = []
        if weights.nodeaffinity and signature.spec.affinity.node_affinity.preferred:
            parts.append(weights.nodeaffinity * _scaled(_preferred_nodes(nodes, signature)[rows], feasible))
        if weights.tainttoleration and (taints := _discouraging_taints(nodes, signature)).any():
            parts.append(-weights.tainttoleration * _scaled(taints[rows], feasible))
        if weights.imagelocality and nodes.images:
            parts.append(weights.imagelocality * _images_present(nodes, signature)[rows])
        return sum(parts[1:], parts[0]) if parts else None

    def neighbour_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        weights, parts = self.settings, []
        if weights.podaffinity and (attraction := _attraction(self.cluster, member, rows)) is not None:
            parts.append(weights.podaffinity * _scaled(attraction - attraction[feasible].min(), feasible))
        if weights.podtopologyspread and spread_rules(member.signature, "ScheduleAnyway"):
            parts.append(weights.podtopologyspread * _spread(self.cluster, member.signature, rows, feasible))
        return sum(parts[1:], parts[0]) if parts else None


def _scaled(values: Floats, feasible: Mask) -> Floats:
    highest = values.max(where=feasible, initial=0)
    return values * (100 / highest if highest else 0.0)


def _preferred_nodes(nodes: NodeTable, signature: Signature) -> Floats:
    def weights() -> Floats:
        total = np.zeros(nodes.size)
        for term in signature.spec.affinity.node_affinity.preferred:
            total += term.weight * in_term(nodes, term.preference)
        return total

    return nodes.computed(("preferred", signature.selector_key), weights)


def _discouraging_taints(nodes: NodeTable, signature: Signature) -> Floats:
    def count(taints: tuple[Taint, ...]) -> int:
        return sum(taint.effect == "PreferNoSchedule" and not signature.tolerates(taint) for taint in taints)

    return nodes.computed(("discouraged", signature.tolerations_key), lambda: nodes.by_taints(count).astype(np.float64))


def _images_present(nodes: NodeTable, signature: Signature) -> Floats:
    """An image counts less the fewer nodes have it, so that the first to pull it does not draw all pods."""
    containers = (*signature.spec.init_containers, *signature.spec.containers)
    present = np.zeros(nodes.size)
    for container in containers:
        tagged = container.image.rfind(":") > container.image.rfind("/")
        if sizes := nodes.images.get(container.image if tagged else f"{container.image}:latest"):
            present[list(sizes)] += np.fromiter(sizes.values(), np.float64) * len(sizes) / len(nodes.rows)
    largest = _LARGE_IMAGE * max(1, len(containers))
    return 100 * (np.clip(present, _SMALL_IMAGE, largest) - _SMALL_IMAGE) / (largest - _SMALL_IMAGE)


def _attraction(cluster: Cluster, member: Member, rows: Rows) -> Floats | None:
    neighbours, own = cluster.pods.neighbours, member.signature.rules
    pulls = [(rule.label, rule.weight, neighbours.tally(rule)) for rule in own if rule.kind == "prefers"]
    pulls += [(rule.label, rule.weight, rule.owners) for rule in neighbours.rules_about(member) if rule.weight]
    if not pulls:
        return None
    attraction = np.zeros(len(rows))
    for label, weight, tally in pulls:
        domains, counts = counts_by_domain(cluster.nodes, label, tally)
        attraction += weight * counts[domains[rows]]
    return attraction


def _spread(cluster: Cluster, signature: Signature, rows: Rows, feasible: Mask) -> Floats:
    nodes, rules = cluster.nodes, spread_rules(signature, "ScheduleAnyway")
    labelled = feasible & np.logical_and.reduce([nodes.domains(rule.label)[0][rows] > 0 for rule in rules])
    if not labelled.any():
        return np.zeros(len(rows))
    crowding = np.zeros(len(rows))
    for rule in rules:
        assert rule.spread
        tally = cluster.pods.neighbours.tally(rule)
        domains, counts = counts_by_domain(nodes, rule.label, tally, counted_nodes(nodes, signature, rule, rules).all)
        choices = int(np.count_nonzero(np.bincount(domains[rows[labelled]])))
        crowding += counts[domains[rows]] * math.log(choices + 2) + rule.spread.max_skew - 1
    least, most = crowding[labelled].min(), crowding[labelled].max()
    score: Floats = labelled * (100 * (most + least - crowding) / most if most else 100.0)
    return score
