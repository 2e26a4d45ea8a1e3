"""What is written about queues and HyperNodes: only what has changed."""

from collections.abc import Iterable, Iterator

from lahar_api.hypernode import Condition, HyperNode, HyperNodeStatus
from lahar_api.meta import timestamp
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, format_amounts
from lahar_scheduler.plan import ReportHyperNode, ReportQueue
from lahar_scheduler.state.network import Topology
from lahar_scheduler.state.queues import QueueNode


class QueueReports:
    """The last report is remembered, as the objects show it only later."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[Amounts, dict[str, float]]] = {}  # By UID: what is bound, and deserved.

    def report(self, queues: Iterable[QueueNode]) -> Iterator[tuple[QueueNode, ReportQueue]]:
        before, self._totals = self._totals, {}
        for queue in queues:
            uid, status = queue.queue.metadata.uid, queue.queue.status
            self._totals[uid] = dict(queue.usage.bound), queue.deserved
            if before.get(uid) == self._totals[uid]:
                continue
            allocated = format_amounts({CPU: 0, MEMORY: 0} | {name: n for name, n in queue.usage.bound.items() if n})
            deserved = format_amounts({name: int(n) for name, n in queue.deserved.items() if n and name != PODS})
            if uid in before or (allocated, deserved) != (status.allocated, status.deserved):
                yield queue, ReportQueue(queue.queue, allocated, deserved)


class HyperNodeReports:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._version = 0
        self._statuses: dict[str, HyperNodeStatus] = {}  # By UID.

    def report(self, now: float) -> Iterator[ReportHyperNode]:
        if self._version == self._topology.version:
            return
        self._version = self._topology.version
        before, self._statuses = self._statuses, {}
        for hyper_node in self._topology.hyper_nodes.values():
            old = before.get(hyper_node.metadata.uid, hyper_node.status)
            status = self._statuses[hyper_node.metadata.uid] = self._status(hyper_node, old, now)
            if status != old:
                yield ReportHyperNode(hyper_node, status)

    def _status(self, hyper_node: HyperNode, old: HyperNodeStatus, now: float) -> HyperNodeStatus:
        network = self._topology.network
        error = network.errors.get(hyper_node.key)
        reason, message = (error.reason, error.message) if error else ("Valid", "it is part of a tree")
        kept = [each for each in old.conditions if (each.type, each.reason, each.message) == ("Ready", reason, message)]
        ready = Condition("Ready", "False" if error else "True", reason, message, timestamp(now))
        return HyperNodeStatus(network.node_counts[hyper_node.key], tuple(kept) or (ready,))
