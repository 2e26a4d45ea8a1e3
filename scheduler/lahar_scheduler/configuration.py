"""Volcano's actions and plugins, read as a policy."""

from typing import Any

from lahar_scheduler.configuration_file import ConfigurationError, ConfigurationFile, PluginEntry
from lahar_scheduler.framework.plugin import Plugin, PluginConfig
from lahar_scheduler.framework.points import PROTECTION_SWITCHES, SWITCHES, Evicts, Protects, overrides
from lahar_scheduler.plugins.registry import BUILT_IN, installed, installed_names, warn_of_shadowed
from lahar_scheduler.policy import Eviction, Policy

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

_EVICTING = ("preempt", "reclaim", "gangpreempt", "gangreclaim")
_ACTIONS = ("enqueue", "allocate", "backfill", "consolidate", *_EVICTING, "shuffle")


def parse_configuration(text: str | bytes) -> Policy:
    """Raise ConfigurationError for a file that cannot be used. What Lahar lacks is in the policy's warnings."""
    file = ConfigurationFile(text)
    _check_actions(file)
    kinds = {kind.name: kind for kind in BUILT_IN if not kind.part_of}
    warn_of_shadowed(file, kinds)
    if others := [name for name in file.plugins if name not in kinds]:
        kinds |= installed(file, others)
    listed = [(kind, file.plugins[name]) for name, kind in kinds.items() if name in file.plugins]
    listed += [(kind, file.plugins[kind.part_of]) for kind in BUILT_IN if kind.part_of in file.plugins]
    plugins = [_configured(kind, entry) for kind, entry in listed]
    plugins = [each for each in plugins if not file.plugins[each.name].dropped]
    evictions = _evictions(file)
    _check_entitlements(file, evictions, plugins)
    file.report_unread({*kinds, *(installed_names() if file.plugins.keys() - kinds.keys() else ())})
    enqueues, allocates, backfills = (action in file.actions for action in ("enqueue", "allocate", "backfill"))
    warnings, unused = tuple(file.warnings), _unused_queue_fields(file, evictions, plugins)
    return Policy(
        enqueues, allocates, backfills, evictions, tuple(plugins), warnings, unused, "consolidate" in file.actions
    )


def _unused_queue_fields(
    file: ConfigurationFile, evictions: tuple[Eviction, ...], plugins: list[PluginConfig]
) -> dict[str, str]:
    def is_on(entry: PluginEntry, setting: str) -> bool:
        return entry.on(setting) if setting.startswith("enable") else entry.arguments.get(setting, False)

    used = {
        name
        for each in plugins
        for name, setting in each.kind.queue_fields
        if not setting or is_on(file.plugins[each.name], setting)
    }
    users: dict[str, list[str]] = {}
    for kind in BUILT_IN:
        for name, setting in kind.queue_fields:
            users.setdefault(name, []).append(f"{kind.name} with {setting}" if setting else kind.name)
    unused = {name: f"the plugin {' or '.join(each)}" for name, each in users.items() if name not in used}
    if any(each.across_queues for each in evictions):
        unused.pop("priority", None)  # It orders the victims.
    else:
        unused["reclaimable"] = "the action reclaim or gangreclaim"
    return unused


def _configured(kind: type[Plugin[Any]], entry: PluginEntry) -> PluginConfig:
    settings = kind.read(entry)
    switches = {switch for hook, switch in SWITCHES.items() if overrides(kind, hook)}
    switches.update(kind.switches)
    switches.update(PROTECTION_SWITCHES.values() if issubclass(kind, Protects) else ())
    off = frozenset(switch for switch in switches.difference(kind.own_switches) if not entry.on(switch))
    return PluginConfig(kind, entry.name, entry.tier, entry.position, off, settings)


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


def _evictions(file: ConfigurationFile) -> tuple[Eviction, ...]:
    evictions = []
    for action in dict.fromkeys(name for name in file.actions if name in _EVICTING):
        by_gang, arguments = action.startswith("gang"), file.arguments_of(action)
        evictions.append(
            Eviction(
                action,
                across_queues=action.endswith("reclaim"),
                breaks_gangs=not by_gang or arguments.get("allowWholeBundle", True),
                takes_whole_gangs=by_gang,
                domains_compared=max(1, int(arguments.get("maxDomains", 8.0))) if by_gang else 8,
            )
        )
    return tuple(evictions)


def _check_entitlements(file: ConfigurationFile, evictions: tuple[Eviction, ...], plugins: list[PluginConfig]) -> None:
    for eviction in evictions:
        hook = Evicts.reclaim if eviction.across_queues else Evicts.preemption
        if any(overrides(each.kind, hook) and SWITCHES[hook] not in each.switched_off for each in plugins):
            continue
        needs = "proportion, capacity or hierarchical drf" if eviction.across_queues else "priority or drf"
        file.warn("actions", f"action {eviction.action} needs {needs}, with {SWITCHES[hook]}")
