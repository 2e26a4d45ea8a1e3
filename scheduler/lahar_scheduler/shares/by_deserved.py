"""What the two plugins that divide the cluster among queues have in common."""

from typing import TypeVar

from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits, Budget, Evicts, Limits, Shares
from lahar_scheduler.shares.limits import Limit, capabilities, guarantee_limits
from lahar_scheduler.shares.sizing import share
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

Settings = TypeVar("Settings")


class SharePlugin(Plugin[Settings], Shares, Limits, Admits, Evicts):
    def share(self, queue: QueueNode) -> float:
        return share(queue)

    def limits(self, gang: Gang, queue: QueueNode) -> list[Limit]:
        return list(guarantee_limits(queue, self.cluster.nodes.total))

    def budgets(self, gang: Gang, queue: QueueNode) -> list[Budget]:
        total = self.cluster.nodes.total
        limits = [*capabilities(queue), *(guarantee_limits(queue, total) if self.is_on("enabledAllocatable") else ())]
        own = (Budget(queue, name, total.get(name, 0), queue.firm.get(name, 0)) for name in gang.min_resources)
        return [*map(Budget.of, limits), *own]
