"""What is written about queues and HyperNodes: only what has changed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lahar_api.hypernode import Condition, HyperNode, HyperNodeStatus
from lahar_api.meta import timestamp
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, format_amounts
from lahar_scheduler.plan import Notice, ReportHyperNode, ReportQueue
from lahar_scheduler.state.network import Topology
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.status.unused_fields import unused_field_findings


class _Reported(NamedTuple):
    node: QueueNode
    bound: Amounts
    deserved: dict[str, float]
    warnings: tuple[str, ...]


class QueueReports:
    """The last report is remembered, as the objects show it only later."""

    def __init__(self) -> None:
        self._last: dict[str, _Reported] = {}  # By name.

    def report(
        self, queues: Mapping[str, QueueNode], unused: Mapping[str, str], amended: set[str]
    ) -> Iterator[tuple[QueueNode, ReportQueue, list[Notice]]]:
        """A queue's node is made anew whenever its spec or the configuration changes."""
        for name, queue in queues.items():
            last = self._last.get(name)
            if last and last.node is queue:
                warnings = last.warnings
            else:
                warnings = tuple(map(str, unused_field_findings(queue.queue, unused)))
                if last := self._of_the_same_object(queue):
                    self._last[name] = last._replace(node=queue)
            if not last or last[1:] != (queue.usage.bound, queue.deserved, warnings) or name in amended:
                self._last[name] = _Reported(queue, dict(queue.usage.bound), queue.deserved, warnings)
                yield from _report(queue, warnings, last, amended=name in amended)
        if len(self._last) > len(queues):
            self._last = {name: self._last[name] for name in queues}

    def _of_the_same_object(self, queue: QueueNode) -> _Reported | None:
        last = self._last.get(queue.name)
        return last if last and last.node.queue.metadata.uid == queue.queue.metadata.uid else None


def _report(
    queue: QueueNode, warnings: tuple[str, ...], last: _Reported | None, *, amended: bool
) -> Iterator[tuple[QueueNode, ReportQueue, list[Notice]]]:
    """A first report is left out if the object shows it already."""
    status = queue.queue.status
    allocated = format_amounts({CPU: 0, MEMORY: 0} | {name: n for name, n in queue.usage.bound.items() if n})
    deserved = format_amounts({name: int(n) for name, n in queue.deserved.items() if n and name != PODS})
    shown = (allocated, deserved, warnings) == (status.allocated, status.deserved, status.warnings)
    if last or amended or not shown:
        told = last.warnings if last else status.warnings
        notices = [Notice(queue.queue, "UnusedField", each) for each in warnings if each not in told]
        yield queue, ReportQueue(queue.queue, allocated, deserved, warnings=warnings), notices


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
