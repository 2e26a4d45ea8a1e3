"""The scheduler's configuration, as typed values. `configuration` reads it from Volcano's file format."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lahar_api.findings import Finding
from lahar_scheduler.framework.plugin import PluginConfig


@dataclass(frozen=True)
class Eviction:
    """One of the four actions that evict: the same search, under different rules."""

    action: str
    across_queues: bool
    breaks_gangs: bool = True
    takes_whole_gangs: bool = False
    domains_compared: int = 8


@dataclass(frozen=True)
class Policy:
    """It holds no state, so several schedulers can share one."""

    enqueues: bool
    allocates: bool
    backfills: bool
    evictions: tuple[Eviction, ...]
    plugins: tuple[PluginConfig, ...]  # In the order of the registry.
    warnings: tuple[Finding, ...] = ()
    unused_queue_fields: Mapping[str, str] = field(default_factory=dict)  # With what would give each an effect.
    consolidates: bool = False

    @property
    def evicts_across_queues(self) -> bool:
        return any(each.across_queues for each in self.evictions)
