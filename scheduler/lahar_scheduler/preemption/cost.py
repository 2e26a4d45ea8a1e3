"""What evicting a pod does to its gang, and how the damage of two choices compares."""

import math
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.transaction import Move

Rank = tuple[float, ...]


class Damage(IntEnum):
    NONE = 0  # Its gang has not started, or this search breaks it anyway.
    ELASTIC = 1
    SUBGROUP = 2
    GANG = 3


class Victim(NamedTuple):
    move: Move
    gang: Gang
    damage: Damage

    @property
    def member(self) -> Member:
        return self.move.member


class Cost(NamedTuple):
    """The damage of a set of victims. The first field that differs decides."""

    gangs_broken: int
    gangs_still_to_break: int  # A guess, for the pods that have no node yet.
    subgroups_broken: int
    highest_rank: Rank
    pods_stopped: float  # For each pod that gets capacity. A broken gang counts with all its pods.
    pods_evicted: int
    size: float
    seniority: Rank


def damage_of(member: Member, gang: Gang) -> Damage:
    if not gang.members.placed:
        return Damage.NONE
    if not gang.ready:
        return Damage.NONE if was_whole(gang) else Damage.ELASTIC
    if not gang.members.is_elastic(member):
        return Damage.GANG
    subgroup = member.subgroup
    return Damage.SUBGROUP if subgroup and subgroup.size > 1 and subgroup.counted == subgroup.size else Damage.ELASTIC


def was_whole(gang: Gang) -> bool:
    """Whether the gang had its minimum before this search, which leaves its queue entry as it was."""
    return bool(gang.entry and gang.entry.ready)


def broken_by(victims: Iterable[Victim]) -> list[Gang]:
    return [victim.gang for victim in victims if victim.damage is Damage.GANG]


def rank(member: Member, gang: Gang, victim_order: Mapping[QueueNode, int]) -> Rank:
    """The lowest goes first."""
    assert gang.queue
    return victim_order[gang.queue], gang.priority, member.priority


def cost_of(
    victims: list[Victim], victim_order: Mapping[QueueNode, int], total: Amounts, still_needed: Amounts, served: int
) -> Cost:
    damaged = [victim for victim in victims if victim.damage is not Damage.NONE]
    broken = broken_by(damaged)
    # Victims share their gangs and signatures, so what depends on those alone is worked out once.
    members = [victim.move.member for victim in victims]
    sizes = {each: size_of(each.requests, total) for each in {member.signature for member in members}}
    ages = {gang: -gang.created for gang in {victim.gang for victim in victims}}
    return Cost(
        gangs_broken=len(broken),
        gangs_still_to_break=max((_how_many_like(gang, still_needed) for gang in broken), default=0),
        subgroups_broken=sum(victim.damage is Damage.SUBGROUP for victim in damaged),
        highest_rank=max((rank(victim.member, victim.gang, victim_order) for victim in damaged), default=()),
        pods_stopped=(len(damaged) + sum(gang.usage.bound.get(PODS, 1) - 1 for gang in broken)) / served,
        pods_evicted=sum(victim.move.state.bound for victim in victims),
        size=sum(sizes[member.signature] for member in members),
        seniority=max(((ages[victim.gang], -victim.move.member.index) for victim in victims), default=()),
    )


def size_of(amounts: Amounts, total: Amounts) -> float:
    return sum(amount / total[name] for name, amount in amounts.items() if total.get(name))


def coverage(offered: Amounts, lacking: Amounts) -> float:
    """Return how much of what lacks is offered, from 0 to 1."""
    return min((min(1.0, offered.get(name, 0) / amount) for name, amount in lacking.items()), default=1.0)


def _how_many_like(gang: Gang, needed: Amounts) -> int:
    held = gang.usage.bound
    return math.ceil(max((n / held[name] for name, n in needed.items() if name != PODS and held.get(name)), default=0))
