"""The gangs that were tried in vain, and which of them to try again when capacity is freed.

Equal gangs would get the same verdict, so only the first of an equivalence class is tried. Those first gangs are
grouped in bands that could get the same capacity, so that a band which can get too little is passed over as a whole.
A gang that is passed over is still tried when its reason is renewed.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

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
    absent: list[str]  # The resources that it needs, and of which the cluster had none.
    on_sums: bool = True  # How it was judged when it was activated, and so is again before its attempt.


class _Least:
    """The least of each resource among amounts that come and go."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[int]] = defaultdict(Counter)

    def change(self, amounts: Amounts, sign: int) -> None:
        for resource, amount in amounts.items():
            counts = self._counts[resource]
            counts[amount] += sign
            if not counts[amount]:
                del counts[amount]

    def get(self) -> Amounts:
        return {resource: min(counts) for resource, counts in self._counts.items() if counts}


class _Band:
    def __init__(self) -> None:
        self.gangs: list[tuple[SortKey, Gang]] = []
        self._least = [_Least() for _ in Need._fields]

    def change(self, gang: Gang, entry: _Entry, sign: int) -> None:
        _change(self.gangs, entry.order, gang, sign)
        for least, amounts in zip(self._least, entry.need or (), strict=False):
            least.change(amounts, sign)

    def least(self) -> Need:
        return Need(*(least.get() for least in self._least))


class Unschedulable:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._entries: dict[Gang, _Entry] = {}  # The oldest reason first.
        self._classes: dict[Hashable, list[tuple[SortKey, Gang]]] = {}
        self._bands: dict[Hashable, _Band] = defaultdict(_Band)

    def add(self, gang: Gang, *, explained: bool) -> Gang | None:
        """Return the next of the gang's former equivalence class, if it has left that."""
        handle, old, need = self._handle, self._entries.get(gang), need_of(self._handle, gang)
        key, order = equivalence_class(handle, gang), own_order(handle, gang)
        lifecycle, total = gang.lifecycle, handle.nodes.total
        infeasible_at = self._nodes_now() if lifecycle.fit is Fit.INFEASIBLE else None
        absent = [name for name, n in need.total.items() if n and not total.get(name)] if need and infeasible_at else []
        need = None if absent else need  # Users can name any number of such resources, and each would make a band.
        resources = need and tuple(map(frozenset, need))
        claim = gang.priority, gang.ready, lifecycle.eviction is None  # These decide whom it may evict.
        band = gang.pools, claim, lifecycle.left_out_of_shares, resources, bool(absent)
        entry = _Entry(key, order, need, band, handle.cluster.changes.count if explained else -1, infeasible_at, absent)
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
        on_sums, entry.on_sums = entry.on_sums, True
        return not self._may_get_on(gang, entry, Offer(self._handle, gang, entry.need), on_sums=on_sums)

    def _worth_trying_in(self, band: _Band) -> Iterator[Gang]:
        changes, offer, judged_at, found = self._handle.cluster.changes, None, None, 0
        for _, gang in list(band.gangs):
            self._handle.cluster.checkpoint()
            if (entry := self._entries.get(gang)) is None or _waits_only_for_its_pods(gang):
                continue
            on_sums = found < _TRIED_ON_SUMS
            if entry.absent and not (on_sums or all(map(self._handle.nodes.total.get, entry.absent))):
                continue
            if entry.need and judged_at != (changes.count, on_sums):
                judged_at, least = (changes.count, on_sums), band.least()
                offer = Offer(self._handle, gang, least)
                if not (_is_enough(offer, gang, least, on_sums=on_sums) or offer.has_victims):
                    return
            if offer is None or self._may_get_on(gang, entry, offer, on_sums=on_sums):
                found, entry.on_sums = found + 1, on_sums
                yield gang

    def _may_get_on(self, gang: Gang, entry: _Entry, offer: Offer, *, on_sums: bool) -> bool:
        need = entry.need
        if need is None or (on_sums and gang.lifecycle.left_out_of_shares):
            return True
        if entry.infeasible_at is not None and entry.infeasible_at == self._nodes_now():
            return False
        fits = _is_enough(offer, gang, need, on_sums=on_sums) and offer.is_not_withheld(gang, need.total)
        return fits or offer.has_victims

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
        band = self._bands[entry.band]
        band.change(gang, entry, sign)
        if not band.gangs:
            del self._bands[entry.band]


def _waits_only_for_its_pods(gang: Gang) -> bool:
    """Capacity is of no use to it, and each pod that comes requeues it."""
    return gang.lifecycle.admitted and not (gang.members or gang.job)


def _is_enough(offer: Offer, gang: Gang, need: Need, *, on_sums: bool) -> bool:
    if on_sums:
        return gang.lifecycle.left_out_of_shares or offer.has_sums(need.total)
    return offer.has_sums(need.total) and offer.has_node_and_quota(need)


def _change(gangs: list[tuple[SortKey, Gang]], order: SortKey, gang: Gang, sign: int) -> None:
    if sign > 0:
        insort(gangs, (order, gang))
    else:
        del gangs[bisect_left(gangs, (order,))]
