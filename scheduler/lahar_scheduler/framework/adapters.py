"""Users' plugins behind the extension points. A fault in their code holds up only the gangs it was asked about."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, lru_cache, partial
from traceback import walk_tb
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lahar_api.meta import timestamp
from lahar_api.node import Node
from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Cause, Failure, inadmissible, quantity
from lahar_scheduler.configuration_file import ConfigurationError, PluginEntry
from lahar_scheduler.framework import public
from lahar_scheduler.framework.answers import (
    INTERRUPTIONS,
    as_boolean,
    as_number,
    as_percentage,
    as_quota,
    as_text,
    check_attributes,
    described,
)
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits, Budget, Filters, Limits, Orders, Protects, Scores, SortKey
from lahar_scheduler.framework.views import gang_view, node_view, pod_view
from lahar_scheduler.plan import PluginFailed
from lahar_scheduler.shares.limits import Limit, in_use_and_needed
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.nodes import Floats, Mask, Rows
from lahar_scheduler.state.queues import Pool, QueueNode
from lahar_scheduler.state.signatures import MetadataKeys, Signature

T = TypeVar("T")

RETRY_SECONDS = 30  # After an error, or an answer that may depend on the time.
_NODE_VIEWS_KEPT = 2**14


class _Failed(Exception):
    """The user's code has raised, or has returned nonsense. The message names the plugin."""

    def __init__(self, message: str, retry_at: float) -> None:
        super().__init__(message)
        self.retry_at = retry_at


class _Error(NamedTuple):
    message: str
    retry_at: float


class _Adapter(Plugin[Any], Admits):
    """`settings` is the user's object. A subclass for each public interface asks it."""

    user_class: type

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._errors: dict[Hashable, _Error] = {}  # By question, so that one is not asked again at once.
        self._held: WeakKeyDictionary[Gang, None] = WeakKeyDictionary()  # Those that its last answer stopped.
        self._remarks: WeakKeyDictionary[Gang, str] = WeakKeyDictionary()  # To add to the reason of its attempt.
        self._attempting: Gang | None = None

    @classmethod
    def read(cls, entry: PluginEntry) -> object:
        try:
            made = cls.user_class(**entry.arguments.whole())
            check_attributes(made)
        except INTERRUPTIONS:
            raise
        except BaseException as error:
            message = f"plugin {cls.name} cannot be made from its arguments: {described(error)}"
            raise ConfigurationError(f"{entry.path}.arguments", message) from error
        return made

    def pre_filter(self, gang: Gang) -> Failure | None:
        """Ask here all that the attempt will need, so that an error stops it before anything has changed."""
        self._attempting = gang
        self._held.pop(gang, None)
        self._remarks.pop(gang, None)
        retry_at = self.cluster.now + RETRY_SECONDS
        try:
            failure = self._prepare(gang)
        except _Failed as error:
            retry_at = error.retry_at
            failure = inadmissible(Cause.PLUGIN_ERROR, str(error), self._remedy("The operator's log has the error."))
        if failure:
            self._held[gang] = None
            self.cluster.changes.requeue_at(gang, retry_at)
        return failure

    def is_special(self, gang: Gang) -> bool:
        return gang in self._held

    def remark(self, gang: Gang) -> str:
        return self._remarks.pop(gang, "")

    def _prepare(self, gang: Gang) -> Failure | None:
        return None

    def _ask(self, question: Hashable, ask: Callable[[], T]) -> T:
        """Raise _Failed in place of whatever the user's code raises."""
        now = self.cluster.now
        if (known := self._errors.get(question)) and now < known.retry_at:
            raise _Failed(*known)
        try:
            return ask()
        except INTERRUPTIONS:
            raise
        except BaseException as error:
            message = f"plugin {self.name} failed: {described(error)}{self._line_of(error)}"
            if len(self._errors) % 1024 == 1023:
                self._errors = {each: old for each, old in self._errors.items() if now < old.retry_at}
            self._errors[question] = _Error(message, now + RETRY_SECONDS)
            self.cluster.changes.notices.append(PluginFailed(self.name, message, error))
            raise _Failed(*self._errors[question]) from error

    def _line_of(self, error: BaseException) -> str:
        """Name the last line of the plugin's own module that the error passed through, if any."""
        module = self.user_class.__module__
        lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_globals.get("__name__") == module]
        return f" ({module}, line {lines[-1]})" if lines else ""

    def _remedy(self, more: str = "") -> str:
        return f"Ask the cluster's administrators about the scheduler plugin {self.name}. {more}".rstrip()


