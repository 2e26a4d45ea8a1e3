"""The plugins that a configuration file can name: the built-in ones, and those of installed packages."""

import sys
from collections.abc import Collection
from functools import lru_cache
from importlib.metadata import entry_points
from typing import Any

from lahar_scheduler.configuration_file import ConfigurationError, ConfigurationFile
from lahar_scheduler.framework.adapters import adapt
from lahar_scheduler.framework.answers import INTERRUPTIONS, described
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.plugins.binpack import Binpack
from lahar_scheduler.plugins.capacity import Capacity
from lahar_scheduler.plugins.cdp import Cooldown
from lahar_scheduler.plugins.conformance import Conformance
from lahar_scheduler.plugins.deviceshare.plugin import DeviceShare
from lahar_scheduler.plugins.drf import Drf
from lahar_scheduler.plugins.dynamic_resources.plugin import DynamicResources
from lahar_scheduler.plugins.gang import GangMinimum
from lahar_scheduler.plugins.network_topology_aware import NetworkTopologyAware
from lahar_scheduler.plugins.nodegroup import NodeGroups
from lahar_scheduler.plugins.nodeorder import NodeOrder
from lahar_scheduler.plugins.overcommit import Overcommit
from lahar_scheduler.plugins.past_use import PastUsage
from lahar_scheduler.plugins.pdb import DisruptionBudgets
from lahar_scheduler.plugins.predicates.plugin import Predicates
from lahar_scheduler.plugins.priority import Priority
from lahar_scheduler.plugins.proportion import Proportion
from lahar_scheduler.plugins.reservation.plugin import Planning
from lahar_scheduler.plugins.resource_strategy_fit import ResourceStrategyFit
from lahar_scheduler.plugins.resourcequota import ResourceQuotas
from lahar_scheduler.plugins.sla import Sla
from lahar_scheduler.plugins.task_topology import TaskTopology
from lahar_scheduler.plugins.users import Users

ENTRY_POINT_GROUP = "lahar.plugins"

# Where the file's order means nothing, plugins are asked in this one.
BUILT_IN: tuple[type[Plugin[Any]], ...] = (
    Priority,
    GangMinimum,
    Conformance,
    Cooldown,
    DisruptionBudgets,
    Capacity,
    Proportion,
    Users,
    Drf,
    PastUsage,
    Overcommit,
    ResourceQuotas,
    Planning,
    Sla,
    Predicates,
    DynamicResources,
    NodeOrder,
    DeviceShare,
    Binpack,
    ResourceStrategyFit,
    NodeGroups,
    NetworkTopologyAware,
    TaskTopology,
)


def installed(file: ConfigurationFile, wanted: Collection[str]) -> dict[str, type[Plugin[Any]]]:
    """Load the wanted plugins that packages provide, in that order. Only those that the file names are imported."""
    found = {}
    for name in wanted:
        path, points = file.plugins[name].path, entry_points(group=ENTRY_POINT_GROUP, name=name)
        if len(targets := sorted({point.value for point in points})) > 1:
            raise ConfigurationError(path, f"plugin {name} is installed twice: {' and '.join(targets)}")
        if targets:
            try:
                found[name] = adapt(name, points[name].load())
            except INTERRUPTIONS:
                raise
            except BaseException as error:
                message = f"plugin {name} cannot be loaded from {targets[0]}: {described(error)}"
                raise ConfigurationError(path, message) from error
    return found


def warn_of_shadowed(file: ConfigurationFile, built_in: Collection[str]) -> None:
    """Warn where the file names a plugin that is both built in and installed."""
    for name, target in _installed_on(tuple(sys.path)):
        if name in built_in and name in file.plugins:
            message = f"plugin {name} is built in, so the installed {target} is not used; give that another name"
            file.warn(file.plugins[name].path, message)


@lru_cache(maxsize=1)
def _installed_on(path: tuple[str, ...]) -> list[tuple[str, str]]:
    """Looking reads a file of every package, which takes longer than the rest of reading a configuration."""
    return sorted({(point.name, point.value) for point in entry_points(group=ENTRY_POINT_GROUP)})


def installed_names() -> set[str]:
    return entry_points(group=ENTRY_POINT_GROUP).names
