"""On which nodes a pod's claims can be allocated. A verdict is kept until the node's devices, or their use, change."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from lahar_api.node import Taint
from lahar_scheduler.plugins.dynamic_resources.budget import BUDGET, OverBudgetError
from lahar_scheduler.plugins.dynamic_resources.devices import Device
from lahar_scheduler.plugins.dynamic_resources.inventory import Group, Inventory
from lahar_scheduler.plugins.dynamic_resources.needs import ALL, Demand, Suitability
from lahar_scheduler.plugins.dynamic_resources.search import MOST_STEPS, Candidate, Pick, Request, Search, TooManySteps
from lahar_scheduler.plugins.dynamic_resources.selectors import SelectorError, selector
from lahar_scheduler.plugins.dynamic_resources.use import Use
from lahar_scheduler.state.nodes import Integers, Mask, Rows

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# Once so many nodes have each taken all the steps, the others get a fortieth, or one pod could stall the rest.
LONG_SEARCHES = 10
_FEWER_STEPS = MOST_STEPS // 40
_KEPT = 256


class Verdict(IntEnum):
    FITS = 0
    TOO_FEW = 1
    GAVE_UP = 2
    ERROR = 3  # Of a selector.


class Matcher:
    """The devices that suit a request."""

    def __init__(self, suitability: Suitability, checkpoint: Callable[[], None]) -> None:
        self._wanted, self._checkpoint = suitability, checkpoint
        self._found: WeakKeyDictionary[Group, list[Candidate] | str] = WeakKeyDictionary()
        self.tainted: WeakKeyDictionary[Group, list[tuple[Device, Taint]]] = WeakKeyDictionary()

    def candidates(self, group: Group) -> list[Candidate]:
        if (found := self._found.get(group)) is None:
            found = self._found[group] = self._match(group)
        if isinstance(found, str):
            raise SelectorError(found)
        return found

    def _match(self, group: Group) -> list[Candidate] | str:
        wanted, found = self._wanted, []
        if error := group.errors.get(wanted.class_name):
            return f"a selector of DeviceClass {wanted.class_name} fails in pool {group.pool.name}: {error}"
        selectors, capacity = [selector(each) for each in wanted.selectors], dict(wanted.capacity)
        for device in group.by_class.get(wanted.class_name, ()):
            self._checkpoint()
            try:
                selected = all(each.matches(device) for each in selectors)
            except SelectorError as error:
                return f"a selector fails on device {device.spec.name} of pool {device.pool.name}: {error}"
            if selected and (consumes := device.consumption(capacity)) is not None:
                if taint := device.untolerated(wanted.tolerations) if device.taints else None:
                    self.tainted.setdefault(group, []).append((device, taint))
                found.append(Candidate(device, consumes, not (taint or device.spec.binding_conditions)))
        return found


@dataclass
class _Known:
    verdicts: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    found_at: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    asked_at: int = 0


class Fit:
    """One demand, on every node."""

    def __init__(self, demand: Demand, inventory: Inventory, matcher: Callable[[Suitability], Matcher]) -> None:
        self._inventory = inventory
        self._requests = [
            (claim, [(option, matcher(option.suitability)) for option in options])
            for claim, need in enumerate(demand)
            for options in need
        ]
        self._matchers = list(dict.fromkeys(each for _, options in self._requests for _, each in options))
        self._takes_all = any(option.devices == ALL for _, options in self._requests for option, _ in options)
        self._known: dict[Use | None, _Known] = {}
        self._too_costly = False
        self._empty: tuple[int, int, Rows, tuple[Mask, Rows]] | None = None

    def verdicts(self, rows: Rows, use: Use | None) -> Integers:
        """Without `use`, all devices are taken to be free."""
        if not self._too_costly:
            try:
                with BUDGET.enforced():
                    return self._verdicts(rows, use)
            except OverBudgetError:
                self._too_costly = True
        return np.full(len(rows), Verdict.ERROR.value)

    def _verdicts(self, rows: Rows, use: Use | None) -> Integers:
        inventory = self._inventory
        known = self._known.get(use) or self._known.setdefault(use, _Known())
        stamps = inventory.stamps(with_use=use is not None)
        if lacking := len(stamps) - len(known.verdicts):
            known.verdicts = np.pad(known.verdicts, (0, lacking))
            known.found_at = np.pad(known.found_at, (0, lacking), constant_values=-1)
        BUDGET.add_devices(sum(len(group.devices) for group in inventory.networked))
        for group in inventory.networked if use else ():
            if group.used_at > known.asked_at and self._matters(group):
                known.found_at[group.rows] = -1
        known.asked_at, long_searches = inventory.clock, 0
        stale = rows[stamps[rows] > known.found_at[rows]]
        alike: dict[tuple[Group, ...], Verdict] = {}  # Nodes that reach the same devices share one search.
        for row in stale.tolist():
            BUDGET.add_devices(sum(len(each.devices) for each in inventory.on_row.get(row, ()) if each.reach.node))
            groups = self._groups(row)
            if groups not in alike:
                inventory.checkpoint()
                steps = MOST_STEPS if long_searches < LONG_SEARCHES else _FEWER_STEPS
                alike[groups], _ = self._search(groups, use, steps)
                long_searches += alike[groups] is Verdict.GAVE_UP
            known.verdicts[row] = alike[groups]
        known.found_at[stale] = inventory.clock
        return known.verdicts[rows]

    def if_all_were_free(self, rows: Rows) -> tuple[Mask, Rows]:
        """Return which of all the nodes could serve the demand, and the rows on which a selector fails."""
        inventory = self._inventory
        version, size = inventory.version, len(inventory.stamps(with_use=False))
        if not (self._empty and self._empty[:2] == (version, size) and self._empty[2] is rows):
            verdicts, passes = self.verdicts(rows, None), np.zeros(size, np.bool_)
            passes[rows] = (verdicts == Verdict.FITS) | (verdicts == Verdict.GAVE_UP)
            self._empty = version, size, rows, (passes, rows[verdicts == Verdict.ERROR])
        return self._empty[3]

    def choose(self, row: int, use: Use) -> list[Pick] | None:
        return self._search(self._groups(row), use, MOST_STEPS)[1]

    def requests_on(self, row: int) -> list[Request]:
        """Raise SelectorError if a selector fails on one of the node's devices."""
        if self._too_costly:
            raise SelectorError("CEL cost limit exceeded: the selectors take too long on all devices together")
        return self._with_candidates(self._groups(row))

    def tainted(self) -> dict[Device, Taint]:
        """Return the devices, on any node, that would suit a request but for a taint."""
        found = (each for matcher in self._matchers for each in matcher.tainted.items())
        current = (some for group, some in found if group.rows and self._inventory.has(group))
        return dict(each for some in current for each in some)

    def awaits_slices(self, row: int) -> bool:
        return self._is_incomplete(self._groups(row))

    def _search(self, groups: tuple[Group, ...], use: Use | None, steps: int) -> tuple[Verdict, list[Pick] | None]:
        try:
            if self._is_incomplete(groups):
                return Verdict.TOO_FEW, None
            requests = self._with_candidates(groups)
            if use is None and self._takes_all:
                requests = [_at_its_least(each) for each in requests]
            picks = Search(requests, use or Use(), steps).run()
        except SelectorError:
            return Verdict.ERROR, None
        except TooManySteps:
            return Verdict.GAVE_UP, None
        return Verdict.TOO_FEW if picks is None else Verdict.FITS, picks

    def _is_incomplete(self, groups: tuple[Group, ...]) -> bool:
        """What "all" means is not known while a driver is still publishing."""
        return self._takes_all and not all(group.pool.complete for group in groups)

    def _with_candidates(self, groups: tuple[Group, ...]) -> list[Request]:
        def candidates(matcher: Matcher) -> list[Candidate]:
            return [each for group in groups for each in matcher.candidates(group)]

        return [Request(claim, [(one, candidates(by)) for one, by in options]) for claim, options in self._requests]

    def _groups(self, row: int) -> tuple[Group, ...]:
        return tuple(filter(self._matters, self._inventory.on_row.get(row, ())))

    def _matters(self, group: Group) -> bool:
        try:
            return any(each.candidates(group) for each in self._matchers) or self._is_incomplete((group,))
        except SelectorError:
            return True


class Fits:
    """The `Fit` of each demand that was asked about of late."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._fits: dict[Demand, Fit] = {}
        self._matchers: dict[Suitability, Matcher] = {}

    def of(self, demand: Demand) -> Fit:
        self._inventory.refresh()
        return _recent(self._fits, demand, lambda key: Fit(key, self._inventory, self._matcher))

    def _matcher(self, suitability: Suitability) -> Matcher:
        return _recent(self._matchers, suitability, lambda key: Matcher(key, self._inventory.checkpoint))


def _at_its_least(request: Request) -> Request:
    """Shareable devices that are full are not among "all", so a node may serve it only once some of them are."""
    options = [
        (option._replace(devices=option.devices or 1) if any(each.device.shareable for each in some) else option, some)
        for option, some in request.options
    ]
    return Request(request.claim, options)


def _recent(kept: dict[K, V], key: K, make: Callable[[K], V]) -> V:
    value = kept[key] = kept.pop(key, None) or make(key)
    if len(kept) > _KEPT:
        del kept[next(iter(kept))]
    return value
