"""Choosing, for each pod that finds no node, the node that is cheapest to free."""

from collections.abc import Callable, Iterator

from lahar_scheduler.placement.fit import View, fits_on, passes_pod_checks
from lahar_scheduler.preemption.cost import Cost, broken_by
from lahar_scheduler.preemption.on_a_node import free_node
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Rows

# Up to this many nodes all are compared. Beyond it, those of the cheapest gangs are, until enough can be freed.
_ALL_NODES_COMPARED = 100
_WORKABLE_NODES_COMPARED = 6


class VictimSearch:
    """What placement calls on when a pod finds no node."""

    def __init__(self, victims: Victims) -> None:
        self.domains_compared = victims.eviction.domains_compared
        self._victims = victims

    def search_on(self, rows: Rows) -> Callable[[Member, int], int | None]:
        return _NodeSearch(self._victims, rows).free_a_row

    def cost(self, mark: int) -> Cost:
        return self._victims.cost(mark)


class _NodeSearch:
    """Serves pods of one signature, so a node's price holds from one pod to the next, unless victims change it."""

    def __init__(self, victims: Victims, rows: Rows) -> None:
        self._victims = victims
        self._transaction = victims.transaction
        self._rows = rows
        self._in_scope = victims.handle.nodes.mask_of(rows)
        self._unseen = self._candidate_rows()
        self._prices: dict[int, Cost] = {}
        self._changed: set[int] = set()
        self._doomed: list[Member] = []  # Pods of the gangs that this search has broken.
        self._elastic_exhausted = False  # All the nodes with elastic pods have been seen.

    def free_a_row(self, member: Member, to_come: int) -> int | None:
        if len(self._rows) > _ALL_NODES_COMPARED and (row := self._swap(member)) is not None:
            return row
        tie_break = self._victims.handle.nodes.tie_break
        while True:
            self._survey(member, to_come)
            if not self._prices:
                return None
            row = min(self._prices, key=lambda each: (self._prices[each], -tie_break[each]))
            mark, expected = self._transaction.mark(), self._prices.pop(row)
            self._changed.add(row)
            if (cost := self._free(member, row, to_come)) and cost <= expected:
                # The other pods of a gang that is now broken cost nothing.
                mates = (mate for gang in broken_by(self._victims.since(mark)) for mate in gang.members)
                self._doomed += (mate for mate in mates if mate.state.stays and self._in_scope[mate.row])
                self._changed.update(mate.row for mate in self._doomed if mate.state.stays)
                return row
            self._transaction.undo(mark)  # Earlier victims have made this node dearer.

    def _swap(self, member: Member) -> int | None:
        """Taking the place of an equal pod of a broken gang is as cheap as it gets, so no node needs pricing."""
        while self._doomed:
            mate, mark = self._doomed.pop(), self._transaction.mark()
            row, handle = mate.row, self._victims.handle
            if mate.signature.requests == member.signature.requests and self._victims.take(mate):
                if fits_on(handle, member.signature, row, View.FUTURE) and passes_pod_checks(
                    handle, member, row, View.FUTURE
                ):
                    self._changed.add(row)
                    return row
                self._transaction.undo(mark)
        return None

    def _survey(self, member: Member, to_come: int) -> None:
        """Price the nodes that have changed, and then new ones until there are enough to choose from."""
        while self._changed:
            self._price(member, self._changed.pop(), to_come)
        while not self._has_enough() and (row := next(self._unseen, None)) is not None:
            self._price(member, row, to_come)

    def _has_enough(self) -> bool:
        return (
            len(self._rows) > _ALL_NODES_COMPARED
            and len(self._prices) >= _WORKABLE_NODES_COMPARED
            and (self._elastic_exhausted or any(not cost.gangs_broken for cost in self._prices.values()))
        )

    def _price(self, member: Member, row: int, to_come: int) -> None:
        self._victims.handle.cluster.checkpoint()
        mark = self._transaction.mark()
        self._prices.pop(row, None)
        if cost := self._free(member, row, to_come):
            self._prices[row] = cost
        self._transaction.undo(mark)

    def _free(self, member: Member, row: int, to_come: int) -> Cost | None:
        mark, requests = self._transaction.mark(), member.signature.requests
        if not free_node(self._victims, member, row, to_come):
            return None
        column = self._victims.handle.nodes.column
        served = min(to_come, *(int(column(name).future[row]) // amount for name, amount in requests.items()))
        still_needed = {name: amount * to_come for name, amount in requests.items()} if served < to_come else {}
        return self._victims.cost(mark, still_needed, served)

    def _candidate_rows(self) -> Iterator[int]:
        if len(self._rows) <= _ALL_NODES_COMPARED:
            yield from self._rows.tolist()
            return
        entitlement, written_off = self._victims.entitlement, self._victims.written_off
        cheap = [*sorted(written_off or (), key=lambda gang: gang.key), *entitlement.victim_gangs(with_elastic=True)]
        left = self._in_scope.copy()
        for gangs in (cheap, filter(self._victims.breakable, entitlement.victim_gangs(with_elastic=False))):
            for gang in gangs:
                rows = sorted({member.row for member in gang.members if member.state.stays and left[member.row]})
                left[rows] = False
                yield from rows
            self._elastic_exhausted = True
