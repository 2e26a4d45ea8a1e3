"""Scores from what a pod, its queue and its neighbours prefer. Each spans 100 times its weight."""

import math

import numpy as np

from lahar_api.node import Node
from lahar_scheduler.placement.fullness import packing_weights
from lahar_scheduler.placement.node_rules import NODE_GROUP, queue_affinity, tolerates
from lahar_scheduler.placement.pod_rules import counted_nodes, counts_by_domain, spread_rules
from lahar_scheduler.policy import NetworkScores, NodeGroupRules, Packing
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Floats, Mask, NodeTable, Rows
from lahar_scheduler.state.shapes import Shape

_SMALL_IMAGE, _LARGE_IMAGE = 23 * 2**20, 1000 * 2**20


def fixed_scores(cluster: Cluster, member: Member, rows: Rows, feasible: Mask) -> Floats:
    """Return the scores that placing more such pods does not change."""
    nodes, shape, policy = cluster.nodes, member.shape, cluster.policy
    weights = policy.scores
    score = nodes.tie_break[rows]
    if weights.node_affinity and shape.spec.affinity.node_affinity.preferred:
        score += weights.node_affinity * _scaled(_preferred_nodes(nodes, shape)[rows], feasible)
    if weights.taints:
        score -= weights.taints * _scaled(_discouraging_taints(nodes, shape)[rows], feasible)
    if weights.images and nodes.images:
        score += weights.images * _images_present(nodes, shape)[rows]
    if weights.scarce:
        for name, weight in packing_weights(weights.scarce, dict.fromkeys(weights.scarce.resources, 1)).items():
            score -= weight * (nodes.column(name).capacity[rows] > 0)
    if policy.node_groups and policy.node_groups.scores:
        score += _node_groups(nodes, member, policy.node_groups)[rows]
    if weights.network and weights.network.packs_other_pods and cluster.hyper_nodes:
        score += _domain_fill(cluster, shape, weights.network)[rows]
    return score


def moving_scores(cluster: Cluster, member: Member, rows: Rows, feasible: Mask) -> Floats | float:
    """Return the scores that depend on where other pods are."""
    weights = cluster.policy.scores
    score: Floats | float = 0.0
    if weights.pod_affinity and (attraction := _attraction(cluster, member, rows)) is not None:
        score += weights.pod_affinity * _scaled(attraction - attraction[feasible].min(), feasible)
    if weights.spread and spread_rules(member.shape, "ScheduleAnyway"):
        score += weights.spread * _spread(cluster, member.shape, rows, feasible)
    return score


def fill_of_domains(cluster: Cluster, requests: dict[str, int], packing: Packing) -> Floats:
    """Return how full each domain would be, from 0 to 100 times the weight."""
    network = cluster.network
    fill = np.zeros(len(network.domains))
    for name, weight in packing_weights(packing, requests).items():
        column = cluster.nodes.column(name)
        capacity = np.maximum(network.sums(column.capacity), 1)
        fill += weight * np.minimum(1, 1 - (network.sums(column.future) - float(requests[name])) / capacity)
    return fill


def _scaled(values: Floats, feasible: Mask) -> Floats:
    highest = values.max(where=feasible, initial=0)
    return values * (100 / highest if highest else 0.0)


def _preferred_nodes(nodes: NodeTable, shape: Shape) -> Floats:
    def weight(node: Node) -> int:
        terms = shape.spec.affinity.node_affinity.preferred
        return sum(term.weight for term in terms if term.preference.matches(node.metadata.name, node.metadata.labels))

    return nodes.derived(("preferred", shape.selector_key), weight, np.float64)


def _discouraging_taints(nodes: NodeTable, shape: Shape) -> Floats:
    def count(node: Node) -> int:
        return sum(taint.effect == "PreferNoSchedule" and not tolerates(shape, taint) for taint in node.spec.taints)

    return nodes.derived(("discouraged", shape.tolerations_key), count, np.float64)


