"""Filters that depend on the other pods, so they are asked again as each pod is placed."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.checks import Check
from lahar_scheduler.placement.node_rules import NODE_GROUP, selected, tolerated
from lahar_scheduler.placement.volumes import volume_checks
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.neighbours import Tally
from lahar_scheduler.state.nodes import Floats, Mask, NodeTable, Rows
from lahar_scheduler.state.shapes import ANY_ADDRESS, PodRule, Shape


def depends_on_pods(member: Member) -> bool:
    return not member.plain or bool(member.gang and member.gang.queue and member.gang.queue.node_group_limits)


def clash(cluster: Cluster, one: Member, other: Member) -> bool:
    """Whether two pods rule each other out on the same node."""
    filters, selections = cluster.policy.filters, cluster.neighbours.selections
    if filters.pod_affinity and any(
        rule.kind == "repels" and selections[rule.key] in second.selections
        for first, second in ((one, other), (other, one))
        for rule in first.shape.rules
    ):
        return True
    return filters.ports and any(
        (own.protocol, own.number) == (port.protocol, port.number) and _overlap(own.address, port.address)
        for own in one.shape.ports
        for port in other.shape.ports
    )


def pod_checks(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Iterator[Check]:
    """Check a member that has no node. The masks cover `rows`."""
    yield from conflict_checks(cluster, member, rows, with_leaving=with_leaving)
    filters = cluster.policy.filters
    if filters.pod_affinity and (needs := [rule for rule in member.shape.rules if rule.kind == "needs"]):
        yield Check(Cause.AFFINITY, "didn't match pod affinity rules", _near_enough(cluster, member, needs, rows))
    if filters.spread and (spreads := spread_rules(member.shape, "DoNotSchedule")):
        refusal = "didn't match pod topology spread constraints"
        yield Check(Cause.SPREAD, refusal, _spread_evenly(cluster, member, spreads, rows))


def conflict_checks(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Iterator[Check]:
    """The checks whose answer does not depend on the order in which a gang's pods were placed."""
    filters = cluster.policy.filters
    if member.claims:
        yield from volume_checks(cluster, member, rows, with_leaving=with_leaving)
    if filters.ports and member.shape.ports:
        free = _ports_free(cluster, member.shape, with_leaving=with_leaving)
        yield Check(Cause.PORTS, "didn't have free ports for the requested pod ports", free[rows])
    if filters.pod_affinity:
        for rule in member.shape.rules:
            if rule.kind == "repels":
                tally = cluster.neighbours.selections[rule.key].tally
                apart = ~_shares_domain(cluster.nodes, rule.label, tally, rows, with_leaving=with_leaving)
                yield Check(Cause.AFFINITY, "didn't match pod anti-affinity rules", apart)
        for selection in member.selections:
            for (kind, label, _), owners in selection.owners.items():
                if kind == "repels":
                    apart = ~_shares_domain(cluster.nodes, label, owners, rows, with_leaving=with_leaving)
                    yield Check(Cause.AFFINITY, "didn't satisfy existing pods anti-affinity rules", apart)
    if cluster.policy.node_groups:
        yield from _node_group_limits(cluster.nodes, member, rows)


def spread_rules(shape: Shape, when_unsatisfiable: str) -> list[PodRule]:
    return [rule for rule in shape.rules if rule.spread and rule.spread.when_unsatisfiable == when_unsatisfiable]


def counts_by_domain(nodes: NodeTable, label: str, tally: Tally, only: Mask | None = None) -> tuple[Rows, Floats]:
    """Return each row's domain, and the pods in each domain."""
    domains, bound = nodes.domains(label)
    rows, counts = tally.arrays()
    by_domain = np.bincount(domains[rows], counts if only is None else counts * only[rows], bound).astype(np.float64)
    by_domain[0] = 0
    return domains, by_domain


def counted_nodes(nodes: NodeTable, shape: Shape, rule: PodRule, rules: list[PodRule]) -> Mask:
    """Return the nodes that take part in a spread constraint."""
    counted: Mask = np.logical_and.reduce([nodes.domains(each.label)[0] > 0 for each in rules])
    if rule.spread and rule.spread.node_affinity_policy == "Honor":
        counted &= selected(nodes, shape)
    if rule.spread and rule.spread.node_taints_policy == "Honor":
        counted &= tolerated(nodes, shape)
    return counted


def _shares_domain(nodes: NodeTable, label: str, tally: Tally, rows: Rows, *, with_leaving: bool) -> Mask:
    domains, bound = nodes.domains(label)
    occupied = np.zeros(bound, np.bool_)
    occupied[domains[tally.rows(with_leaving=with_leaving)]] = True
    occupied[0] = False
    return occupied[domains[rows]]


def _near_enough(cluster: Cluster, member: Member, rules: list[PodRule], rows: Rows) -> Mask:
    nodes, selection = cluster.nodes, cluster.neighbours.selections[rules[0].key]
    labelled = [nodes.domains(rule.label)[0] > 0 for rule in rules]
    placed = selection.tally.rows(with_leaving=False)
    if selection in member.selections and not any(mask[placed].any() for mask in labelled):
        near = [mask[rows] for mask in labelled]  # The first of pods that need one another may go anywhere.
    else:
        near = [_shares_domain(nodes, rule.label, selection.tally, rows, with_leaving=False) for rule in rules]
    everywhere: Mask = np.logical_and.reduce(near)
    return everywhere


def _spread_evenly(cluster: Cluster, member: Member, rules: list[PodRule], rows: Rows) -> Mask:
    passes = np.ones(len(rows), np.bool_)
    for rule in rules:
        assert rule.spread
        selection = cluster.neighbours.selections[rule.key]
        counted = counted_nodes(cluster.nodes, member.shape, rule, rules)
        domains, counts = counts_by_domain(cluster.nodes, rule.label, selection.tally, counted)
        exists = np.zeros(len(counts), np.bool_)
        exists[domains[counted]] = True
        fewest = counts[exists].min() if exists.sum() >= max(1, rule.spread.min_domains) else 0
        within_skew = counts + (selection in member.selections) - fewest <= rule.spread.max_skew
        within_skew[0] = False
        passes &= within_skew[domains[rows]]
    return passes


def _ports_free(cluster: Cluster, shape: Shape, *, with_leaving: bool) -> Mask:
    free = np.ones(cluster.nodes.size, np.bool_)
    for port in shape.ports:
        for address, tally in cluster.neighbours.ports.get((port.protocol, port.number), {}).items():
            if _overlap(address, port.address):
                free[tally.rows(with_leaving=with_leaving)] = False
    return free


def _overlap(address: str, other: str) -> bool:
    return address == other or ANY_ADDRESS in (address, other)


def _node_group_limits(nodes: NodeTable, member: Member, rows: Rows) -> Iterator[Check]:
    queue = member.gang.queue if member.gang else None
    if queue is None:
        return
    for group, limits in queue.node_group_limits.items():
        inside = nodes.having(NODE_GROUP, [group])
        for resource in sorted(limits.keys() & member.shape.requests.keys()):
            used = sum(amount for row, amount in queue.use_by_row.get(resource, Counter()).items() if inside[row])
            if used + member.shape.requests[resource] > limits[resource]:
                refusal = f"were in node group {group}, where the queue is at its limit of {resource}"
                yield Check(Cause.NODE_GROUP, refusal, ~inside[rows])