class _AsksOfNodes(_Adapter):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._node_view = lru_cache(_NODE_VIEWS_KEPT)(lambda name, version: node_view(self._node(name)))

    def metadata_keys(self) -> MetadataKeys:
        return MetadataKeys(tuple(self.settings.pod_labels), tuple(self.settings.pod_annotations))

    def _answers(
        self, method: str, check: Callable[[object], float], signature: Signature, gang: Gang, dtype: DTypeLike
    ) -> NDArray[Any]:
        """Return the method's answer for every node. Only nodes that have changed are asked about again."""
        question, nodes = (self, method, signature.key, gang.namespace, gang.queue_name), self.cluster.nodes
        ask, pod = getattr(self.settings, method), cache(lambda: pod_view(signature, gang, self.metadata_keys()))

        def answer(node: Node) -> float:
            return check(ask(pod(), self._node_view(node.key, nodes.version)))

        return self._ask(question, lambda: nodes.derived(question, answer, dtype))

    def _node(self, name: str) -> Node:
        node = self.cluster.nodes.objects[self.cluster.nodes.row_of[name]]
        assert node
        return node


class _Filter(_AsksOfNodes, Filters):
    def node_checks(self, member: Member) -> list[Check]:
        assert member.gang
        try:
            allowed = self._answers("allows", as_boolean, member.signature, member.gang, np.bool_)
        except _Failed as error:
            self._remarks[member.gang] = str(error)
            allowed = np.zeros(self.cluster.nodes.size, np.bool_)
        return [Check(Cause.PLUGIN, f"{self.settings.refusal} (plugin {self.name})", self._remedy(), allowed)]

    def _prepare(self, gang: Gang) -> Failure | None:
        for signature in _waiting_signatures(gang) if self.is_on("enablePredicate") else ():
            self._answers("allows", as_boolean, signature, gang, np.bool_)
        return super()._prepare(gang)


class _Score(_AsksOfNodes, Scores):
    def node_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        assert member.gang
        with suppress(_Failed):  # The gang's next attempt is stopped for it.
            scores: Floats = self._answers("score", as_percentage, member.signature, member.gang, np.float64)[rows]
            return scores * float(self.settings.weight)
        return None

    def _prepare(self, gang: Gang) -> Failure | None:
        for signature in _waiting_signatures(gang) if self.is_on("enableNodeOrder") else ():
            self._answers("score", as_percentage, signature, gang, np.float64)
        return super()._prepare(gang)


class _Order(_Adapter, Orders):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._ranks: WeakKeyDictionary[Gang, float] = WeakKeyDictionary()

    def read_gang(self, gang: Gang) -> None:
        self._ranks.pop(gang, None)
        self._errors.pop(("rank", gang.key), None)
        super().read_gang(gang)

    def gang_order(self, gang: Gang) -> SortKey:
        with suppress(_Failed):  # The gang's attempt is stopped for it.
            return (self._rank(gang) if gang.group else math.inf,)
        return (math.inf,)

    def _prepare(self, gang: Gang) -> Failure | None:
        if self.is_on("enableJobOrder"):
            self._rank(gang)
        return super()._prepare(gang)

    def _rank(self, gang: Gang) -> float:
        if gang not in self._ranks:
            self._ranks[gang] = self._ask(("rank", gang.key), lambda: as_number(self.settings.rank(gang_view(gang))))
        return self._ranks[gang]


class _Admit(_Adapter):
    switches = ("enableJobEnqueued",)

    def _prepare(self, gang: Gang) -> Failure | None:
        if self.is_on("enableJobEnqueued") and not (gang.lifecycle.admitted or gang.is_under_way):
            ask = partial(self.settings.objection, gang_view(gang), timestamp(self.cluster.now))
            if objection := self._ask(("objection", gang.key), lambda: as_text(ask())):
                return inadmissible(Cause.PLUGIN, f"{objection} (plugin {self.name})", self._remedy())
        return super()._prepare(gang)


