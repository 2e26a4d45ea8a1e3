"""What evicting a pod does to its gang, and how the harm of two choices compares."""

import math
from collections.abc import Container, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.transaction import Move

Cost = tuple[float, ...]


class Damage(IntEnum):
    NONE = 0  # Its gang has not started, or this search breaks it anyway.
    SPARE = 1
    SUBGROUP = 2
    GANG = 3


class Victim(NamedTuple):
    move: Move
    gang: Gang
    damage: Damage


def damage_of(member: Member, gang: Gang, written_off: Container[Gang]) -> Damage:
    if gang in written_off or not gang.placed:
        return Damage.NONE
    if not gang.ready:
        # Its queue entry is from before this search.
        return Damage.NONE if gang.entry and gang.entry.ready else Damage.SPARE
    if not gang.is_spare(member):
        return Damage.GANG
    subgroup = member.subgroup
    return Damage.SUBGROUP if subgroup and subgroup.size > 1 and subgroup.counted == subgroup.size else Damage.SPARE


def rank(member: Member, gang: Gang, turns: Mapping[QueueNode, int]) -> tuple[int, int, int]:
    assert gang.queue
    return turns[gang.queue], gang.priority, member.priority


def cost_of(victims: Iterable[Victim], turns: Mapping[QueueNode, int], still_needed: Amounts, total: Amounts) -> Cost:
    """Fewest gangs broken, counting those that `still_needed` would break; then the lowest and fewest victims."""
    broken = subgroups = harmed = evicted = lost_pods = 0
    more, size = 0.0, 0.0
    highest: tuple[float, ...] = (-math.inf,) * 3
    oldest = (-math.inf, -math.inf)
    for move, gang, damage in victims:
        member = move.member
        evicted += move.state.bound
        size += sum(amount / total[name] for name, amount in member.shape.requests.items() if total.get(name))
        oldest = max(oldest, (-gang.created, -member.index))
        if damage is not Damage.NONE:
            harmed += 1
            highest = max(highest, rank(member, gang, turns))
        subgroups += damage is Damage.SUBGROUP
        if damage is Damage.GANG:
            held = gang.entry.request if gang.entry else gang.usage.allocated
            broken += 1
            lost_pods += held.get(PODS, 0)
            such_gangs = (
                amount / held[name] for name, amount in still_needed.items() if name != PODS and held.get(name)
            )
            more = max(more, math.ceil(max(such_gangs, default=1)))
    return (broken, more, subgroups, *highest, harmed, evicted, lost_pods, size, *oldest)
