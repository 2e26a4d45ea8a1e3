"""Volcano's actions and plugins, read as a policy."""

import math
from dataclasses import replace
from typing import cast, get_args

from lahar_api.durations import format_duration, parse_duration
from lahar_api.quantities import CPU, MEMORY
from lahar_scheduler import policy
from lahar_scheduler.configuration_file import Arguments, ConfigurationError, ConfigurationFile

__all__ = ["RECOMMENDED", "SHIPPED", "ConfigurationError", "parse_configuration"]

SHIPPED = """\
actions: enqueue, allocate, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false}
      - name: conformance
  - plugins:
      - name: overcommit
      - {name: drf, enablePreemptable: false}
      - name: predicates
      - name: proportion
      - name: nodeorder
      - name: binpack
"""

RECOMMENDED = SHIPPED + "      - name: reservation\n"


_WEEK = 7 * 24 * 3600
_ONLY_WHEN_OVERDUE = policy.Reservations(after_seconds=math.inf, patience_seconds=52 * _WEEK, shortest_first=False)
_EVICTING = ("preempt", "reclaim", "gangpreempt", "gangreclaim")
_ACTIONS = ("enqueue", "allocate", "backfill", *_EVICTING, "shuffle")


def parse_configuration(text: str | bytes) -> policy.Policy:
    """Raise ConfigurationError for a file that cannot be used. What Lahar lacks is in the policy's warnings."""
    file = ConfigurationFile(text)
    _check_actions(file)
    shares, drf_tree = _shares(file), _drf_tree(file)
    voters = _voters(file, shares)
    overcommit = file.plugin("overcommit")
    factor = overcommit.arguments.get("overcommit-factor", 1.2) if overcommit else 1.2
    if overcommit and factor < 1:
        overcommit.arguments.warn("overcommit-factor", f"overcommit-factor is {factor}, below 1; 1.2 is used")
    sla = _sla(file, voters)
    parsed = policy.Policy(
        allocates="allocate" in file.actions,
        backfills="backfill" in file.actions,
        gangs=bool(file.plugin("gang", "enableJobReady")),
        subgroups=bool(file.plugin("gang", "enabledSubJobReady")),
        job_order=tuple(
            cast(policy.JobOrder, name)
            for name in file.listed_plugins()
            if name in get_args(policy.JobOrder) and file.plugin(name, "enableJobOrder")
        ),
        pods_by_priority=bool(file.plugin("priority", "enableTaskOrder")),
        pods_by_bucket=bool(file.plugin("task-topology", "enableTaskOrder")),
        votes=frozenset(voters if "enqueue" in file.actions else ()),
        overcommit_factor=factor if factor >= 1 else 1.2,
        shares=shares,
        drf_tree=drf_tree,
        sla=sla,
        reservations=_reservations(file) or (_ONLY_WHEN_OVERDUE if sla and sla.keeps_room else None),
        past_use_half_life=_past_use(file),
        node_groups=_node_groups(file),
        evictions=_evictions(file),
        preemption=_preemption(file),
        filters=_filters(file),
        scores=_scores(file),
    )
    _check_entitlements(file, parsed)
    file.report_unread()
    return replace(parsed, warnings=tuple(file.warnings))


def _check_actions(file: ConfigurationFile) -> None:
    if not file.actions:
        raise ConfigurationError("actions", "none is listed; the usual ones are 'enqueue, allocate, backfill'")
    for action in file.actions:
        if action not in _ACTIONS:
            raise ConfigurationError("actions", f"{action!r} is unknown; the actions are {', '.join(_ACTIONS)}")
        # Verdicts are always shared between equal pods, and exactly so.
        file.arguments_of(action).get("predicateErrorCacheEnable", True)
    if "allocate" not in file.actions:
        file.warn("actions", "allocate is not among the actions, so no pod that asks for resources is placed")
    if "shuffle" in file.actions:
        file.warn("actions", "action shuffle is not implemented and has no effect")


def _check_entitlements(file: ConfigurationFile, parsed: policy.Policy) -> None:
    for eviction in parsed.evictions:
        if eviction.across_queues and not (parsed.shares or parsed.drf_tree):
            file.warn("actions", f"action {eviction.action} needs proportion, capacity or hierarchical drf")
        if not eviction.across_queues and not (parsed.preemption.by_priority or parsed.preemption.by_share):
            file.warn("actions", f"action {eviction.action} needs priority or drf, with enablePreemptable")


def _shares(file: ConfigurationFile) -> policy.Shares | None:
    capacity, proportion = file.plugin("capacity"), file.plugin("proportion")
    if capacity and proportion:
        file.warn(proportion.path, "plugins capacity and proportion exclude each other; capacity is used")
    if not (plugin := capacity or proportion):
        return None
    return policy.Shares(
        kind="capacity" if capacity else "proportion",
        hierarchical=bool(capacity and capacity.on("enableHierarchy")),
        ancestor_reclaim_level=int(capacity.arguments.get("ancestorReclaimLevel", 0.0)) if capacity else 0,
        orders=plugin.on("enableQueueOrder"),
        limits=plugin.on("enabledAllocatable"),
        reclaims=plugin.on("enableReclaimable"),
    )


