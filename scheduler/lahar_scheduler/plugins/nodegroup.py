"""`nodegroup`: ties a queue to groups of nodes, and limits what it holds in each."""

from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from lahar_api.annotations import NODE_GROUP_LIMITS, parse_node_group_limits
from lahar_api.quantities import Amounts
from lahar_api.queue import QueueAffinity
from lahar_scheduler.causes import Cause
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.framework.plugin import Plugin, QueueField
from lahar_scheduler.framework.points import Filters, Scores
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Floats, Mask, Rows
from lahar_scheduler.state.queues import QueueNode

_LABEL = "volcano.sh/nodegroup-name"
_REMEDY = "Give the queue another node group, or a higher limit in this one."

UseByRow = dict[str, Counter[int]]  # By resource.


class Settings(NamedTuple):
    strict: bool
    hierarchical: bool
    ordered_preferences: bool
    filters: bool


class NodeGroups(Plugin[Settings], Filters, Scores):
    name = "nodegroup"
    queue_fields = (QueueField("affinity"), QueueField(NODE_GROUP_LIMITS))
    own_switches = ("enablePredicate",)  # A queue's limits hold even where its affinity is switched off.

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._limited: dict[str, tuple[dict[str, Amounts], UseByRow]] = {}  # By queue.

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        strict, ordered = entry.arguments.get("strict", True), entry.arguments.get("enablePreferredOrder", False)
        return Settings(strict, entry.on("enableHierarchy"), ordered, entry.on("enablePredicate"))

    def read_queue(self, queue: QueueNode) -> object:
        self._limited.pop(queue.name, None)
        text = queue.queue.metadata.annotations.get(NODE_GROUP_LIMITS, "{}")
        try:
            limits = parse_node_group_limits(text)
        except ValueError as error:
            raise ValueError(f"annotation {NODE_GROUP_LIMITS} of queue {queue.name} is wrong: {error}") from error
        if limits and self.listed:
            use: UseByRow = defaultdict(Counter)
            self._limited[queue.name] = limits, use
            queue.trackers.append(partial(_count, use))
        return limits, [level.queue.spec.affinity for level in queue.path]

    def node_checks(self, member: Member) -> list[Check]:
        if not self.settings.filters:
            return []
        nodes = self.cluster.nodes
        if affinity := self._affinity(member):
            near, apart = affinity.node_group_affinity, affinity.node_group_anti_affinity
            groups = {*near.required, *near.preferred}.difference(apart.required).union(apart.preferred)
            allowed = nodes.having(_LABEL, groups)
        else:
            allowed = (nodes.domains(_LABEL)[0] == 0) & (not self.settings.strict)
        return [Check(Cause.NODE_GROUP, "were not in a node group of the queue", _REMEDY, allowed)]

    def conflict_checks(self, member: Member, rows: Rows, with_leaving: bool) -> list[Check]:
        queue, requests = member.gang.queue if member.gang else None, member.signature.requests
        if queue is None or queue.name not in self._limited:
            return []
        by_group, use = self._limited[queue.name]
        checks = []
        for group, limits in by_group.items():
            inside = self.cluster.nodes.having(_LABEL, [group])
            for resource in sorted(limits.keys() & requests.keys()):
                if sum(n for row, n in use[resource].items() if inside[row]) + requests[resource] > limits[resource]:
                    refusal = f"were in node group {group}, where the queue is at its limit of {resource}"
                    checks.append(Check(Cause.NODE_GROUP, refusal, _REMEDY, ~inside[rows]))
        return checks

    def node_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        if (affinity := self._affinity(member)) is None:
            return None
        nodes, preferred = self.cluster.nodes, affinity.node_group_affinity.preferred
        score = np.zeros(nodes.size)
        score += 100 * nodes.having(_LABEL, affinity.node_group_affinity.required)
        for position, group in enumerate(preferred):
            share = 1 - position / len(preferred) if self.settings.ordered_preferences else 1
            score += 50 * share * nodes.having(_LABEL, [group])
        score[nodes.having(_LABEL, affinity.node_group_anti_affinity.preferred)] = -1
        return score[rows]

    def _affinity(self, member: Member) -> QueueAffinity | None:
        path = member.gang.queue.path if member.gang and member.gang.queue else []
        stated = (level.queue.spec.affinity for level in (path if self.settings.hierarchical else path[:1]))
        return next((affinity for affinity in stated if affinity and affinity != QueueAffinity()), None)


def _count(use: UseByRow, row: int, requests: Amounts, sign: int) -> None:
    for resource, amount in requests.items():
        use[resource][row] += sign * amount
