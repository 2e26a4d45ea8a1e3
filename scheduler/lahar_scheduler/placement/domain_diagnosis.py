"""Why no network domain takes a gang or a subgroup, in numbers."""

from collections.abc import Callable

import numpy as np

from lahar_api.keys import PARTITION_ID
from lahar_api.podgroup import Wait
from lahar_api.wording import plural, some_of
from lahar_scheduler.causes import Cause, Failure, devices_first, number, quantity
from lahar_scheduler.placement.domains import DomainSearch
from lahar_scheduler.placement.fit import View
from lahar_scheduler.state.gangs import Subgroup
from lahar_scheduler.state.network import Domain
from lahar_scheduler.state.nodes import Rows

_WAIT_OR_WIDEN = "Wait for room in one domain, raise the tier limit, or use mode soft."
_CORRECT_THE_NAME = "Correct highestTierName, or give HyperNodes that tierName."
_MEND_THE_TREE = "Create or mend HyperNodes, raise the tier limit, or use mode soft."
_SHRINK_OR_WIDEN = "Ask for less, raise the tier limit, or use mode soft."
_LACK_OF_CAPACITY = (Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOO_LARGE)


def explain_domains(search: DomainSearch, nearest: tuple[Domain, Failure] | None) -> Wait:
    """`nearest` is the domain that came closest and the failure in it, if any had the sum of the requests."""
    wait = _explain(search, nearest)
    broken = sorted(name for name, error in search.handle.cluster.topology.network.errors.items() if not error.usable)
    if not broken:
        return wait
    remedy = f"{wait.remedy} The status of a broken HyperNode says what is wrong with it."
    return Wait(wait.cause, f"{wait.message} (left out as broken: {some_of(broken)})", remedy)


def explain_subgroup(subgroup: Subgroup, fitted: int, wanted: int, explain: Callable[[], Wait]) -> Wait:
    """`fitted` of the `wanted` subgroups had been placed when this one failed."""
    noun = "partition" if subgroup.policy.match_label_keys == (PARTITION_ID,) else "subgroup"
    policy = f"of {'task' if noun == 'partition' else 'policy'} {subgroup.policy.name}" if subgroup.policy.name else ""
    name = " ".join(filter(None, (noun, "/".join(subgroup.values), policy)))
    progress = f"only {fitted} of {plural(wanted, noun)} {'fits' if fitted == 1 else 'fit'}; " if fitted else ""
    wait = explain()
    return Wait(
        wait.cause,
        f"{progress}{name}{' ' if wait.message.startswith(('needs', 'fits')) else ': '}{wait.message}",
        wait.remedy,
    )


def _explain(search: DomainSearch, nearest: tuple[Domain, Failure] | None) -> Wait:
    numbers = search.permitted()
    if search.limit is None:
        known = ", ".join(sorted(filter(None, search.handle.cluster.topology.network.tiers_by_name)))
        message = f"no HyperNode has the tier name {search.topology.highest_tier_name}"
        return Wait(Cause.TOPOLOGY, f"{message}; the names are: {known}" if known else message, _CORRECT_THE_NAME)
    if not len(numbers):
        holding = "holds all the pods that are already placed" if search.occupied else "has any nodes"
        return Wait(Cause.TOPOLOGY, f"no {_within_limit(search)} {holding}", _MEND_THE_TREE)
    widest = search.handle.cluster.topology.network.domains[numbers[-1]]
    place = _tier_name(search, widest) or _within_limit(search)
    beside = " beside the pods that are already placed" if search.occupied else ""
    if nearest:
        inner = nearest[1].explain()
        message = f"fits in no single {place}{beside}. In hyperNode {nearest[0].name}: {inner.message}"
        if inner.cause in _LACK_OF_CAPACITY:
            return Wait(Cause.TOPOLOGY, message, _WAIT_OR_WIDEN)
        return Wait(inner.cause, message, inner.remedy)
    return _too_little(search, numbers, f"in one {place}{beside}")


def _too_little(search: DomainSearch, numbers: Rows, where: str) -> Wait:
    needed = search.needed
    for view in (View.EMPTY, View.FUTURE):
        capacity = {resource: search.free_in_domains(resource, view)[numbers] for resource in needed}
        covered = np.minimum.reduce([capacity[resource] / float(amount) for resource, amount in needed.items()])
        best = int(np.lexsort((-search.handle.cluster.topology.network.tiers[numbers], -covered))[0])
        if covered[best] >= 1:
            continue
        domain = search.handle.cluster.topology.network.domains[numbers[best]]
        resource = next(each for each in devices_first(needed) if capacity[each][best] < needed[each])
        noun = _tier_name(search, domain)
        name = f"{'largest' if view is View.EMPTY else 'best'}{f' {noun}' if noun else ''}, {domain.name},"
        amount = f"{number(resource, capacity[resource][best])} {'in all' if view is View.EMPTY else 'free'}"
        on = "" if np.isin(domain.rows, search.usable).all() else " on the nodes that it may use"
        remedy = _SHRINK_OR_WIDEN if view is View.EMPTY else _WAIT_OR_WIDEN
        wanted = f"needs {quantity(resource, needed[resource])} {where}"
        return Wait(Cause.TOPOLOGY, f"{wanted}; the {name} has {amount}{on}", remedy)
    resource = devices_first(needed)[0]
    message = f"needs {quantity(resource, needed[resource])} {where}, and the gang's other pods leave no such room"
    return Wait(Cause.TOPOLOGY, message, _WAIT_OR_WIDEN)


def _tier_name(search: DomainSearch, domain: Domain) -> str:
    """Discovery names a tier after a label, such as example.com/rack."""
    return search.handle.cluster.topology.hyper_nodes[domain.name].spec.tier_name.rpartition("/")[2]


def _within_limit(search: DomainSearch) -> str:
    return "HyperNode" if search.limit == np.inf else f"HyperNode of tier {search.limit} or lower"
