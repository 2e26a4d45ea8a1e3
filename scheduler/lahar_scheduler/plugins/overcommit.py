"""`overcommit`: admits a little more than fits, so that the next gangs' pods exist when capacity comes free."""

from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits, Budget
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_FACTOR, _USUAL = "overcommit-factor", 1.2


class Overcommit(Plugin[float], Admits):
    name = "overcommit"

    @classmethod
    def read(cls, entry: PluginEntry) -> float:
        if (factor := entry.arguments.get(_FACTOR, _USUAL)) >= 1:
            return factor
        entry.arguments.warn(_FACTOR, f"{_FACTOR} is {factor}, below 1; {_USUAL} is used")
        return _USUAL

    def budgets(self, gang: Gang, queue: QueueNode) -> list[Budget]:
        nodes = self.cluster.nodes
        totals = {name: nodes.total.get(name, 0) for name in gang.min_resources}
        return [
            Budget(queue.path[-1], name, total * self.settings, total - nodes.free(name), counts_elastic=True)
            for name, total in totals.items()
        ]
