"""What a claim asks for, in a form that equal claims share, and what that counts for in a queue."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from lahar_api.devices import (
    MOST_DEVICES,
    AllocationResult,
    DeviceClaim,
    DeviceSelector,
    DeviceToleration,
    ExactRequest,
    class_resource,
)
from lahar_api.quantities import Amounts, add_to, counts_thousandths
from lahar_scheduler.plugins.dynamic_resources.devices import Name, qualified, thousandths

ALL = 0  # As a count.
MOST_COMBINATIONS = 16


class Suitability(NamedTuple):
    """All that decides whether a device suits a request, whatever else is allocated."""

    class_name: str
    selectors: tuple[str, ...]
    tolerations: tuple[DeviceToleration, ...]
    capacity: tuple[tuple[str, int], ...]


class Constraint(NamedTuple):
    number: int  # In its claim.
    attribute: Name
    distinct: bool


class Option(NamedTuple):
    """One way to meet a request."""

    name: str  # As in an allocation: `request`, or `request/subrequest`.
    suitability: Suitability
    devices: int
    admin: bool
    constraints: tuple[Constraint, ...]


Need = tuple[tuple[Option, ...], ...]  # Of one claim: each request's options, the preferred one first.
Demand = tuple[Need, ...]  # Of one pod.
Positions = dict[str, int]  # By a request's name: which of its options is meant.


def need_of(claim: DeviceClaim) -> Need:
    """Raise ValueError, naming the field, for a claim that Lahar cannot allocate."""
    if not all(each.match_attribute or each.distinct_attribute for each in claim.constraints):
        raise ValueError("an entry of constraints has neither matchAttribute nor distinctAttribute")
    need = []
    for request in claim.requests:
        named = [(f"{request.name}/{each.name}", each) for each in request.first_available]
        if not (named or request.exactly):
            raise ValueError(f"request {request.name} has neither exactly nor firstAvailable")
        options = [(request.name, request.exactly)] if request.exactly else named
        need.append(tuple(_option(name, each, claim) for name, each in options))
    if (least := sum(min(each.devices or 1 for each in options) for options in need)) > MOST_DEVICES:
        raise ValueError(f"its requests count {least} devices, and Kubernetes allows a claim {MOST_DEVICES}")
    return tuple(need)


def expressions(selectors: tuple[DeviceSelector, ...]) -> tuple[str, ...]:
    if not all(each.cel for each in selectors):
        raise ValueError("an entry of selectors has no cel")
    return tuple(each.cel.expression for each in selectors if each.cel)


def options_in(demand: Demand) -> Iterator[Option]:
    return (option for need in demand for options in need for option in options)


def has_alternatives(need: Need) -> bool:
    return any(len(options) > 1 for options in need)


def narrowed(need: Need, keeps: Callable[[Option], bool]) -> Need:
    """A request keeps all its options if it would be left with none."""
    return tuple(tuple(filter(keeps, options)) or options for options in need)


def positions_to_try(needs: Iterable[Need], *, combined: bool) -> list[Positions]:
    """Return the first options of all requests, then all the second, and so on, or each combination if they are few."""
    lengths: dict[str, int] = {}
    for options in (options for need in needs for options in need if len(options) > 1):
        name = _request_of(options[0].name)
        lengths[name] = max(len(options), lengths.get(name, 0))
    if combined and 1 < math.prod(lengths.values()) <= MOST_COMBINATIONS:
        return [dict(zip(lengths, each, strict=True)) for each in product(*map(range, lengths.values()))]
    return [dict.fromkeys(lengths, position) for position in range(max(lengths.values(), default=0))]


def at_positions(need: Need, positions: Positions) -> Need:
    return tuple((options[min(positions.get(_request_of(options[0].name), 0), len(options) - 1)],) for options in need)


@lru_cache(maxsize=4096)
def least_charges(need: Need) -> Amounts:
    """Return what the claim counts for at least, however it is allocated."""
    total: Amounts = {}
    for first, *others in ([charges_of(option) for option in options] for options in need):
        add_to(total, {name: min([n, *(each.get(name, 0) for each in others)]) for name, n in first.items()})
    return {name: amount for name, amount in total.items() if amount > 0}


def charges_of(option: Option) -> Amounts:
    total: Amounts = {}
    if not option.admin:
        _charge(total, option.suitability.class_name, dict(option.suitability.capacity), option.devices or 1)
    return total


def actual_charges(need: Need, allocation: AllocationResult) -> Amounts:
    """A device counts under the class that it was asked for by."""
    options = {option.name: option.suitability for option in options_in((need,))}
    taken = (each for each in allocation.devices.results if not each.admin_access and each.request in options)
    total: Amounts = {}
    for (request, shares), devices in Counter((x.request, tuple(x.consumed_capacity.items())) for x in taken).items():
        asked, consumed = options[request], {name: thousandths(amount) for name, amount in shares}
        _charge(total, asked.class_name, consumed or dict(asked.capacity), devices)
    return total


def capacity_amounts(class_name: str, capacity: dict[str, int]) -> Amounts:
    """Return a device's capacities as queues count them. Only a fraction of a byte or a bit is lost."""
    named = ((class_resource(class_name, name), amount) for name, amount in capacity.items())
    amounts = ((name, amount if counts_thousandths(name) else amount // 1000) for name, amount in named)
    return {name: amount for name, amount in amounts if amount}


def _charge(total: Amounts, class_name: str, capacity: dict[str, int], devices: int) -> None:
    add_to(total, {class_resource(class_name): 1} | capacity_amounts(class_name, capacity), devices)


def _option(name: str, request: ExactRequest, claim: DeviceClaim) -> Option:
    if request.allocation_mode not in ("ExactCount", "All"):
        raise ValueError(f"request {name} has the allocationMode {request.allocation_mode}, which Lahar does not know")
    capacity = tuple(sorted((key, thousandths(amount)) for key, amount in request.capacity.requests.items()))
    constraints = tuple(
        Constraint(number, qualified(each.match_attribute or each.distinct_attribute), not each.match_attribute)
        for number, each in enumerate(claim.constraints)
        if applies_to(each.requests, name)
    )
    suitability = Suitability(request.device_class_name, expressions(request.selectors), request.tolerations, capacity)
    devices = ALL if request.allocation_mode == "All" else max(1, request.count)
    return Option(name, suitability, devices, request.admin_access, constraints)


def applies_to(requests: tuple[str, ...], option_name: str) -> bool:
    """Whether a constraint or a configuration that lists these requests is about the option."""
    return not requests or option_name in requests or _request_of(option_name) in requests


def _request_of(option_name: str) -> str:
    return option_name.partition("/")[0]