class _Limit(_Adapter, Limits):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._pools: WeakValueDictionary[str, Pool] = WeakValueDictionary()
        self._quotas: WeakKeyDictionary[Gang, tuple[Pool, Amounts] | None] = WeakKeyDictionary()
        self._first_amounts: WeakKeyDictionary[Pool, Amounts] = WeakKeyDictionary()

    def read_gang(self, gang: Gang) -> None:
        self._quotas.pop(gang, None)
        self._errors.pop(("quota", gang.key), None)
        super().read_gang(gang)

    def pools(self, gang: Gang) -> list[Pool]:
        with suppress(_Failed):  # The gang's attempt is stopped for it.
            return [quota[0]] if (quota := self._quota(gang)) else []
        return []

    def limits(self, gang: Gang, queue: QueueNode) -> list[Limit]:
        pool, amounts = self._quotas.get(gang) or (queue, {})
        return [Limit(pool, resource, amount, self._explain) for resource, amount in amounts.items()]

    def budgets(self, gang: Gang, queue: QueueNode) -> list[Budget]:
        return list(map(Budget.of, self.limits(gang, queue)))

    def is_special(self, gang: Gang) -> bool:
        """Equivalence classes tell quotas apart by name alone, but one name may come with several amounts."""
        quota = self._quotas.get(gang)
        return bool(quota and self._first_amounts.setdefault(*quota) != quota[1]) or super().is_special(gang)

    def attempted(self, gang: Gang) -> None:
        """A gang that runs whole gets no `pre_filter`, yet its use must count once the plugin answers."""
        if gang.members.placed:
            try:
                self._join_pool(gang)
            except _Failed as error:
                self.cluster.changes.requeue_at(gang, error.retry_at)
        super().attempted(gang)

    def _prepare(self, gang: Gang) -> Failure | None:
        self._join_pool(gang)
        return super()._prepare(gang)

    def _join_pool(self, gang: Gang) -> None:
        quota = self._quota(gang) if self.is_on("enabledAllocatable") else None
        if quota and gang.queue and quota[0] not in gang.pools:  # It has answered only now.
            self.cluster.queues.assign(gang, gang.queue, [*gang.pools[len(gang.queue.path) :], quota[0]])

    def _quota(self, gang: Gang) -> tuple[Pool, Amounts] | None:
        if gang not in self._quotas:
            found = self._ask(("quota", gang.key), lambda: as_quota(self.settings.quota(gang_view(gang))))
            self._quotas[gang] = found and (self._pools.setdefault(found[0], Pool(found[0])), found[1])
        return self._quotas[gang]

    def _explain(self, gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
        size, amounts = quantity(limit.resource, limit.amount), in_use_and_needed(limit.resource, needed, used)
        message = f"{limit.pool.name} has a quota of {size}, with {amounts} (plugin {self.name})"
        remedy = "Ask for less." if needed > limit.amount else "Wait for the other jobs in that quota to finish."
        return Wait(Cause.PLUGIN, message, remedy)


class _Protect(_Adapter, Protects):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._protections: WeakKeyDictionary[Gang, tuple[float, str]] = WeakKeyDictionary()  # When asked, and why.
        self._kept_from_lending = False  # In this attempt.

    def read_gang(self, gang: Gang) -> None:
        self._protections.pop(gang, None)
        self._errors.pop(("protects", gang.key), None)
        super().read_gang(gang)

    def protected_until(self, member: Member) -> float:
        if (why := self._protection(member)) and self._attempting:
            self._remarks[self._attempting] = why
        return self.cluster.now + RETRY_SECONDS if why else 0

    def may_protect(self, member: Member) -> bool:
        protected = bool(self._protection(member))
        self._kept_from_lending |= protected
        return protected

    def attempted(self, gang: Gang) -> None:
        """Guarantees may be lent again when a protection ends, and nothing else says when that is."""
        reason = gang.waiting.reason
        if self._kept_from_lending and reason and reason.cause == Cause.QUEUE_LIMIT:
            self.cluster.changes.requeue_at(gang, self.cluster.now + RETRY_SECONDS)
        self._kept_from_lending = False
        super().attempted(gang)

    def _protection(self, member: Member) -> str:
        """Say why the member's gang is no victim now, if it is none. One that the plugin fails on is left alone."""
        gang, now = member.gang, self.cluster.now
        assert gang
        asked_at, why = self._protections.get(gang, (None, ""))
        if asked_at != now:
            ask = partial(self.settings.protects, gang_view(gang), timestamp(now))
            try:
                protected = self._ask(("protects", gang.key), lambda: as_boolean(ask()))
                why = f"plugin {self.name} protects a job that it could otherwise evict" if protected else ""
            except _Failed as error:
                why = str(error)
            self._protections[gang] = now, why
        return why


_ADAPTERS: dict[type, type[_Adapter]] = {
    public.Filter: _Filter,
    public.Score: _Score,
    public.Order: _Order,
    public.Admit: _Admit,
    public.Limit: _Limit,
    public.Protect: _Protect,
}


@cache
def adapt(name: str, user_class: object) -> type[Plugin[Any]]:
    """Raise TypeError unless it is a class that inherits at least one of the public interfaces."""
    ancestors = user_class.__mro__ if isinstance(user_class, type) else ()
    bases = tuple(adapter for interface, adapter in _ADAPTERS.items() if interface in ancestors)
    if not bases:
        names = ", ".join(kind.__name__ for kind in _ADAPTERS)
        raise TypeError(f"it must be a class that inherits one of {names} from lahar.plugins")
    return type(name, bases, {"name": name, "user_class": user_class})


def _waiting_signatures(gang: Gang) -> dict[Signature, None]:
    return dict.fromkeys(member.signature for member in gang.members.pending)
