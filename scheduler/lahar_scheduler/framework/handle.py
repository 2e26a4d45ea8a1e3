"""The state together with the configured plugins: what every step of a cycle works with."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from lahar_scheduler.framework.plugin import Plugin, PluginConfig
from lahar_scheduler.framework.points import (
    PROTECTION_SWITCHES,
    SWITCHES,
    Admits,
    Allocates,
    Evicts,
    Filters,
    FullnessWeights,
    Limits,
    Orders,
    Protects,
    Reserves,
    Scores,
    Shares,
    overrides,
)
from lahar_scheduler.policy import Policy
from lahar_scheduler.shares.guarantees import Guarantees
from lahar_scheduler.shares.limits import Limit, capabilities
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.signatures import MetadataKeys, Signature
from lahar_scheduler.state.transaction import Transaction

P = ParamSpec("P")
R = TypeVar("R")
Listed = Sequence[tuple[Plugin[Any], PluginConfig]]


class Stopwatch:
    """Sums the time in each plugin. The scheduler reads no clock itself, so its host lends it one."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.seconds: dict[str, float] = defaultdict(float)

    def timed(self, name: str, hook: Callable[P, R]) -> Callable[P, R]:
        clock, seconds = self._clock, self.seconds

        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            start = clock()
            result = hook(*args, **kwargs)
            seconds[name] += clock() - start
            return result

        return call


class Protections(NamedTuple):
    protected_until: list[Callable[[Member], float]]
    forbids: list[Callable[[Transaction, Sequence[Member]], bool]]
    may_protect: list[Callable[[Member], bool]]


class Hooks:
    """For each hook of `points`, the plugins' methods that are switched on, in the order of the registry."""

    def __init__(self, listed: Listed, everyone: Iterable[tuple[Plugin[Any], str]], watch: Stopwatch | None) -> None:
        self._listed, self._everyone, self._watch = listed, list(everyone), watch
        each, tiers, told = self._each, self._by_tier, self._told

        self.observe = {
            kind.model: self._bind(plugin, name, Plugin.observe)
            for plugin, name in self._everyone
            for kind in plugin.kinds
        }
        self.begin_cycle = told(Plugin.begin_cycle)
        self.end_cycle = told(Plugin.end_cycle)
        self.unsupported = told(Plugin.unsupported)
        self.read_queue = told(Plugin.read_queue)
        self.read_gang = told(Plugin.read_gang)
        self.attempted = each(Plugin.attempted)
        self.evicted = told(Plugin.evicted)
        self.ignored_annotations = told(Plugin.ignored_annotations)
        self.amend_report = each(Plugin.amend_report)

        ordering = sorted(self._on(Orders.gang_order), key=lambda pair: (_breaks_ties(pair[0]), pair[1].position))
        self.gang_order = [self._bind(plugin, config.name, Orders.gang_order) for plugin, config in ordering]
        fixed = [pair for pair in zip(ordering, self.gang_order, strict=True) if not _orders_people(pair[0][0])]
        self.own_order = [hook for (plugin, _), hook in fixed if not _breaks_ties(plugin)]  # Among one person's gangs.
        self.tie_order = [hook for (plugin, _), hook in fixed if _breaks_ties(plugin)]
        self.person_share = next(iter(each(Orders.person_share)), None)
        self.ranks_partial_gangs = any(isinstance(one, Orders) and one.ranks_partial_gangs for one, _ in ordering)
        self.pod_order = each(Orders.pod_order)
        self.queue_order = each(Orders.queue_order)
        self.queue_handicap = each(Orders.queue_handicap)

        self.minimum = each(Admits.minimum)
        self.pre_filter = each(Admits.pre_filter)
        self.is_special = each(Admits.is_special)
        self.remark = each(Admits.remark)
        self.release_after = each(Admits.release_after)
        self.refusal = tiers(Admits.refusal)
        self.budgets = tiers(Admits.budgets)
        self.overrules = tiers(Admits.overrules)

        self.pools = each(Limits.pools)
        self.limits = each(Limits.limits)
        self.shares = next((plugin for plugin, _ in listed if isinstance(plugin, Shares)), None)
        self.deserved = each(Shares.deserved)
        self.share = next(iter(each(Shares.share)), None)

        self.node_checks = each(Filters.node_checks)
        self.conflict_checks = each(Filters.conflict_checks)
        self.relation_checks = each(Filters.relation_checks)
        self.clash = each(Filters.clash)
        self.headroom = [found for hook in each(Filters.headroom) if (found := hook())]

        self.node_scores = each(Scores.node_scores)
        self.neighbour_scores = each(Scores.neighbour_scores)
        self.fullness = each(Scores.fullness)
        self.batch_scores = each(Scores.batch_scores)
        self.domain_packing = each(Scores.domain_packing)

        self.alternatives = each(Allocates.alternatives)
        self.reserve = each(Allocates.reserve)
        self.also_kept = each(Allocates.also_kept)
        self.pre_bind = each(Allocates.pre_bind)
        self.bind_annotations = each(Allocates.bind_annotations)
        self.past_failures = each(Allocates.past_failures)
        self.tied = each(Allocates.tied)

        self.preemption = tiers(Evicts.preemption)
        starving = tiers(Evicts.preempts_for_elastic_pods)
        first = min((tier for tier, _ in starving), default=None)
        self.preempts_for_elastic_pods = bool(starving) and all(hook() for tier, hook in starving if tier == first)
        self.reclaim = next(iter(each(Evicts.reclaim)), None)
        self.protections = {across: self._protections(name) for across, name in PROTECTION_SWITCHES.items()}
        self.firm_protections = self._protections(PROTECTION_SWITCHES[True], firm=True)  # Against reclaim.

        self.patience = next((wait for hook in each(Reserves.patience) if (wait := hook()) is not None), None)
        self.reservation_due = each(Reserves.reservation_due)
        self.depth = max((hook() for hook in each(Reserves.depth)), default=1)
        self.most_urgent = each(Reserves.most_urgent)
        self.doubts = each(Reserves.doubts)
        self.may_pass_share_from = each(Reserves.may_pass_share_from)

    def _protections(self, switch: str, *, firm: bool = False) -> Protections:
        def each(hook: Callable[Concatenate[Any, P], R]) -> list[Callable[P, R]]:
            on = self._on(hook, switch)
            return [self._bind(one, config.name, hook) for one, config in on if not (firm and _set_by_tenants(one))]

        return Protections(each(Protects.protected_until), each(Protects.forbids), each(Protects.may_protect))

    def _on(self, hook: Callable[..., Any], switch: str | None = None) -> Listed:
        switch = switch or SWITCHES.get(hook)
        return [
            (plugin, config)
            for plugin, config in self._listed
            if overrides(type(plugin), hook) and switch not in config.switched_off
        ]

    def _each(self, hook: Callable[Concatenate[Any, P], R], switch: str | None = None) -> list[Callable[P, R]]:
        return [self._bind(plugin, config.name, hook) for plugin, config in self._on(hook, switch)]

    def _by_tier(self, hook: Callable[Concatenate[Any, P], R]) -> list[tuple[int, Callable[P, R]]]:
        return [(config.tier, self._bind(plugin, config.name, hook)) for plugin, config in self._on(hook)]

    def _told(self, hook: Callable[Concatenate[Any, P], R]) -> list[Callable[P, R]]:
        return [self._bind(plugin, name, hook) for plugin, name in self._everyone if overrides(type(plugin), hook)]

    def _bind(self, plugin: Plugin[Any], name: str, hook: Callable[Concatenate[Any, P], R]) -> Callable[P, R]:
        method: Callable[P, R] = getattr(plugin, hook.__name__)
        return self._watch.timed(name, method) if self._watch and plugin.listed else method