def _images_present(nodes: NodeTable, shape: Shape) -> Floats:
    """An image counts less the fewer nodes have it, so that the first to pull it does not draw all pods."""
    containers = (*shape.spec.init_containers, *shape.spec.containers)
    present = np.zeros(nodes.size)
    for container in containers:
        tagged = container.image.rfind(":") > container.image.rfind("/")
        if sizes := nodes.images.get(container.image if tagged else f"{container.image}:latest"):
            present[list(sizes)] += np.fromiter(sizes.values(), np.float64) * len(sizes) / len(nodes.rows)
    largest = _LARGE_IMAGE * max(1, len(containers))
    return 100 * (np.clip(present, _SMALL_IMAGE, largest) - _SMALL_IMAGE) / (largest - _SMALL_IMAGE)


def _node_groups(nodes: NodeTable, member: Member, rules: NodeGroupRules) -> Floats:
    score = np.zeros(nodes.size)
    if affinity := queue_affinity(member, rules):
        preferred = affinity.node_group_affinity.preferred
        score += 100 * nodes.having(NODE_GROUP, affinity.node_group_affinity.required)
        for position, group in enumerate(preferred):
            share = 1 - position / len(preferred) if rules.ordered_preferences else 1
            score += 50 * share * nodes.having(NODE_GROUP, [group])
        score[nodes.having(NODE_GROUP, affinity.node_group_anti_affinity.preferred)] = -1
    return score


def _domain_fill(cluster: Cluster, shape: Shape, scores: NetworkScores) -> Floats:
    """Pack pods into the fullest domains, to leave whole ones for the gangs that need them."""
    network, packing = cluster.network, scores.packing
    if not network.domains or not packing_weights(packing, shape.requests):
        return np.zeros(cluster.nodes.size)
    tiers = np.unique(network.tiers)
    fading = min(scores.fading, 1) ** (np.append(tiers, tiers[-1] + 1) - tiers[0])
    share = fading[np.searchsorted(tiers, network.tiers)] / fading.sum()
    emptiness = 100 * packing.weight - fill_of_domains(cluster, shape.requests, packing)
    return -network.spread_over_rows(share * emptiness, cluster.nodes.size)


def _attraction(cluster: Cluster, member: Member, rows: Rows) -> Floats | None:
    own = ((rule, cluster.neighbours.selections[rule.key]) for rule in member.shape.rules if rule.kind == "prefers")
    pulls = [(rule.label, rule.weight, selection.tally) for rule, selection in own]
    for selection in member.selections:
        pulls += [(label, weight, owners) for (_, label, weight), owners in selection.owners.items() if weight]
    if not pulls:
        return None
    attraction = np.zeros(len(rows))
    for label, weight, tally in pulls:
        domains, counts = counts_by_domain(cluster.nodes, label, tally)
        attraction += weight * counts[domains[rows]]
    return attraction


def _spread(cluster: Cluster, shape: Shape, rows: Rows, feasible: Mask) -> Floats:
    nodes, rules = cluster.nodes, spread_rules(shape, "ScheduleAnyway")
    labelled = feasible & np.logical_and.reduce([nodes.domains(rule.label)[0][rows] > 0 for rule in rules])
    if not labelled.any():
        return np.zeros(len(rows))
    crowding = np.zeros(len(rows))
    for rule in rules:
        assert rule.spread
        tally = cluster.neighbours.selections[rule.key].tally
        domains, counts = counts_by_domain(nodes, rule.label, tally, counted_nodes(nodes, shape, rule, rules))
        choices = int(np.count_nonzero(np.bincount(domains[rows[labelled]])))
        crowding += counts[domains[rows]] * math.log(choices + 2) + rule.spread.max_skew - 1
    least, most = crowding[labelled].min(), crowding[labelled].max()
    score: Floats = labelled * (100 * (most + least - crowding) / most if most else 100.0)
    return score
