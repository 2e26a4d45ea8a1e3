"""The gangs that were tried in vain, and which of them to try again when capacity is freed.

Equal gangs would get the same verdict, so only the first of an equivalence class is tried. Those first gangs are grouped
in bands that could get the same capacity, so that a band which can get too little is passed over as a whole. A gang that
is passed over is still tried when its reason is renewed.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from lahar_api.quantities import Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.queue.equivalence import equivalence_class
from lahar_scheduler.queue.needs import Need, Offer, need_of
from lahar_scheduler.queue.order import own_order
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.lifecycle import Fit

# A gang that cannot start yet may still be admitted, or have others moved for it. So many of each band get that chance.
_TRIED_ON_SUMS = 8


@dataclass(slots=True)
class _Entry:
    equivalence_class: Hashable
    order: SortKey
    need: Need | None
    band: Hashable
    explained_at: int  # The value of `Changes.count` when its reason was worded.
    infeasible_at: object  # What the nodes were like when it could not fit even the empty cluster.
    on_sums: bool = True


@dataclass(slots=True)
class _Band:
    gangs: list[tuple[SortKey, Gang]] = field(default_factory=list)
    amounts: dict[str, Counter[int]] = field(default_factory=dict)  # How many gangs need how much.

    def change(self, gang: Gang, entry: _Entry, sign: int) -> None:
        _change(self.gangs, entry.order, gang, sign)
        for resource, amount in entry.need.total.items() if entry.need else ():
            counts = self.amounts.setdefault(resource, Counter())
            counts[amount] += sign
            if not counts[amount]:
                del counts[amount]

    def least(self) -> Amounts:
        return {resource: min(counts) for resource, counts in self.amounts.items() if counts}


class Unschedulable:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._entries: dict[Gang, _Entry] = {}  # The oldest reason first.
        self._classes: dict[Hashable, list[tuple[SortKey, Gang]]] = {}
        self._bands: dict[Hashable, _Band] = {}

    def add(self, gang: Gang, *, explained: bool) -> Gang | None:
        """Return the next of the gang's former equivalence class, if it has left that."""
        handle, old, need = self._handle, self._entries.get(gang), need_of(self._handle, gang)
        key, order = equivalence_class(handle, gang), own_order(handle, gang)
        band = gang.pools, gang.priority, gang.ready, gang.lifecycle.left_out_of_shares, need and frozenset(need.total)
        infeasible_at = self._nodes_now() if gang.lifecycle.fit is Fit.INFEASIBLE else None
        entry = _Entry(key, order, need, band, handle.cluster.changes.count if explained else -1, infeasible_at)
        if not (old and (old.equivalence_class, old.order) == (key, order)):
            successor = self.remove(gang)
            self._entries[gang] = entry
            self._change_class(gang, entry, 1)
            return successor
        if (old.need, old.band) != (need, band) and self._classes[key][0][1] is gang:
            self._change_band(gang, old, -1)
            self._change_band(gang, entry, 1)
        if explained:
            del self._entries[gang]
        else:
            entry.explained_at = old.explained_at
        self._entries[gang] = entry
        return None

    def remove(self, gang: Gang) -> Gang | None:
        """Return the first that is left of its equivalence class."""
        if (entry := self._entries.get(gang)) is None:
            return None
        self._change_class(gang, entry, -1)
        del self._entries[gang]
        left = self._classes.get(entry.equivalence_class)
        return left[0][1] if left else None

    def outdated(self) -> Iterator[Gang]:
        """Yield the gangs whose reason may no longer be true, the oldest reason first."""
        for gang, entry in self._entries.items():
            if entry.explained_at == self._handle.cluster.changes.count:
                return
            yield gang

    def worth_trying(self) -> list[Iterator[Gang]]:
        """Return each band's gangs that may fit, in order. A gang is judged only when it is asked for."""
        return [self._worth_trying_in(band) for band in self._bands.values()]

    def is_futile(self, gang: Gang) -> bool:
        entry = self._entries.get(gang)
        if not (entry and entry.need):
            return False
        return not self._may_get_on(gang, entry, Offer(self._handle, gang, entry.need.total))

    def _worth_trying_in(self, band: _Band) -> Iterator[Gang]:
        changes, offer, offered_at, found = self._handle.cluster.changes, None, -1, 0
        for _, gang in list(band.gangs):
            self._handle.cluster.checkpoint()
            if (entry := self._entries.get(gang)) is None:
                continue
            if entry.need and (offer is None or offered_at != changes.count):
                offer, offered_at = Offer(self._handle, gang, least := band.least()), changes.count
                if not (gang.lifecycle.left_out_of_shares or offer.has_sums(least) or offer.has_victims):
                    return
            entry.on_sums = found < _TRIED_ON_SUMS
            if offer is None or self._may_get_on(gang, entry, offer):
                found += 1
                yield gang
            else:
                entry.on_sums = True

    def _may_get_on(self, gang: Gang, entry: _Entry, offer: Offer) -> bool:
        need = entry.need
        if need is None or (entry.on_sums and gang.lifecycle.left_out_of_shares):
            return True
        if entry.infeasible_at is not None and entry.infeasible_at == self._nodes_now():
            return False
        fits = offer.has_sums(need.total) and (entry.on_sums or offer.has_node_and_quota(need))
        return (fits and offer.is_not_withheld(gang, need.total)) or offer.has_victims

    def _nodes_now(self) -> object:
        nodes = self._handle.nodes
        return nodes.version, *nodes.total.values()

    def _change_class(self, gang: Gang, entry: _Entry, sign: int) -> None:
        gangs = self._classes.setdefault(entry.equivalence_class, [])
        before = gangs[0][1] if gangs else None
        _change(gangs, entry.order, gang, sign)
        after = gangs[0][1] if gangs else None
        if not gangs:
            del self._classes[entry.equivalence_class]
        for first, change in ((before, -1), (after, 1)) if before is not after else ():
            if first:
                self._change_band(first, self._entries[first], change)

    def _change_band(self, gang: Gang, entry: _Entry, sign: int) -> None:
        band = self._bands.setdefault(entry.band, _Band())
        band.change(gang, entry, sign)
        if not band.gangs:
            del self._bands[entry.band]


def _change(gangs: list[tuple[SortKey, Gang]], order: SortKey, gang: Gang, sign: int) -> None:
    if sign > 0:
        insort(gangs, (order, gang))
    else:
        del gangs[bisect_left(gangs, (order,))]
