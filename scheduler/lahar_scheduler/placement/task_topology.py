"""Roles of one gang that want to share nodes, or not to: its pods form buckets, and a bucket keeps together."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lahar_scheduler.placement.room import View, slots
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import PENDING, Member
from lahar_scheduler.state.nodes import Floats, Rows

_AFFINITY = "volcano.sh/task-topology-affinity"
_ANTI_AFFINITY = "volcano.sh/task-topology-anti-affinity"
_ORDER = "volcano.sh/task-topology-task-order"

Pairs = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Buckets:
    number_of: dict[str, int]  # By pod name.
    sizes: Counter[int]
    apart: Pairs
    order: tuple[str, ...]

    def rank(self, member: Member) -> tuple[int, int, int]:
        """Bucketed pods go first, those of larger buckets before others, then by the order of their tasks."""
        number = self.number_of.get(member.name, -1)
        position = self.order.index(member.role) if member.role in self.order else len(self.order)
        return -self.sizes[number], number, position


def buckets_of(gang: Gang) -> Buckets | None:
    notes = gang.group.metadata.annotations if gang.group else {}
    if _AFFINITY not in notes and _ANTI_AFFINITY not in notes:
        return None
    pods = tuple(sorted({(member.role, member.index, member.name) for member in gang.members}))
    return _buckets(notes.get(_AFFINITY, ""), notes.get(_ANTI_AFFINITY, ""), notes.get(_ORDER, ""), pods)


def bucket_scores(cluster: Cluster, member: Member, rows: Rows) -> Floats:
    gang = member.gang
    if not (gang and (buckets := buckets_of(gang)) and member.name in buckets.number_of):
        return np.zeros(len(rows))
    number = buckets.number_of[member.name]
    on_row, waiting = np.zeros(cluster.nodes.size), 0
    for other in gang.members:
        mate = buckets.number_of.get(other.name) == number
        waiting += mate and other.state is PENDING
        if other.state.stays:
            on_row[other.row] += mate - ((member.role, other.role) in buckets.apart)
    together: Floats = on_row[rows] + np.minimum(slots(cluster, member.shape, rows, View.FUTURE), waiting)
    return 100 * together / max(buckets.sizes.values())


@lru_cache(maxsize=64)
def _buckets(affinity: str, anti_affinity: str, order: str, pods: tuple[tuple[str, int, str], ...]) -> Buckets | None:
    near_sets, apart_sets, order_sets = _role_sets(affinity), _role_sets(anti_affinity), _role_sets(order)
    known = {role for role, _, _ in pods}
    if any(
        len(set(roles)) < len(roles) or not known.issuperset(roles) for roles in near_sets + apart_sets + order_sets
    ):
        return None
    near, apart = _pairs(near_sets), _pairs(apart_sets)
    related = {role for role, _ in near | apart}
    contents: list[Counter[str]] = []
    number_of = {}
    # Roles that repel themselves go first: they decide how many buckets there are.
    for role, _, name in sorted(pods, key=lambda pod: (pod[0], pod[0]) not in apart):
        if role in related:
            liking = {other: ((role, other) in near) - ((role, other) in apart) for other in related}
            pulls = [sum(count * liking[other] for other, count in bucket.items()) for bucket in contents]
            if max(pulls, default=-1) < 0:
                contents.append(Counter())
                pulls.append(0)
            number_of[name] = max(range(len(contents)), key=lambda each: (pulls[each], -contents[each].total()))
            contents[number_of[name]][role] += 1
    return Buckets(number_of, Counter(number_of.values()), apart, order_sets[0] if order_sets else ())


def _role_sets(text: str) -> list[tuple[str, ...]]:
    return [tuple(role.strip() for role in part.split(",")) for part in text.split(";") if part.strip()]


def _pairs(role_sets: list[tuple[str, ...]]) -> Pairs:
    """A role that stands alone relates to itself."""
    return frozenset((a, b) for roles in role_sets for a in roles for b in roles if a != b or len(roles) == 1)
