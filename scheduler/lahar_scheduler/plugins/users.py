"""`users`: in a queue, the person who holds least goes first, and the queue may limit what each person holds."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakValueDictionary

from lahar_api.access import stated
from lahar_api.people import USER_CAPABILITY, USER_MAX_JOBS, parse_user_capability, parse_user_max_jobs
from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts, sum_of
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, Failure, inadmissible, quantity
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits, Budget, Limits, Orders, SortKey
from lahar_scheduler.shares.limits import Limit, in_use_and_needed
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import Pool, QueueNode


class _Rules(NamedTuple):
    capability: Amounts
    max_jobs: int | None


_NO_RULES = _Rules({}, None)


class _Holding(Pool):
    """One person's gangs in a queue and in those below it."""

    def __init__(self, queue: str, person: str) -> None:
        super().__init__(f"{queue}/{person}")
        self.queue, self.person = queue, person


class Users(Plugin[bool], Orders, Admits, Limits):
    """Its setting is whether gangs preempt inside a queue."""

    name = "users"
    orders_people = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._rules: dict[str, _Rules] = {}  # Of the queues that have any.
        self._holdings: WeakValueDictionary[tuple[str, str], _Holding] = WeakValueDictionary()

    @classmethod
    def read(cls, entry: PluginEntry) -> bool:
        entry.fix("enabledAllocatable", on=True)  # The order needs the pools too.
        return any(action in entry.file.actions for action in ("preempt", "gangpreempt"))

    def read_queue(self, queue: QueueNode) -> object:
        self._rules.pop(queue.name, None)
        if not self.listed:
            return None
        lineage = [_rules_of(level) for level in queue.path]
        if lineage[0] != _NO_RULES:
            self._rules[queue.name] = lineage[0]
        return lineage

    def ignored_annotations(self, gang: Gang, members: Sequence[Member]) -> list[str]:
        return [
            f"{key} of queue {level.name} is ignored: the scheduler's configuration lacks the plugin {self.name}"
            for level in (gang.queue.path if gang.queue and not self.listed else ())
            for key in (USER_CAPABILITY, USER_MAX_JOBS)
            if key in level.queue.metadata.annotations
        ]

    def pools(self, gang: Gang) -> list[Pool]:
        queue = self.cluster.queues.by_name.get(gang.queue_name)
        names = [level.name for level in queue.path if level is queue or level.name in self._rules] if queue else []
        return [self._holdings.setdefault((name, gang.person), _Holding(name, gang.person)) for name in names]

    def gang_order(self, gang: Gang) -> SortKey:
        return (self.person_share(gang, {}),)

    def person_share(self, gang: Gang, more: Amounts) -> float:
        holding = self._holdings.get((gang.queue_name, gang.person))
        held = holding.usage.allocated if holding else {}
        return dominant_share(sum_of((held, more)) if more else held, self.cluster.nodes.total)

    def limits(self, gang: Gang, queue: QueueNode) -> list[Limit]:
        return [
            Limit(holding, resource, amount, _explain)
            for holding, rules in self._limited(gang)
            for resource, amount in rules.capability.items()
        ]

    def budgets(self, gang: Gang, queue: QueueNode) -> list[Budget]:
        return list(map(Budget.of, self.limits(gang, queue)))

    def pre_filter(self, gang: Gang) -> Failure | None:
        """A gang that its person's limit stops is inadmissible, so it is promised nothing and claims no share."""
        if not (self._rules and gang.queue) or gang.usage.allocated.get(PODS):
            return None
        for holding, rules in self._limited(gang):
            if rules.max_jobs is not None and holding.gangs_with_nodes >= rules.max_jobs:
                return _too_many_jobs(holding, rules.max_jobs)
        needed = _least_needed(gang)
        for limit in self.limits(gang, gang.queue):
            amount = needed.get(limit.resource, 0)
            if amount and amount > limit.left and amount > limit.left + self._evictable(gang, limit.resource):
                wait = _explain(gang, limit, amount, limit.amount - limit.left)
                return inadmissible(Cause.USER_LIMIT, wait.message, wait.remedy)
        return None

    def _limited(self, gang: Gang) -> Iterator[tuple[_Holding, _Rules]]:
        for pool in gang.pools if self._rules else ():
            if isinstance(pool, _Holding) and (rules := self._rules.get(pool.queue)):
                yield pool, rules

    def _evictable(self, gang: Gang, resource: str) -> int:
        """Return what the person's own gangs of lower priority hold."""
        if not (self.settings and gang.queue):
            return 0
        lower = takewhile(lambda each: each.priority < gang.priority, self.cluster.gangs.ranked(gang.queue.holders))
        return sum(each.usage.allocated.get(resource, 0) for each in lower if each.person == gang.person)


def _rules_of(queue: QueueNode) -> _Rules:
    capability = stated(queue.queue, USER_CAPABILITY, parse_user_capability)
    return _Rules(capability or {}, stated(queue.queue, USER_MAX_JOBS, parse_user_max_jobs))


def _least_needed(gang: Gang) -> Amounts:
    """Return what a gang without nodes needs to start, as far as sums can tell. Its limits decide the rest."""
    members = gang.members
    if members.pending and members.size <= members.minimum.pods:
        return members.asked
    return {} if members.counted else gang.min_resources


def _explain(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    holding, resource = limit.pool, limit.resource
    assert isinstance(holding, _Holding)
    size, raising = quantity(resource, limit.amount), f"have {USER_CAPABILITY} of queue {holding.queue} raised"
    if needed > limit.amount:
        message = f"needs {quantity(resource, needed)}, more than queue {holding.queue}'s limit of {size} for each user"
        return Wait(Cause.USER_LIMIT, message, f"Ask for less, or {raising}.")
    message = f"{holding.person} is at queue {holding.queue}'s limit of {size} for each user"
    remedy = f"Wait for other jobs of {holding.person} to finish, or {raising}."
    return Wait(Cause.USER_LIMIT, f"{message}, with {in_use_and_needed(resource, needed, used)}", remedy)


def _too_many_jobs(holding: _Holding, most: int) -> Failure:
    message = f"{holding.person} is at queue {holding.queue}'s limit of {plural(most, 'running job')} for each user"
    remedy = f"Wait for one of them to finish, or have {USER_MAX_JOBS} of queue {holding.queue} raised."
    return inadmissible(Cause.USER_LIMIT, message, remedy)