def _drf_tree(file: ConfigurationFile) -> policy.DrfTree | None:
    if not (drf := file.plugin("drf", "enableHierarchy")):
        return None
    if (proportion := file.plugin("proportion")) and proportion.tier == drf.tier:
        raise ConfigurationError("", "proportion and drf with enableHierarchy conflict in one tier; remove one of them")
    return policy.DrfTree(orders=drf.on("enableQueueOrder"), reclaims=drf.on("enableReclaimable"))


def _voters(file: ConfigurationFile, shares: policy.Shares | None) -> dict[policy.Vote, int]:
    """Return the tier of each plugin that votes on admission."""
    names: dict[policy.Vote, str] = {"overcommit": "overcommit", "resourcequota": "resourcequota"}
    if shares:
        names["shares"] = shares.kind
    return {vote: plugin.tier for vote, name in names.items() if (plugin := file.plugin(name, "enableJobEnqueued"))}


def _sla(file: ConfigurationFile, voters: dict[policy.Vote, int]) -> policy.Sla | None:
    if not (sla := file.plugin("sla")):
        return None
    seconds = None
    if text := sla.arguments.get("sla-waiting-time", ""):
        try:
            seconds = parse_duration(text)
        except ValueError as error:
            sla.arguments.warn("sla-waiting-time", f"sla-waiting-time: {error}")
    gang = file.plugin("gang", "enableJobPipelined")
    admits = sla.on("enableJobEnqueued")
    return policy.Sla(
        waiting_seconds=seconds,
        overrules=frozenset(vote for vote, tier in voters.items() if admits and tier > sla.tier),
        keeps_room=sla.on("enableJobPipelined") and (not gang or gang.tier > sla.tier),
    )


def _reservations(file: ConfigurationFile) -> policy.Reservations | None:
    if not (plugin := file.plugin("reservation")):
        return None
    usual = policy.Reservations()
    return policy.Reservations(
        after_seconds=_seconds(plugin.arguments, "reservation.after", usual.after_seconds),
        patience_seconds=_seconds(plugin.arguments, "reservation.patience", usual.patience_seconds),
        shortest_first=plugin.on("enableJobOrder"),
    )


def _past_use(file: ConfigurationFile) -> float | None:
    plugin = file.plugin("past-use", "enableQueueOrder")
    return max(1, _seconds(plugin.arguments, "past-use.half-life", _WEEK)) if plugin else None


def _seconds(arguments: Arguments, name: str, default: float) -> float:
    try:
        return max(0, parse_duration(arguments.get(name, format_duration(default))))
    except ValueError as error:
        arguments.warn(name, f"{name}: {error}; {format_duration(default)} is used")
        return default


def _node_groups(file: ConfigurationFile) -> policy.NodeGroupRules | None:
    if not (plugin := file.plugin("nodegroup")):
        return None
    return policy.NodeGroupRules(
        strict=plugin.arguments.get("strict", True),
        hierarchical=plugin.on("enableHierarchy"),
        ordered_preferences=plugin.arguments.get("enablePreferredOrder", False),
        filters=plugin.on("enablePredicate"),
        scores=plugin.on("enableNodeOrder"),
    )


def _evictions(file: ConfigurationFile) -> tuple[policy.Eviction, ...]:
    def protections(switch: str) -> frozenset[policy.Protection]:
        # Gangs are kept whole by preference whatever this switch says, so it is only noted as read.
        file.plugin("gang", switch)
        return frozenset(name for name in get_args(policy.Protection) if file.plugin(name, switch))

    within, across = protections("enablePreemptable"), protections("enableReclaimable")
    evictions = []
    for action in dict.fromkeys(name for name in file.actions if name in _EVICTING):
        across_queues, by_gang = action.endswith("reclaim"), action.startswith("gang")
        arguments = file.arguments_of(action)
        evictions.append(
            policy.Eviction(
                action,
                across_queues,
                protections=across if across_queues else within,
                breaks_gangs=not by_gang or arguments.get("allowWholeBundle", True),
                takes_whole_gangs=by_gang,
                domains_compared=max(1, int(arguments.get("maxDomains", 8.0))) if by_gang else 8,
            )
        )
    return tuple(evictions)


def _preemption(file: ConfigurationFile) -> policy.Preemption:
    priority, drf = file.plugin("priority", "enablePreemptable"), file.plugin("drf", "enablePreemptable")
    all_pods, minimum = file.plugin("priority", "enableJobStarving"), file.plugin("gang", "enableJobStarving")
    return policy.Preemption(
        by_priority=bool(priority),
        by_share=bool(drf),
        needs_both=bool(priority and drf and priority.tier == drf.tier),
        for_spares=bool(all_pods and (not minimum or minimum.tier > all_pods.tier)),
    )


