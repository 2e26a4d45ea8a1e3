"""Which of a gang's pending members to place next: its minimum, or some elastic ones."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lahar_scheduler.state.gangs import Gang, Member, Subgroup, pods_in, requests_of


class Unit(NamedTuple):
    """Members that start together: what a subgroup lacks to be whole, or a single pod."""

    members: list[Member]
    subgroup: Subgroup | None
    completes: bool


def choose_minimum(gang: Gang, candidates: list[Member]) -> list[Member] | None:
    """Choose for the subgroup minimums, then for those of the roles, then for the gang's. None if too few."""
    minimum = gang.members.minimum
    pods = minimum.pods - gang.members.counted
    if pods > 0:
        pods += gang.placeholders.rounded_up  # Or they would take the place of the pods that they wait for.
    lacking = {role: count - gang.members.counted_by_role[role] for role, count in minimum.by_role.items()}
    if not (gang.members.subgroups or minimum.subgroups):
        return _choose_single_pods(candidates, pods, lacking)
    roles = Counter(lacking)
    subgroups = Counter({each: count - gang.members.whole_subgroups[each] for each, count in minimum.subgroups.items()})
    chosen: list[Member] = []
    completed: set[Subgroup] = set()
    units = list(_units(candidates))
    needs: tuple[Callable[[Unit], bool], ...] = (
        lambda unit: unit.completes and unit.subgroup is not None and subgroups[unit.subgroup.position] > 0,
        lambda unit: any(roles[member.role] > 0 for member in unit.members),
        lambda unit: pods > 0,
    )
    for needed in needs:
        left = []
        for unit in units:
            subgroup = unit.subgroup
            may_start = unit.completes or not subgroup or subgroup in completed or subgroup.counted >= subgroup.size
            if may_start and needed(unit):
                chosen += unit.members
                for member in unit.members:
                    roles[member.role] -= member.count
                    pods -= member.count
                if subgroup and unit.completes:
                    completed.add(subgroup)
                    subgroups[subgroup.position] -= 1
            else:
                left.append(unit)
        units = left
    return None if pods > 0 or +roles or +subgroups else chosen


def minimums(gang: Gang, candidates: list[Member]) -> list[list[Member]]:
    """Return the ways to make up the gang's minimum, the smaller first. There are two at most."""
    chosen = choose_minimum(gang, candidates) or []
    return [each for each in (smaller_minimum(gang, chosen, candidates), chosen) if each]


def smaller_minimum(gang: Gang, chosen: list[Member], candidates: list[Member]) -> list[Member] | None:
    """Return the choice with single pods in place of its last subgroup, if they are enough and ask for no more.

    A whole subgroup can be more than the minimum needs, and not fit where a few single pods would.
    """
    last, lacking = chosen and chosen[-1].subgroup, gang.members.minimum.pods - gang.members.counted
    if not last or gang.ready or pods_in(chosen) <= lacking:
        return None
    kept = [each for each in chosen if each.subgroup is not last]
    other = choose_minimum(gang, list(dict.fromkeys(kept + [each for each in candidates if each.subgroup is None])))
    most = requests_of(chosen)
    return other if all(amount <= most.get(name, 0) for name, amount in requests_of(other or ()).items()) else None


def _choose_single_pods(candidates: list[Member], pods: int, roles: dict[str, int]) -> list[Member] | None:
    """Most gangs have no subgroups, and so need no units."""
    chosen, others = [], []
    for member in candidates:
        if roles.get(member.role, 0) > 0:
            chosen.append(member)
            roles[member.role] -= member.count
            pods -= member.count
        else:
            others.append(member)
    for member in others:
        if pods <= 0:
            break
        chosen.append(member)
        pods -= member.count
    return None if pods > 0 or max(roles.values(), default=0) > 0 else chosen


def choose_elastic(candidates: list[Member], count: int) -> list[Member] | None:
    """Choose whole units until there are `count` members."""
    if not any(member.subgroup for member in candidates):
        return candidates[:count] or None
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
        elif (mates := by_subgroup.pop(subgroup, None)) and pods_in(mates) >= subgroup.size - subgroup.counted:
            lacking = max(0, subgroup.size - subgroup.counted)
            if lacking:
                yield Unit(mates[:lacking], subgroup, completes=True)
            yield from (Unit([mate], subgroup, completes=False) for mate in mates[lacking:])
