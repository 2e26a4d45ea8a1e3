"""The plugin's arguments, and which of its filters each hook runs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lahar_api import kinds
from lahar_api.meta import Object
from lahar_api.podgroup import Wait
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Allocates, Filters
from lahar_scheduler.plan import Decision
from lahar_scheduler.plugins.predicates import node_rules, pod_rules
from lahar_scheduler.plugins.predicates.storage import StorageObject
from lahar_scheduler.plugins.predicates.volume_binder import VolumeBinder
from lahar_scheduler.plugins.predicates.volumes import Volumes
from lahar_scheduler.plugins.predicates.wording import NodeLabels
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member
from lahar_scheduler.state.nodes import Floats, Rows
from lahar_scheduler.state.transaction import Transaction

_FILTERS = (
    *("NodeAffinity", "TaintToleration", "NodePorts", "PodAffinity", "PodTopologySpread"),
    *("VolumeBinding", "VolumeZone", "NodeVolumeLimits"),
)


class Settings(NamedTuple):
    filters: frozenset[str]  # Those that are on, by Kubernetes' names.
    bind_timeout_seconds: float


class Predicates(Plugin[Settings], Filters, Allocates):
    name = "predicates"
    kinds = (kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS, kinds.CSI_NODE, kinds.CSI_DRIVER, kinds.CSI_CAPACITY)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._labels = NodeLabels(cluster.nodes)
        self._volumes = Volumes(cluster)
        self._binder = VolumeBinder(cluster, self._volumes)

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        arguments = entry.arguments
        arguments.get("predicate.CacheEnable", False)  # What depends on the node alone is always cached.
        filters = frozenset(name for name in _FILTERS if arguments.get(f"predicate.{name}Enable", True))
        return Settings(filters, arguments.get("volumebinding.bindTimeoutSeconds", 600.0))

    def observe(self, obj: Object, exists: bool) -> None:
        assert isinstance(obj, StorageObject)
        self._binder.observe(obj, exists=exists)

    def node_checks(self, member: Member) -> list[Check]:
        nodes, on, checks = self.cluster.nodes, self.settings.filters, []
        if "NodeAffinity" in on:
            checks.append(node_rules.selector_check(nodes, self._labels, member.signature))
        if "TaintToleration" in on:
            checks.append(node_rules.taint_check(nodes, member.signature))
        return checks

    def conflict_checks(self, member: Member, rows: Rows, with_leaving: bool) -> list[Check]:
        on = self.settings.filters
        checks = list(self._volumes.checks(member, rows, on, with_leaving=with_leaving)) if member.claims else []
        if "NodePorts" in on:
            checks += pod_rules.port_checks(self.cluster, member, rows, with_leaving=with_leaving)
        if "PodAffinity" in on:
            checks += pod_rules.anti_affinity_checks(self.cluster, member, rows, with_leaving=with_leaving)
        return checks

    def relation_checks(self, member: Member, rows: Rows) -> list[Check]:
        on = self.settings.filters
        return [
            *(pod_rules.affinity_checks(self.cluster, self._labels, member, rows) if "PodAffinity" in on else ()),
            *(pod_rules.spread_checks(self.cluster, self._labels, member, rows) if "PodTopologySpread" in on else ()),
        ]

    def clash(self, one: Member, other: Member) -> bool:
        on = self.settings.filters
        repelled = "PodAffinity" in on and pod_rules.repel(self.cluster, one, other)
        return repelled or ("NodePorts" in on and pod_rules.share_a_port(one, other))

    def reserve(self, transaction: Transaction, member: Member, row: int) -> None:
        if self._binds_volumes:
            self._binder.assume(transaction, member, row)

    def pre_bind(self, gang: Gang, assumed: AssumedPods, decisions: list[Decision]) -> Wait | None:
        timeout = self.settings.bind_timeout_seconds
        return self._binder.bind(gang, assumed, decisions, timeout) if self._binds_volumes else None

    def past_failures(self, member: Member, rows: Rows) -> Floats:
        return self._binder.past_failures(member, rows)

    def tied(self, members: Sequence[Member]) -> set[Member]:
        """A volume that is still to be made will be where the first of its users is."""
        mounting = members if self._binds_volumes else ()
        users = Counter(claim.key for member in mounting for claim in self._volumes.unbound_claims(member))
        return {member for member in mounting if any(users[key] > 1 for key in member.claims)}

    @property
    def _binds_volumes(self) -> bool:
        return "VolumeBinding" in self.settings.filters
