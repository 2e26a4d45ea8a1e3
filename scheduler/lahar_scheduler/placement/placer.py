"""Placing chosen members of a gang: in a domain, each subgroup in its own, then shape by shape."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lahar_api.podgroup import NetworkTopology
from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Failure
from lahar_scheduler.placement.batches import Evictor, Shortfall, place, place_batch
from lahar_scheduler.placement.diagnosis import explain_domains, explain_shortfall
from lahar_scheduler.placement.domains import occupied_rows, scopes
from lahar_scheduler.placement.node_rules import allowed_rows
from lahar_scheduler.placement.packing import pack
from lahar_scheduler.placement.room import View, has_room, neighbourly, slots
from lahar_scheduler.state.gangs import Gang, Subgroup
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Floats, Rows
from lahar_scheduler.state.shapes import Shape
from lahar_scheduler.state.transaction import Transaction

Batch = tuple[list[Member], Rows]

_MOST_SHAPES_PACKED = 32


class Placer:
    """Each step either places all of its members or leaves the transaction as it found it."""

    def __init__(
        self,
        transaction: Transaction,
        gang: Gang,
        view: View,
        evictor: Evictor | None = None,
        bias: Floats | None = None,
    ) -> None:
        """`bias` is added to the score of each row."""
        self._bias = bias
        self._transaction = transaction
        self._cluster = transaction.cluster
        self._gang = gang
        self._view = view
        self._evictor = evictor

    def place(self, members: list[Member]) -> Failure | None:
        gang, rows = self._gang, self._cluster.nodes.rows
        if gang.topology is None:
            return self._place_subgroups(members, rows)
        return self._in_a_domain(gang.topology, members, gang.members, gang.all_replicas, rows, self._place_subgroups)

    def _in_a_domain(
        self,
        topology: NetworkTopology,
        members: list[Member],
        companions: Iterable[Member],
        all_replicas: Amounts,
        outer: Rows,
        place_on: Callable[[list[Member], Rows], Failure | None],
    ) -> Failure | None:
        cluster, evictor, mark = self._cluster, self._evictor, self._transaction.mark()
        occupied = occupied_rows(companions)
        failures, workable = [], []
        for rows in scopes(cluster, topology, members, occupied, all_replicas, outer, evicting=bool(evictor)):
            if failure := place_on(members, rows):
                failures.append(failure)
            elif evictor is None or topology.mode == "soft":
                return None
            else:
                workable.append((evictor.cost(mark), rows))
                self._transaction.undo(mark)
                if len(workable) == evictor.domains_compared:
                    break
        if workable:
            return place_on(members, min(workable, key=lambda option: option[0])[1])
        if topology.mode == "soft":
            return failures[-1]
        nearest = min(failures, key=lambda failure: len(failure.culprits), default=None)
        explain = partial(explain_domains, cluster, topology, members, occupied, outer, nearest)
        return replace(nearest, explain=explain) if nearest else Failure(explain, members, general=not occupied)

    def _place_subgroups(self, members: list[Member], rows: Rows) -> Failure | None:
        constrained: dict[Subgroup, list[Member]] = {}
        others = []
        for member in members:
            if member.subgroup and member.subgroup.policy.network_topology:
                constrained.setdefault(member.subgroup, []).append(member)
            else:
                others.append(member)
        mark = self._transaction.mark()
        fitted: list[Member] = []
        for subgroup, mates in constrained.items():
            topology = subgroup.policy.network_topology
            assert topology
            if failure := self._in_a_domain(topology, mates, subgroup.members, {}, rows, self._place_shapes):
                self._transaction.undo(mark)
                return Failure(failure.explain, mates, fitted, general=not subgroup.counted)
            fitted += mates
        if others and (failure := self._place_shapes(others, rows)):
            self._transaction.undo(mark)
            return replace(failure, fitted=[*fitted, *failure.fitted])
        return None

    def _place_shapes(self, members: list[Member], rows: Rows) -> Failure | None:
        """Try by score; then with the shape that failed first; then by a search for any packing."""
        batches = self._batches(members, rows)
        if (first := self._place_batches(batches)) is None:
            return None
        position, shortfall = first
        if position and not self._place_batches([batches[position], *batches[:position], *batches[position + 1 :]]):
            return None
        if 1 < len(batches) <= _MOST_SHAPES_PACKED and self._place_packed(batches):
            return None
        explain = partial(explain_shortfall, self._cluster, shortfall, members, rows)
        fitted = [member for batch, _ in batches[:position] for member in batch]
        culprits = shortfall.members[shortfall.fitted :]
        if culprits[0].claims and shortfall.refusals:
            return Failure(explain, culprits[:1], general=False)
        return Failure(explain, culprits, [*fitted, *shortfall.members[: shortfall.fitted]])

    def _batches(self, members: list[Member], rows: Rows) -> list[Batch]:
        """Pods that need others beside them go last; of the rest, the shape with the fewest possible nodes first."""
        cluster = self._cluster
        by_shape: dict[Shape, list[Member]] = {}
        for member in members:
            by_shape.setdefault(member.shape, []).append(member)
        batches = [(batch, allowed_rows(cluster, batch[0], rows)) for batch in by_shape.values()]

        def difficulty(batch: Batch) -> tuple[bool, int, int]:
            first, allowed = batch[0][0], batch[1]
            needs = (cluster.neighbours.selections[rule.key] for rule in first.shape.rules if rule.kind == "needs")
            room = slots(cluster, first.shape, allowed, View.EMPTY if self._evictor else self._view)
            return any(each not in first.selections for each in needs), int(np.count_nonzero(room)), int(room.sum())

        return sorted(batches, key=difficulty) if len(batches) > 1 else batches

    def _place_batches(self, batches: Sequence[Batch]) -> tuple[int, Shortfall] | None:
        mark = self._transaction.mark()
        for position, (members, rows) in enumerate(batches):
            close_to = self._close_to(members[0], rows)
            if shortfall := place_batch(
                self._transaction, members, rows, self._view, self._evictor, close_to, self._bias
            ):
                self._transaction.undo(mark)
                return position, shortfall
        return None

    def _close_to(self, member: Member, rows: Rows) -> set[int] | None:
        """Return the rows to stay near, or None if the network does not matter among these rows."""
        subgroup = member.subgroup if member.subgroup and member.subgroup.policy.network_topology else None
        if not (subgroup or self._gang.topology) or not len(rows):
            return None
        lowest = self._cluster.network.holding(int(rows[0]))[:1]
        if lowest and len(rows) <= len(lowest[0].rows) and np.isin(rows, lowest[0].rows, kind="table").all():
            return None
        return occupied_rows((subgroup or self._gang).members)

    def _place_packed(self, batches: Sequence[Batch]) -> bool:
        cluster, view, mark = self._cluster, self._view, self._transaction.mark()
        if (rows := pack(cluster, batches, view)) is None:
            return False
        for member in (member for members, _ in batches for member in members):
            row = rows[member]
            welcome = neighbourly(cluster, member, np.array([row]), view, np.ones(1, np.bool_))[0]
            if not (welcome and has_room(cluster, member.shape, row, view)):
                self._transaction.undo(mark)
                return False
            place(self._transaction, member, row, view)
        return True
