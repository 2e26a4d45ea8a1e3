"""Making room under the limits of a queue and its ancestors."""

import math
from collections.abc import Iterator
from itertools import chain, islice

from lahar_api.quantities import Amounts
from lahar_scheduler.eviction.entitlements import victim_gangs
from lahar_scheduler.eviction.order import cheapest_first
from lahar_scheduler.eviction.victims import Victims
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.members import Member

_GANGS_COMPARED = 64


def free_queue(victims: Victims, limit: Limit, needed: int) -> bool:
    """Evict until the limit has room for so much of its resource. The caller undoes."""

    def lacking() -> Amounts:
        return {limit.resource: math.ceil(needed - limit.room)}

    while (room := limit.room) < needed:
        candidates = chain.from_iterable(islice(_offers(victims, limit), _GANGS_COMPARED))
        for member in cheapest_first(victims, candidates, lacking):
            if victims.take(member) and limit.room >= needed:
                return True
        if limit.room == room:
            return False
    return True


def _offers(victims: Victims, limit: Limit) -> Iterator[list[Member]]:
    """Yield the pods that count against the limit, of each gang that can lose one; those with spare pods first."""
    entitlement = victims.entitlement
    hit = (victim.gang for victim in victims.since())
    written_off = sorted(victims.written_off or (), key=lambda gang: gang.key)
    others = (victim_gangs(entitlement, with_spares=with_spares) for with_spares in (True, False))
    seen = set()
    for gang in chain(hit, written_off, *others):
        if gang not in seen and gang.queue and limit.queue in gang.queue.path:
            seen.add(gang)
            useful = [member for member in gang.members if limit.resource in member.shape.requests]
            if any(map(victims.may_take, useful)):
                yield useful