def _orders_people(plugin: Plugin[Any]) -> bool:
    return isinstance(plugin, Orders) and plugin.orders_people


def _breaks_ties(plugin: Plugin[Any]) -> bool:
    return isinstance(plugin, Orders) and plugin.breaks_ties


def _set_by_tenants(plugin: Plugin[Any]) -> bool:
    return isinstance(plugin, Protects) and plugin.set_by_tenants


class Handle:
    def __init__(
        self, cluster: Cluster, built_in: Iterable[type[Plugin[Any]]], policy: Policy, watch: Stopwatch | None
    ) -> None:
        self.cluster = cluster
        self.nodes = cluster.nodes
        self._watch = watch
        self._built_in = {kind: kind(cluster) for kind in built_in}
        self.configure(policy)

    def configure(self, policy: Policy) -> None:
        """Afterwards every queue and gang must be read again, and the pods too if `metadata_keys` has changed."""
        self.policy = policy
        for plugin in self._built_in.values():
            plugin.listed = False
        listed = [(self._built_in.get(each.kind) or each.kind(self.cluster), each) for each in policy.plugins]
        for plugin, config in listed:
            plugin.listed, plugin.settings, plugin.switched_off = True, config.settings, config.switched_off
        everyone = {plugin: plugin.name for plugin in self._built_in.values()} | {
            one: each.name for one, each in listed
        }
        self.hooks = Hooks(listed, everyone.items(), self._watch)
        self.guarantees = self._guarantees()
        labels, annotations = zip(*(plugin.metadata_keys() for plugin in everyone), strict=True)
        self.cluster.pods.metadata_keys = MetadataKeys(_merged(labels), _merged(annotations))
        self._fullness: WeakKeyDictionary[Signature, FullnessWeights] = WeakKeyDictionary()

    def limits_of(self, gang: Gang, *, with_soft: bool = True) -> list[Limit]:
        assert gang.queue
        found = (limit for hook in self.hooks.limits for limit in hook(gang, gang.queue))
        kept = self.guarantees.limits(gang) if self.guarantees else ()
        return [*capabilities(gang.queue), *(limit for limit in found if with_soft or not limit.soft), *kept]

    def stated_limits_of(self, gang: Gang) -> list[Limit]:
        """Return only the limits that somebody has set, such as a capability, and no shares."""
        if gang.queue is None:
            return []
        found = (limit for hook in self.hooks.limits for limit in hook(gang, gang.queue))
        return [*capabilities(gang.queue), *(limit for limit in found if not limit.is_a_share)]

    def fullness_weights(self, signature: Signature) -> FullnessWeights:
        if (total := self._fullness.get(signature)) is None:
            parts = [hook(signature) for hook in self.hooks.fullness]
            by_resource: dict[str, float] = defaultdict(float)
            for name, weight in (each for part in parts for each in part.by_resource.items()):
                by_resource[name] += weight
            total = self._fullness[signature] = FullnessWeights(dict(by_resource), sum(each.balance for each in parts))
        return total

    def _guarantees(self) -> Guarantees | None:
        hooks = self.hooks
        if hooks.shares is None:
            return None
        breaks = any(each.across_queues and each.breaks_gangs for each in self.policy.evictions)
        waives = hooks.shares.protects_only_deserved
        protections = hooks.firm_protections if waives else hooks.protections[True]
        return Guarantees(self.cluster, breaks and hooks.reclaim is not None, waives, protections.may_protect)


def _merged(keys: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted({key for some in keys for key in some}))
