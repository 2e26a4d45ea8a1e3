"""Which of a gang's pending members to place next: its minimum, or some spare ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lahar_scheduler.placement.task_topology import buckets_of
from lahar_scheduler.policy import Policy
from lahar_scheduler.state.gangs import Gang, Subgroup
from lahar_scheduler.state.members import Member


class Unit(NamedTuple):
    """Members that start together: what a subgroup lacks to be whole, or a single pod."""

    members: list[Member]
    subgroup: Subgroup | None
    completes: bool


def in_order(gang: Gang, members: Iterable[Member], policy: Policy) -> list[Member]:
    """Held-back stand-ins go first: they are in the gang only because its minimum needs them."""
    buckets = buckets_of(gang) if policy.pods_by_bucket else None
    return sorted(
        members,
        key=lambda member: (
            not member.held_back,
            not (member.subgroup and member.subgroup.counted),
            -member.priority if policy.pods_by_priority else 0,
            buckets.rank(member) if buckets else (),
            member.index,
            member.name,
        ),
    )


def choose_minimum(gang: Gang, candidates: list[Member]) -> list[Member] | None:
    """Choose for the subgroup minimums, then for those of the roles, then for the gang's. None if too few."""
    minimum = gang.minimum
    pods = minimum.pods - gang.counted
    roles = Counter({role: count - gang.counted_by_role[role] for role, count in minimum.by_role.items()})
    subgroups = Counter({each: count - gang.whole_subgroups[each] for each, count in minimum.subgroups.items()})
    chosen: list[Member] = []
    completed: set[Subgroup] = set()
    units = list(_units(candidates))
    needs: tuple[Callable[[Unit], bool], ...] = (
        lambda unit: unit.completes and unit.subgroup is not None and subgroups[unit.subgroup.position] > 0,
        lambda unit: any(roles[member.role] > 0 for member in unit.members),
        lambda unit: pods > len(chosen),
    )
    for needed in needs:
        left = []
        for unit in units:
            subgroup = unit.subgroup
            may_start = unit.completes or not subgroup or subgroup in completed or subgroup.counted >= subgroup.size
            if may_start and needed(unit):
                chosen += unit.members
                for member in unit.members:
                    roles[member.role] -= 1
                if subgroup and unit.completes:
                    completed.add(subgroup)
                    subgroups[subgroup.position] -= 1
            else:
                left.append(unit)
        units = left
    return None if pods > len(chosen) or +roles or +subgroups else chosen


def choose_spares(candidates: list[Member], count: int) -> list[Member] | None:
    """Choose whole units until there are `count` members."""
    chosen: list[Member] = []
    for unit in _units(candidates):
        chosen += unit.members
        if len(chosen) >= count:
            break
    return chosen or None


def _units(candidates: list[Member]) -> Iterator[Unit]:
    """A subgroup's further pods follow the unit that makes it whole. One that cannot be made whole yields none."""
    by_subgroup: dict[Subgroup, list[Member]] = {}
    for member in candidates:
        if member.subgroup:
            by_subgroup.setdefault(member.subgroup, []).append(member)
    for member in candidates:
        if (subgroup := member.subgroup) is None:
            yield Unit([member], None, completes=False)
        elif (mates := by_subgroup.pop(subgroup, None)) and len(mates) >= subgroup.size - subgroup.counted:
            lacking = max(0, subgroup.size - subgroup.counted)
            if lacking:
                yield Unit(mates[:lacking], subgroup, completes=True)
            yield from (Unit([mate], subgroup, completes=False) for mate in mates[lacking:])