def _filters(file: ConfigurationFile) -> policy.Filters:
    kept = {}
    if fit := file.plugin("resource-strategy-fit", "enablePredicate"):
        proportional = fit.arguments.nested("proportional")
        enabled, ratios = proportional.get("enable", False), proportional.nested("resourceProportion")
        for name in proportional.names("resources"):
            amounts = {CPU: 1000 * ratios.get(f"{name}.cpu", 1.0), MEMORY: 1e9 * ratios.get(f"{name}.memory", 1.0)}
            if enabled:
                kept[name] = amounts
    if not (plugin := file.plugin("predicates", "enablePredicate")):
        return policy.Filters(kept_per_idle_unit=kept)

    def enabled_filter(name: str) -> bool:
        return plugin.arguments.get(f"predicate.{name}Enable", True)

    plugin.arguments.get("predicate.CacheEnable", False)  # What depends on the node alone is always cached.
    return policy.Filters(
        node_affinity=enabled_filter("NodeAffinity"),
        taints=enabled_filter("TaintToleration"),
        ports=enabled_filter("NodePorts"),
        pod_affinity=enabled_filter("PodAffinity"),
        spread=enabled_filter("PodTopologySpread"),
        volume_binding=enabled_filter("VolumeBinding"),
        volume_zone=enabled_filter("VolumeZone"),
        volume_limits=enabled_filter("NodeVolumeLimits"),
        volume_bind_seconds=plugin.arguments.get("volumebinding.bindTimeoutSeconds", 600.0),
        kept_per_idle_unit=kept,
    )


def _scores(file: ConfigurationFile) -> policy.Scores:
    def scoring(name: str) -> Arguments | None:
        plugin = file.plugin(name, "enableNodeOrder")
        return plugin.arguments if plugin else None

    node_order, binpack, tasks = scoring("nodeorder"), scoring("binpack"), scoring("task-topology")
    fit, network = scoring("resource-strategy-fit"), scoring("network-topology-aware")

    def weight(name: str, default: float) -> float:
        return node_order.get(f"{name}.weight", default) if node_order else 0

    return policy.Scores(
        least_requested=weight("leastrequested", 1),
        most_requested=weight("mostrequested", 0),
        balanced=weight("balancedresource", 1),
        node_affinity=weight("nodeaffinity", 2),
        pod_affinity=weight("podaffinity", 2),
        taints=weight("tainttoleration", 3),
        images=weight("imagelocality", 1),
        spread=weight("podtopologyspread", 2),
        task_topology=tasks.get("task-topology.weight", 1.0) if tasks else 0,
        binpack=_binpack(binpack, "binpack.weight", "binpack") if binpack else None,
        strategy_fit=_strategy_fit(fit) if fit else None,
        scarce=_scarce(fit.nested("sra")) if fit else None,
        network=_network(network) if network else None,
    )


def _binpack(arguments: Arguments, weight: str, prefix: str) -> policy.Packing:
    resources = {name: arguments.get(f"{prefix}.{name}", 1.0) for name in (CPU, MEMORY)}
    for name in arguments.names(f"{prefix}.resources"):
        resources[name] = arguments.get(f"{prefix}.resources.{name}", 1.0)
    return policy.Packing(arguments.get(weight, 1.0), resources)


def _strategy_fit(arguments: Arguments) -> policy.Packing:
    table = arguments.nested("resources")
    resources = {}
    for name in table.listed():
        entry = table.nested(name)
        strategy = entry.get("type", "LeastAllocated")
        if strategy not in policy.STRATEGY_SIGNS:
            entry.warn(
                "type", f"type is {strategy!r} but must be MostAllocated or LeastAllocated; LeastAllocated is used"
            )
        resources[name] = policy.STRATEGY_SIGNS.get(strategy, -1) * entry.get("weight", 1.0)
    return policy.Packing(arguments.get("resourceStrategyFitWeight", 10.0), resources or {CPU: -1, MEMORY: -1})


def _scarce(arguments: Arguments) -> policy.Packing | None:
    weights = arguments.nested("resourceWeight")
    resources = {name: weights.get(name, 1.0) for name in arguments.names("resources")}
    packing = policy.Packing(arguments.get("weight", 1.0), resources)
    return packing if arguments.get("enable", False) else None


def _network(arguments: Arguments) -> policy.NetworkScores:
    return policy.NetworkScores(
        _binpack(arguments, "weight", "hypernode.binpack"),
        packs_other_pods=arguments.get("hypernode.binpack.normal-pod.enable", True),
        fading=arguments.get("hypernode.binpack.normal-pod.fading", 0.8),
    )
