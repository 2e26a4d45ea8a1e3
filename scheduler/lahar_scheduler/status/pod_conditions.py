"""The condition `PodScheduled=False` on pods that wait.

An autoscaler buys nodes for the pods whose reason is `Unschedulable`, and for no others. So that reason goes to a
gang's whole minimum or to none of it, and to no more pods than their queue may hold.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.choosing import choose_minimum, smaller_minimum
from lahar_scheduler.plan import MarkUnschedulable
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.pod_states import PENDING

MARK_AFTER_SECONDS = 1.0
UNSCHEDULABLE = "Unschedulable"

_NODES_DO_NOT_HELP = (
    *(Cause.NO_POD_GROUP, Cause.QUEUE_INVALID, Cause.QUEUE_CLOSED, Cause.QUOTA, Cause.UNSUPPORTED),
    *(Cause.USER_LIMIT, Cause.NOT_ALLOWED, Cause.HELD),
    *(Cause.PLUGIN, Cause.PLUGIN_ERROR, Cause.SCHEDULER_ERROR),
)


class _Demand(NamedTuple):
    """What one gang asks of an autoscaler, and the queues that it counts in."""

    queues: tuple[str, ...]
    amounts: Amounts


class PodConditions:
    def __init__(self) -> None:
        self._written: dict[Gang, dict[Member, tuple[str, str]]] = {}  # The reason and the cause, for each pod.
        self._demands: dict[Gang, _Demand] = {}
        self._demand_by_queue: dict[str, Amounts] = {}

    def forget(self, gang: Gang) -> bool:
        """The gang waits no longer. Return whether that lets other gangs ask for more."""
        self._written.pop(gang, None)
        return bool(self._withdraw(gang))

    def mark(self, gang: Gang, in_order: Callable[[], list[Member]]) -> tuple[list[MarkUnschedulable], bool]:
        """Return the writes, and whether other gangs may now ask for more. `in_order` sorts the pending members."""
        before, wait = self._withdraw(gang), gang.waiting.reason
        if wait is None or (gang.job and wait.cause in (Cause.MISSING_PODS, Cause.MISSING_TASK_PODS)):
            return [], bool(before)
        helps = wait.cause not in (*_NODES_DO_NOT_HELP, Cause.WRITE_REFUSED)
        asking = self._ask(gang, in_order) if helps else set()
        after = self._demands[gang].amounts if gang in self._demands else {}
        return list(self._writes(gang, wait, asking)), any(after.get(name, 0) < n for name, n in before.items())

    def _ask(self, gang: Gang, in_order: Callable[[], list[Member]]) -> set[Member]:
        """Return the pending members that the capabilities allow, and count them as asked for."""
        limited = [level for level in gang.queue.path if level.capability] if gang.queue else []
        if not limited or not any(member.real for member in gang.members.pending):
            return set(gang.members.pending)
        pending = in_order()
        left: Amounts = {}
        for level in limited:
            used = sum_of((level.usage.allocated, self._demand_by_queue.get(level.name, {})))
            for name, amount in level.capability.items():
                left[name] = min(left.get(name, amount), amount - used.get(name, 0))

        def take(members: list[Member]) -> bool:
            needed = requests_of(members)
            if any(amount > left[name] for name, amount in needed.items() if name in left):
                return False
            add_to(left, {name: amount for name, amount in needed.items() if name in left}, -1)
            return True

        minimum = choose_minimum(gang, pending)
        choices = (pending,) if minimum is None else (minimum, smaller_minimum(gang, minimum, pending))
        if (allowed := next((each for each in choices if each is not None and take(each)), None)) is None:
            return set()
        asking = set(allowed)
        too_large = set()  # What is left only shrinks, and there may be tens of thousands of pods alike.
        for member in pending:
            if member not in asking and (size := (member.signature, member.count)) not in too_large:
                asking.add(member) if take([member]) else too_large.add(size)
        demand = _Demand(tuple(level.name for level in limited), requests_of(asking))
        self._demands[gang] = demand
        for name in demand.queues:
            add_to(self._demand_by_queue.setdefault(name, {}), demand.amounts)
        return asking

    def _withdraw(self, gang: Gang) -> Amounts:
        if (demand := self._demands.pop(gang, None)) is None:
            return {}
        for name in demand.queues:
            add_to(self._demand_by_queue.setdefault(name, {}), demand.amounts, -1)
            if not any(self._demand_by_queue[name].values()):
                del self._demand_by_queue[name]
        return demand.amounts

    def _writes(self, gang: Gang, wait: Wait, asking: set[Member]) -> Iterator[MarkUnschedulable]:
        """A pod is written again only for a new reason or cause, not for new numbers."""
        before, self._written[gang] = self._written.get(gang, {}), {}
        asks, asks_not = _condition(wait, asks=True), _condition(wait, asks=False)
        for member in gang.unbound_members():
            if not member.real:
                continue
            reason, message = asks if member in asking or member.state is not PENDING else asks_not
            written = before.get(member)
            shown = None if written else member.pod.condition("PodScheduled")
            if written != (reason, wait.cause) and not (shown and shown.reason == reason):
                yield MarkUnschedulable(member.pod, reason, message)
            self._written[gang][member] = reason, wait.cause


def _condition(wait: Wait, *, asks: bool) -> tuple[str, str]:
    if wait.cause == Cause.WRITE_REFUSED:
        return "SchedulerError", f"failed to bind to node: {wait.message}"
    if asks:
        return UNSCHEDULABLE, wait.message
    if wait.cause in (*_NODES_DO_NOT_HELP, Cause.QUEUE_LIMIT):
        return wait.cause, wait.message
    return Cause.QUEUE_LIMIT, f"{wait.message}; no node is asked for, as its queue's capability is spoken for"
