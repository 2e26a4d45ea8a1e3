"""Which network domains a gang or subgroup may use, in the order to try them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lahar_api.podgroup import NetworkTopology
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, sum_of
from lahar_scheduler.placement.preferences import fill_of_domains
from lahar_scheduler.placement.room import View
from lahar_scheduler.policy import Packing
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.network import Domain
from lahar_scheduler.state.nodes import Integers, Rows


def occupied_rows(members: Iterable[Member]) -> set[int]:
    return {member.row for member in members if member.state.stays}


def tier_limit(cluster: Cluster, topology: NetworkTopology) -> float | None:
    """Return the highest tier that may be used, or None if it is named and no HyperNode has that name."""
    if topology.mode == "hard" and topology.highest_tier_name:
        return cluster.network.tiers_by_name.get(topology.highest_tier_name)
    if topology.mode == "hard" and topology.highest_tier_allowed is not None:
        return topology.highest_tier_allowed
    return np.inf


def permitted_domains(cluster: Cluster, topology: NetworkTopology, occupied: set[int]) -> list[Domain]:
    """Return the domains within the limit that hold every pod placed so far, lowest first."""
    network, limit = cluster.network, tier_limit(cluster, topology)
    if limit is None:
        return []
    if not occupied:
        return network.domains[: int(np.searchsorted(network.tiers, limit, "right"))]
    return [domain for domain in network.holding_all(occupied) if domain.tier <= limit]


def room_by_domain(cluster: Cluster, resource: str, scope: Rows, view: View) -> Integers:
    column = cluster.nodes.column(resource)
    by_row = np.zeros(cluster.nodes.size, np.int64)
    by_row[scope] = np.maximum((column.capacity if view is View.EMPTY else column.future)[scope], 0)
    return cluster.network.sums(by_row)


def scopes(
    cluster: Cluster,
    topology: NetworkTopology,
    members: Sequence[Member],
    occupied: set[int],
    all_replicas: Amounts,
    outer: Rows,
    *,
    evicting: bool,
) -> Iterator[Rows]:
    """Yield the rows of each domain inside `outer` that has the sum of what the members ask for.

    Lowest tier first; then one that also holds the spare replicas, or most of them; then the fullest.
    When evicting, only the widest domains matter: they offer every victim that those below them do.
    """
    soft, network = topology.mode == "soft", cluster.network
    domains = permitted_domains(cluster, topology, occupied)
    if domains and not (soft and evicting):
        needed = sum_of(member.shape.requests for member in members)
        fits, coverage = np.ones(len(network.domains), np.bool_), np.ones(len(network.domains))
        for resource, amount in needed.items():
            room = room_by_domain(cluster, resource, outer, View.FUTURE)
            fits &= (room_by_domain(cluster, resource, outer, View.EMPTY) if evicting else room) >= float(amount)
            coverage = np.minimum(coverage, room / float(max(amount, all_replicas.get(resource, 0))))
        numbers = np.array([domain.number for domain in domains])
        numbers = numbers[fits[numbers]]
        fill = fill_of_domains(cluster, needed, _packing(cluster, needed))
        tiers = -network.tiers if evicting else network.tiers
        covered = np.zeros(cluster.nodes.size, np.bool_)
        for number in numbers[np.lexsort((-fill[numbers], -coverage[numbers], tiers[numbers]))].tolist():
            rows = network.domains[number].rows
            if evicting and covered[rows].all():
                continue
            covered[rows] = True
            yield rows if outer is cluster.nodes.rows else np.intersect1d(rows, outer, assume_unique=True)
    if soft:
        yield outer


def _packing(cluster: Cluster, needed: Amounts) -> Packing:
    if scores := cluster.policy.scores.network:
        return scores.packing
    return Packing(1, dict.fromkeys((needed.keys() - {PODS}) or (CPU, MEMORY), 1.0))
