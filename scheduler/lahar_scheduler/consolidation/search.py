"""Finding few gangs to move, and a new place for each, so that a waiting gang fits.

The waiter is placed as by preemption, so its filters and its topology hold. For each pod that finds no node, the node
is cleared that takes the fewest moves for each pod that then fits. Then the moved gangs are placed. If one
finds no place, the search begins again without it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lahar_api.quantities import Amounts, add_to
from lahar_scheduler.allocation import Allocation
from lahar_scheduler.around import allocate_around, narrowed
from lahar_scheduler.consolidation.movable import is_protected, running, would_come_back
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.obstacles import obstacle
from lahar_scheduler.placement.feasible_nodes import allowed_rows, usable_rows
from lahar_scheduler.placement.fit import View, fits_on, free, passes_pod_checks, passing_pod_checks, slots
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.planning.kept import Plan
from lahar_scheduler.preemption.cost import coverage, size_of
from lahar_scheduler.preemption.on_a_node import may_conflict
from lahar_scheduler.shares.limits import Limit, over_limit
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.nodes import Integers, Mask, Rows
from lahar_scheduler.state.pod_states import PENDING
from lahar_scheduler.state.signatures import Signature
from lahar_scheduler.state.transaction import Move, Transaction

MOST_GANGS_MOVED = 32
MOST_PODS_MOVED = 256
_NODES_COMPARED = 64  # For each pod, the emptiest that can be cleared. Fewer if later pods would run into the bound.

NewPlaces = dict[Gang, dict[str, Amounts]]  # Amounts by node.


class Bound(NamedTuple):
    nodes: int  # How often a node may be looked at.
    trials: int


class _Clearing(NamedTuple):
    """The gangs that must leave a row. It sorts by its cost."""

    cost: tuple[float, ...]
    node: str
    row: int
    gangs: list[Gang]


class Search:
    domains_compared = 8

    def __init__(
        self,
        handle: Handle,
        transaction: Transaction,
        waiter: Gang,
        may_move: Callable[[Gang], bool],
        bound: Bound,
        *,
        marked_only: bool,
    ) -> None:
        self._handle, self._cluster, self._transaction = handle, handle.cluster, transaction
        self._waiter, self._may_move, self._bound, self._marked_only = waiter, may_move, bound, marked_only
        self._start = transaction.mark()
        self._heeded = handle.cluster.withheld.restraining(waiter)
        # A gang that is ahead in line counts on what runs on its nodes to end there.
        self._planned = {row for each in self._heeded if isinstance(each, Plan) for row in each.rows}
        self._pods: dict[Gang, list[Member]] = {}  # Of each gang that was looked at; none if it must stay.
        self._slots: dict[Signature, tuple[Integers, int]] = {}
        self.nodes_seen = 0

    def run(self, members: list[Member], limits: list[Limit]) -> NewPlaces | None:
        """Leave the members nominated and the moved gangs leaving, or return None with the transaction unchanged."""
        handle, transaction = self._handle, self._transaction
        if over_limit(self._waiter, narrowed(limits, self._heeded), members) or not self._enough_is_free(members):
            return None
        for _ in range(self._bound.trials):
            with transaction.hiding(self._heeded):
                if Placer(handle, transaction, self._waiter, View.FUTURE, self).place(members):
                    return None
                self._reprieve(members)
            moving = self._moving()
            places = self._new_places(moving)
            if moving and len(places) == len(moving):
                return places
            transaction.undo(self._start)
            if not moving:
                break
            self._pods[next(gang for gang in moving if gang not in places)] = []
        return None

    @property
    def looked_at(self) -> Iterable[Gang]:
        """The gangs on the nodes that it tried to clear."""
        return self._pods.keys()

    # What `Placer` asks of an `Evictor`.

    def search_on(self, rows: Rows) -> Callable[[Member, int], int | None]:
        return partial(self._free_a_row, rows)

    def cost(self, mark: int) -> tuple[int, int]:
        moves = self._transaction.victims(mark)
        return len({move.member.gang for move in moves}), len(moves)

    @cached_property
    def _worth_a_look(self) -> Mask:
        rows = np.full(self._handle.nodes.size, not self._marked_only)
        rows[[each.row for gang in self._cluster.gangs.movable for each in running(gang)]] = True
        return rows

    def _enough_is_free(self, members: list[Member]) -> bool:
        nodes = self._handle.nodes
        rows = usable_rows(self._handle, members, nodes.rows)
        with self._transaction.hiding(self._heeded):
            return all(free(nodes, name, rows, View.FUTURE).sum() >= n for name, n in requests_of(members).items())

    def _moving(self) -> dict[Gang, list[Move]]:
        """Return the gangs that are leaving, those with the largest pods first."""
        found: dict[Gang, list[Move]] = {}
        for move in self._transaction.victims(self._start):
            assert move.member.gang
            found.setdefault(move.member.gang, []).append(move)
        total = self._handle.nodes.total
        sizes = {gang: max(size_of(each.signature.requests, total) for each in self._pods[gang]) for gang in found}
        return {gang: found[gang] for gang in sorted(found, key=lambda gang: (-sizes[gang], gang.key))}

    def _free_a_row(self, rows: Rows, member: Member, to_come: int) -> int | None:
        handle, transaction, requests = self._handle, self._transaction, member.signature.requests
        has_capacity = slots(handle, member.signature, rows, View.FUTURE) > 0
        if len(freed := rows[passing_pod_checks(handle, member, rows, View.FUTURE, has_capacity)]):
            return int(freed[0])  # A gang that leaves another node had pods here too.
        rows = rows[~has_capacity & self._worth_a_look[rows] & (slots(handle, member.signature, rows, View.EMPTY) > 0)]
        covered = np.minimum.reduce([free(handle.nodes, name, rows, View.FUTURE) / n for name, n in requests.items()])
        options: list[_Clearing] = []
        compared = min(_NODES_COMPARED, 1 + (self._bound.nodes - self.nodes_seen) // (2 * to_come))
        for row in rows[np.lexsort((-handle.nodes.tie_break[rows], -covered))].tolist():
            if len(options) == compared or self.nodes_seen == self._bound.nodes:
                break
            if option := self._clearing(row, requests, to_come):
                options.append(option)
        for option in sorted(options):
            mark, row = transaction.mark(), option.row
            if (
                all(map(self._lift, option.gangs))
                and fits_on(handle, member.signature, row, View.FUTURE)
                and passes_pod_checks(handle, member, row, View.FUTURE)
            ):
                return row
            transaction.undo(mark)
        return None

    def _clearing(self, row: int, requests: Amounts, to_come: int) -> _Clearing | None:
        """Take the gang that covers most of what lacks, until nothing does. This only counts, and changes nothing."""
        self.nodes_seen += 1
        offers: dict[Gang, list[Member]] = {}
        for member in self._cluster.pods.on_row[row]:
            if member.state.stays and member.gang and self._pods_of(member.gang):
                offers.setdefault(member.gang, []).append(member)
        offered = {gang: requests_of(pods) for gang, pods in offers.items() if self._fit_elsewhere(pods, row)}
        lacking = {name: n - int(self._handle.nodes.column(name).future[row]) for name, n in requests.items()}
        gangs = []

        def rank(gang: Gang) -> tuple[object, ...]:
            covers = sum(coverage(offered[gang], {name: n}) for name, n in lacking.items())
            return -covers, len(self._pods[gang]), size_of(offered[gang], self._handle.nodes.total), gang.key

        while lacking := {name: n for name, n in lacking.items() if n > 0}:
            if not offered:
                return None
            gangs.append(best := min(offered, key=rank))
            add_to(lacking, offered.pop(best), -1)
        if not gangs or not self._fit_elsewhere([each for gang in gangs for each in offers[gang]], row):
            return None
        pods = [each for gang in gangs for each in self._pods[gang]]
        served = min(to_come, max(1, self._slots_gained(pods, requests))) if to_come > 1 else 1
        size = size_of(requests_of(pods), self._handle.nodes.total)
        start = min(gang.lifecycle.run.started_at or 0 for gang in gangs)  # The less work is lost, the better.
        cost = len(gangs) / served, len(pods) / served, max(gang.priority for gang in gangs), size, -start
        return _Clearing(cost, self._handle.nodes.names[row], row, gangs)

    def _pods_of(self, gang: Gang) -> list[Member]:
        if gang not in self._pods:
            able = gang is not self._waiter and gang.members.placed <= MOST_PODS_MOVED and self._may_move(gang)
            pods = running(gang) if able and would_come_back(self._cluster, gang) else []
            stays = any(each.row in self._planned for each in pods)
            self._pods[gang] = [] if stays or is_protected(self._handle, Transaction(self._cluster), pods) else pods
        return self._pods[gang]

    def _fit_elsewhere(self, pods: Sequence[Member], row: int) -> bool:
        """A quick test, so that no trial is spent on pods for which no other node had capacity when first asked."""
        handle = self._handle
        for member in pods:
            if member.signature not in self._slots:
                rows, by_row = allowed_rows(handle, member, handle.nodes.rows), np.zeros(handle.nodes.size, np.int64)
                by_row[rows] = slots(handle, member.signature, rows, View.FUTURE)
                self._slots[member.signature] = by_row, int(by_row.sum())
        counts = Counter(member.signature for member in pods)
        return all(n <= self._slots[each][1] - self._slots[each][0][row] for each, n in counts.items())

    def _slots_gained(self, leaving: Iterable[Member], requests: Amounts) -> int:
        column, gained = self._handle.nodes.column, 0
        for row, freed in _by_row(leaving).items():
            left = {name: int(column(name).future[row]) for name in requests}
            before = min(left[name] // n for name, n in requests.items())
            gained += max(0, min((left[name] + freed.get(name, 0)) // n for name, n in requests.items())) - max(
                0, before
            )
        return gained

    def _lift(self, gang: Gang) -> bool:
        """A disruption budget may allow each of two gangs to go, but not both."""
        (gangs, count), pods = self.cost(self._start), self._pods[gang]
        too_many = gangs == MOST_GANGS_MOVED or count + len(pods) > MOST_PODS_MOVED
        if too_many or is_protected(self._handle, self._transaction, pods):
            return False
        for member in pods:
            self._transaction.evict(member)
        return True

    def _reprieve(self, members: list[Member]) -> None:
        """Put back the gangs that later choices have made it needless to move."""
        transaction, column, needed = self._transaction, self._handle.nodes.column, _by_row(members)
        plain = all(member.plain for member in members)
        for moves in self._moving().values():
            if not plain and any(may_conflict(move.member) for move in moves):
                continue
            mark = transaction.mark()
            for move in moves:
                transaction.move(*move)
            if any(column(name).future[move.row] < 0 for move in moves for name in needed.get(move.row, ())):
                transaction.undo(mark)

    def _new_places(self, gangs: Iterable[Gang]) -> NewPlaces:
        """Place the old pods in trial, as their replacements will be. Stop at the first gang that does not fit."""
        handle, transaction, mark = self._handle, self._transaction, self._transaction.mark()
        places: NewPlaces = {}
        for member in (each for gang in gangs for each in self._pods[gang]):
            transaction.move(member, PENDING)
        for gang in gangs:
            if obstacle(handle, gang):
                break
            pods = self._pods[gang]
            # It starts afresh, so it may no longer end before a maintenance window.
            transaction.on_undo(gang.lifecycle.restart_in_trial())
            # The waiter's own plan ends with the move, and those behind it are made again.
            heeded = [each for each in handle.cluster.withheld.restraining(gang) if each.firm]
            heeded += [each for each in self._heeded if not each.firm]
            limits = handle.limits_of(gang, with_soft=False)
            found = allocate_around(handle, transaction, heeded, gang, pods, _all_or_none(pods), limits)
            if not isinstance(found, Allocation):
                break
            places[gang] = {handle.nodes.names[row]: amounts for row, amounts in _by_row(pods).items()}
        transaction.undo(mark)
        return places


def _all_or_none(pods: list[Member]) -> Callable[[list[Member]], list[Member] | None]:
    return lambda candidates: candidates if len(candidates) == len(pods) else None


def _by_row(members: Iterable[Member]) -> dict[int, Amounts]:
    amounts: dict[int, Amounts] = {}
    for member in members:
        add_to(amounts.setdefault(member.row, {}), member.signature.requests)
    return amounts
