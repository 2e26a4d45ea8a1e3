"""`task-topology`: tasks of a gang that want to share nodes, or not to. Its pods form buckets that keep together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lahar_api.limits import MAX_TASKS
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import BatchScores, Orders, Scores, SortKey
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.nodes import Floats, Integers, Rows
from lahar_scheduler.state.pod_states import PENDING

_KEYS = tuple(f"volcano.sh/task-topology-{name}" for name in ("affinity", "anti-affinity", "task-order"))
_MOST_RELATED = 100  # Every two tasks of a set make a pair.

Pairs = frozenset[tuple[str, str]]


class TaskTopology(Plugin[float], Orders, Scores):
    name = "task-topology"

    @classmethod
    def read(cls, entry: PluginEntry) -> float:
        return entry.arguments.get("task-topology.weight", 1.0)

    def pod_order(self, gang: Gang) -> Callable[[Member], SortKey] | None:
        return buckets.rank if (buckets := buckets_of(gang)) else None

    def batch_scores(self, gang: Gang) -> BatchScores | None:
        buckets = buckets_of(gang) if self.settings else None
        return BucketScores(gang, buckets, self.cluster.nodes.size, self.settings) if buckets else None

    def ignored_annotations(self, gang: Gang, members: Sequence[Member]) -> list[str]:
        acts = self.is_on("enableTaskOrder") or (self.is_on("enableNodeOrder") and self.settings)
        try:
            why = "the scheduler's configuration lacks that plugin" if relations_of(gang) and not acts else ""
        except ValueError as error:
            why = str(error)
        return [f"the task-topology annotations are ignored: {why}"] if why else []


class Relations(NamedTuple):
    near: Pairs
    apart: Pairs
    order: tuple[str, ...]


@dataclass(frozen=True)
class Buckets:
    number_of: dict[str, int]  # By pod name.
    sizes: Counter[int]
    relations: Relations

    def rank(self, member: Member) -> tuple[int, int]:
        """Bucketed pods go first, those of larger buckets before others, then by the order of their tasks."""
        order = self.relations.order
        position = order.index(member.role) if member.role in order else len(order)
        return -self.sizes[self.number_of.get(member.name, -1)], position


class BucketScores:
    """Where the gang's pods are, by bucket and by role, kept up to date as more are placed."""

    def __init__(self, gang: Gang, buckets: Buckets, size: int, weight: float) -> None:
        self._buckets, self._size, self._weight = buckets, size, weight
        self._largest = max(buckets.sizes.values(), default=1)
        self._rows_of_bucket: dict[int | None, list[int]] = defaultdict(list)
        self._on_row_by_role: dict[str, Integers] = defaultdict(lambda: np.zeros(size, np.int64))
        self._waiting = Counter(buckets.number_of.get(each.name) for each in gang.members if each.state is PENDING)
        for member in gang.members:
            if member.state.stays:
                self._count(member)

    def placed(self, member: Member) -> None:
        self._waiting[self._buckets.number_of.get(member.name)] -= 1
        self._count(member)

    def score(self, member: Member, rows: Rows, capacity: Integers) -> Floats:
        if (number := self._buckets.number_of.get(member.name)) is None:
            return np.zeros(len(rows))
        mates = np.bincount(np.array(self._rows_of_bucket[number], np.intp), minlength=self._size)
        rivals = sum(self._on_row_by_role[other] for own, other in self._buckets.relations.apart if own == member.role)
        score: Floats = 100 * ((mates - rivals)[rows] + np.minimum(capacity, self._waiting[number])) / self._largest
        return self._weight * score

    def _count(self, member: Member) -> None:
        self._rows_of_bucket[self._buckets.number_of.get(member.name)].append(member.row)
        self._on_row_by_role[member.role][member.row] += 1


def relations_of(gang: Gang) -> Relations | None:
    """Read the PodGroup's annotations. Raise ValueError for a role that is unknown or repeated."""
    notes = gang.group.metadata.annotations if gang.group else {}
    if notes.keys().isdisjoint(_KEYS):
        return None
    known = {member.role for member in gang.members}.union(gang.spec.min_task_member) - {""}
    near, apart, order = (_role_sets(key, notes.get(key, ""), known) for key in _KEYS)
    return Relations(_pairs(near), _pairs(apart), tuple(role for roles in order for role in roles))


def buckets_of(gang: Gang) -> Buckets | None:
    try:
        relations = relations_of(gang)
    except ValueError:
        return None  # The gang gets an event for it when it starts.
    if relations is None:
        return None
    return _buckets(relations, tuple(sorted({(member.role, member.index, member.name) for member in gang.members})))


@lru_cache(maxsize=64)
def _buckets(relations: Relations, pods: tuple[tuple[str, int, str], ...]) -> Buckets:
    near, apart = relations.near, relations.apart
    related = {role for role, _ in near | apart}
    # By role and bucket: how much the bucket's pods draw a pod of that role.
    pulls = {role: np.zeros(len(pods)) for role in related}
    sizes = np.zeros(len(pods))
    number_of: dict[str, int] = {}
    opened = 0
    # Roles that repel themselves go first: they decide how many buckets there are.
    for role, _, name in sorted(pods, key=lambda pod: (pod[0], pod[0]) not in apart):
        if role not in related:
            continue
        pull = pulls[role][:opened]
        if pull.max(initial=-1) < 0:
            number, opened = opened, opened + 1
        else:
            number = int(np.where(pull == pull.max(), sizes[:opened], np.inf).argmin())
        number_of[name] = number
        sizes[number] += 1
        for other in related:
            pulls[other][number] += ((other, role) in near) - ((other, role) in apart)
    return Buckets(number_of, Counter(number_of.values()), relations)


def _role_sets(key: str, text: str, known: set[str]) -> list[list[str]]:
    role_sets = [[role.strip() for role in part.split(",") if role.strip()] for part in text.split(";")]
    most = MAX_TASKS if key == _KEYS[-1] else _MOST_RELATED
    if (count := sum(map(len, role_sets))) > most:
        raise ValueError(f"{key} has {count:,} names, which is past the limit of {most:,}")
    for roles in role_sets:
        for role in roles:
            if role not in known:
                raise ValueError(f"{key} names {role!r}, but the tasks are: {', '.join(sorted(known)) or 'none'}")
            if roles.count(role) > 1:
                raise ValueError(f"{key} names {role!r} twice in one set")
    return role_sets


def _pairs(role_sets: list[list[str]]) -> Pairs:
    """A role that stands alone relates to itself."""
    return frozenset((a, b) for roles in role_sets for a in roles for b in roles if a != b or len(roles) == 1)
