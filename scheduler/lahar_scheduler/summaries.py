"""What is written about queues and HyperNodes: only what has changed."""

from collections.abc import Iterator

from lahar_api.hypernode import Condition, HyperNode, HyperNodeStatus
from lahar_api.meta import timestamp
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, format_amounts
from lahar_scheduler.plan import Decision, ReportHyperNode, ReportQueue
from lahar_scheduler.shares.past_use import record_past_use
from lahar_scheduler.state.cluster import Cluster


class SummaryReports:
    """The last report is remembered, as the objects show it only later."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._totals: dict[str, tuple[Amounts, dict[str, float]]] = {}  # By UID: what is bound, and deserved.
        self._networks: dict[str, HyperNodeStatus] = {}

    def queues(self) -> Iterator[Decision]:
        cluster = self._cluster
        before, self._totals = self._totals, {}
        for queue in cluster.queues.values():
            uid, status = queue.queue.metadata.uid, queue.queue.status
            self._totals[uid] = dict(queue.usage.bound), queue.deserved
            if before.get(uid) == self._totals[uid]:
                continue
            allocated = format_amounts({CPU: 0, MEMORY: 0} | {name: n for name, n in queue.usage.bound.items() if n})
            deserved = format_amounts({name: int(n) for name, n in queue.deserved.items() if n and name != PODS})
            if uid in before or (allocated, deserved) != (status.allocated, status.deserved):
                yield ReportQueue(queue.queue, allocated, deserved, record_past_use(cluster, queue))
        for uid in before.keys() - self._totals.keys():
            cluster.past_use.pop(uid, None)

    def hyper_nodes(self) -> Iterator[Decision]:
        cluster = self._cluster
        if not cluster.hyper_nodes_changed:
            return
        cluster.hyper_nodes_changed = False
        before, self._networks = self._networks, {}
        for hyper_node in cluster.hyper_nodes.values():
            old = before.get(hyper_node.metadata.uid, hyper_node.status)
            status = self._networks[hyper_node.metadata.uid] = self._status(hyper_node, old)
            if status != old:
                yield ReportHyperNode(hyper_node, status)

    def _status(self, hyper_node: HyperNode, old: HyperNodeStatus) -> HyperNodeStatus:
        network = self._cluster.network
        flaw = network.flaws.get(hyper_node.key)
        reason, message = (flaw.reason, flaw.message) if flaw else ("Valid", "it is part of a tree")
        kept = [each for each in old.conditions if (each.type, each.reason, each.message) == ("Ready", reason, message)]
        ready = Condition("Ready", "False" if flaw else "True", reason, message, timestamp(self._cluster.now))
        return HyperNodeStatus(network.node_counts[hyper_node.key], tuple(kept) or (ready,))
