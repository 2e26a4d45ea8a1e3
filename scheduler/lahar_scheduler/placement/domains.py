"""Which network domains a gang or subgroup may use, in the order to try them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lahar_api.podgroup import NetworkTopology
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import Packing
from lahar_scheduler.placement.feasible_nodes import usable_rows
from lahar_scheduler.placement.fit import View, by_signature, free, slots
from lahar_scheduler.placement.fullness import fill_of_domains
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.network import Domain
from lahar_scheduler.state.nodes import Floats, Integers, Mask, Rows


def occupied_rows(members: Iterable[Member]) -> set[int]:
    return {member.row for member in members if member.state.stays}


def within_limits(handle: Handle, gang: Gang) -> bool:
    """Whether the members with nodes still keep every hard limit: a new label can move a node to another domain."""
    groups: list[tuple[NetworkTopology | None, Iterable[Member]]] = [
        (gang.topology, gang.members),
        *((each.policy.network_topology, each.members) for each in gang.members.subgroups.values()),
    ]
    searches = (
        DomainSearch(handle, topology, (), members, handle.nodes.rows)
        for topology, members in groups
        if topology and topology.mode == "hard" and any(member.assumed for member in members)
    )
    return all(len(search.permitted()) for search in searches)


class DomainSearch:
    """For members that must join their placed companions in one domain, inside the rows `outer`."""

    def __init__(
        self,
        handle: Handle,
        topology: NetworkTopology,
        members: Sequence[Member],
        companions: Iterable[Member],
        outer: Rows,
        near: Integers | None = None,
    ) -> None:
        """For a subgroup of a gang with a topology, `near` is above 0 on the rows of the gang's other pods."""
        self._near = near
        self.handle, self.topology, self.members, self.outer = handle, topology, members, outer
        self.occupied = occupied_rows(companions)
        self.needed = requests_of(members)
        self.usable = usable_rows(handle, members, outer)

    @property
    def limit(self) -> float | None:
        """The highest tier that may be used, or None if it is named and no HyperNode has that name."""
        topology = self.topology
        if topology.mode == "hard" and topology.highest_tier_name:
            return self.handle.cluster.topology.network.tiers_by_name.get(topology.highest_tier_name)
        if topology.mode == "hard" and topology.highest_tier_allowed is not None:
            return topology.highest_tier_allowed
        return np.inf

    def permitted(self) -> Rows:
        """Return the numbers of the domains within the limit that hold every pod placed so far, lowest first."""
        network, limit = self.handle.cluster.topology.network, self.limit
        if limit is None:
            return np.empty(0, np.intp)
        if not self.occupied:
            return np.flatnonzero(network.tiers <= limit)
        return np.array([each.number for each in network.holding_all(self.occupied) if each.tier <= limit], np.intp)

    def free_in_domains(self, resource: str, view: View) -> Integers:
        """Return what each domain has on the nodes that the members may use."""
        return self._sums(free(self.handle.nodes, resource, self.usable, view))

    def fits_no_empty_domain(self) -> bool:
        numbers = self.permitted()
        for resource, amount in self.needed.items():
            if len(numbers):
                numbers = numbers[self.free_in_domains(resource, View.EMPTY)[numbers] >= float(amount)]
        return not len(numbers)

    def candidates(self, all_replicas: Amounts, *, widest: bool) -> Iterator[tuple[Domain, Rows]]:
        """Yield each domain that has the sum of what the members ask for, with its rows inside `outer`.

        Lowest tier first; then one that needs no node where the gang has failed; then one that also fits the
        elastic pods, or most of them; then, for a subgroup, the nearest to the gang's other pods; then the fullest.
        With `widest`, only the top ones, full or not: they offer every node and victim that those below them do.
        """
        handle, network, numbers = self.handle, self.handle.cluster.topology.network, self.permitted()
        if not len(numbers):
            return
        fits, coverage = np.ones(len(network.domains), np.bool_), np.ones(len(network.domains))
        for resource, amount in self.needed.items():
            capacity = self.free_in_domains(resource, View.FUTURE)
            fits &= (self.free_in_domains(resource, View.EMPTY) if widest else capacity) >= float(amount)
            coverage = np.minimum(coverage, capacity / float(max(amount, all_replicas.get(resource, 0))))
        numbers = numbers[fits[numbers]]
        fill = fill_of_domains(handle.nodes, network, self.needed, self._packing())
        tiers = -network.tiers if widest else network.tiers
        keys = -fill[numbers], -self._nearness(numbers), -coverage[numbers], self._needs_failed_nodes()[numbers]
        numbers = numbers[np.lexsort((*keys, tiers[numbers]))]
        whole = len(self.outer) == len(handle.nodes.rows)
        for number in self._widest(numbers) if widest else self._unfragmented(numbers):
            domain = network.domains[number]
            yield domain, domain.rows if whole else np.intersect1d(domain.rows, self.outer, assume_unique=True)

    def _needs_failed_nodes(self) -> Mask:
        handle, gang = self.handle, self.members[0].gang
        short = np.zeros(len(handle.cluster.topology.network.domains), np.bool_)
        if gang and gang.failed_nodes:
            sound = ~handle.nodes.named(gang.failed_nodes)[self.usable]
            for resource, amount in self.needed.items():
                short |= self._sums(free(handle.nodes, resource, self.usable, View.FUTURE) * sound) < float(amount)
        return short

    def _nearness(self, numbers: Rows) -> Floats:
        """Count, for each domain, the HyperNodes around it that hold pods of the gang already."""
        network, size = self.handle.cluster.topology.network, self.handle.nodes.size
        if self.occupied or self._near is None:
            return np.zeros(len(numbers))
        return network.spread_over_rows(network.sums(self._near) > 0, size)[network.first_rows[numbers]]

    def _widest(self, numbers: Rows) -> Iterator[int]:
        seen = np.zeros(self.handle.nodes.size, np.bool_)
        for number in numbers.tolist():
            rows = self.handle.cluster.topology.network.domains[number].rows
            if not seen[rows].all():
                seen[rows] = True
                yield number

    def _unfragmented(self, numbers: Rows) -> Iterator[int]:
        """The first usually works. After it, skip those that are too fragmented, but for the nearest miss."""
        yield from numbers[:1].tolist()
        if not len(rest := numbers[1:]):
            return
        lacking = np.zeros(len(rest), np.int64)
        for batch in by_signature(self.members):
            capacity = self._sums(slots(self.handle, batch[0].signature, self.usable, View.FUTURE))
            lacking += np.maximum(len(batch) - capacity[rest], 0)
        yield from (rest[[lacking.argmin()]] if lacking.all() else rest[lacking == 0]).tolist()

    def _sums(self, by_usable_row: Integers) -> Integers:
        by_row = np.zeros(self.handle.nodes.size, np.int64)
        by_row[self.usable] = by_usable_row
        return self.handle.cluster.topology.network.sums(by_row)

    def _packing(self) -> Packing:
        stated = next(filter(None, (hook() for hook in self.handle.hooks.domain_packing)), None)
        return stated or Packing(1, dict.fromkeys((self.needed.keys() - {PODS}) or (CPU, MEMORY), 1.0))
