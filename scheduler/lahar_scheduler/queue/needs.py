"""Bounds that spare an attempt: the least that a gang needs, and the most that it could get."""

from functools import cached_property
from typing import NamedTuple

from lahar_api.quantities import PODS, Amounts, sum_of
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.preemption.attempt import entitlements
from lahar_scheduler.queue.equivalence import is_special
from lahar_scheduler.shares.enqueue import most_admitted
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.pod_states import PENDING


class Need(NamedTuple):
    total: Amounts
    on_one_node: Amounts
    for_admission: Amounts


def need_of(handle: Handle, gang: Gang) -> Need | None:
    """Return what the gang needs to place anything, or None if an attempt can be of use even without it."""
    members, evicts = gang.members, bool(handle.policy.evictions)
    if gang.assumed or not gang.queue or is_special(handle, gang):
        return None
    if not members.pending:  # A group whose owner makes pods once it is admitted needs only that.
        return None if members or gang.job or gang.lifecycle.admitted else Need({}, {}, gang.min_resources)
    if (evicts and _may_outrank_its_own(gang)) or any(hook(gang) for hook in handle.hooks.alternatives):
        return None  # It could evict pods of its own, or ask for something else.
    requests = [signature.requests for signature in {member.signature for member in members.pending}]
    count, names = max(1, members.minimum.pods - members.counted), {name for each in requests for name in each}
    unadmitted = {} if gang.lifecycle.admitted else gang.min_resources
    if count == members.states[PENDING]:
        largest = {name: max(each.get(name, 0) for each in requests) for name in names}
        return Need({name: members.asked[name] for name in names}, largest, unadmitted)
    if evicts and any(len(each) < len(names) for each in requests):
        return None  # What it may reclaim depends on the resources of the pods that are chosen.
    smallest = {name: min(each.get(name, 0) for each in requests) for name in names}
    return Need({name: count * amount for name, amount in smallest.items()}, smallest, unadmitted)


def _may_outrank_its_own(gang: Gang) -> bool:
    if not gang.usage.allocated.get(PODS):
        return False
    members = gang.members
    highest = max(member.priority for member in members.pending)
    return highest > members.lowest_priority and any(each.state.stays and each.priority < highest for each in members)


class Offer:
    """What is within reach of a gang, and of others of its pools and priority that need `least` or more."""

    def __init__(self, handle: Handle, gang: Gang, least: Need) -> None:
        self._handle, self._gang, self._least = handle, gang, least.total or least.for_admission
        self._free = {name: handle.nodes.free(name) for name in self._least}

    def has_sums(self, total: Amounts) -> bool:
        return _within(total, self._free)

    def has_node_and_quota(self, need: Need) -> bool:
        fits = _within(need.on_one_node, self._most_on_a_node) and _within(need.total, self._quota)
        return fits and (not need.for_admission or _within(need.for_admission, self._most_admitted))

    def is_not_withheld(self, gang: Gang, total: Amounts) -> bool:
        withholdings = self._handle.cluster.withheld.restraining(gang)
        return not withholdings or _within(total, self._free, sum_of(each.kept_total for each in withholdings))

    @cached_property
    def has_victims(self) -> bool:
        gang = self._gang
        if not (self._handle.policy.evictions and gang.queue):
            return False
        claims = entitlements(self._handle, gang, list(gang.members.pending), self._least, elastic=gang.ready)
        return any(next(claim.victim_gangs(with_elastic=False), None) for _, claim in claims)

    @cached_property
    def _most_on_a_node(self) -> Amounts:
        return {name: int(self._handle.nodes.column(name).future.max()) for name in self._least}

    @cached_property
    def _most_admitted(self) -> Amounts:
        return most_admitted(self._handle, self._gang, self._gang.queue) if self._gang.queue else {}

    @cached_property
    def _quota(self) -> Amounts:
        left = dict(self._free)
        for limit in self._handle.stated_limits_of(self._gang):
            if limit.resource in left:
                left[limit.resource] = int(min(left[limit.resource], limit.left))
        return left


def _within(amounts: Amounts, most: Amounts, kept: Amounts | None = None) -> bool:
    for name, amount in amounts.items():  # Plain loops: this runs for every waiting gang.
        if amount and amount + (kept.get(name, 0) if kept else 0) > most.get(name, amount):
            return False
    return True
