"""Capacity that another scheduler has evicted for. It expects pods of lower or equal priority to leave that alone."""

from dataclasses import dataclass, field

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Cause
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import CapacityByRow, NodeTable
from lahar_scheduler.state.withheld import Withholding


@dataclass(frozen=True)
class Nomination(Withholding):
    nodes: NodeTable = field(compare=False)
    node: str
    requests: Amounts
    priority: int

    firm = True

    @property
    def kept(self) -> CapacityByRow:
        return {self.nodes.row_of[self.node]: self.requests} if self.node in self.nodes.row_of else {}

    def restrains(self, gang: Gang) -> bool:
        return gang.priority <= self.priority

    def explain(self, gang: Gang) -> Wait:
        message = f"the room that is free on node {self.node} is kept for a pod that another scheduler has nominated"
        return Wait(Cause.RESERVED, message, "Wait for other jobs to finish, or add nodes.")
