"""What one Reservation keeps, and from whom."""

from dataclasses import dataclass, field
from functools import cached_property

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS
from lahar_api.reservation import in_utc
from lahar_api.wording import plural, some_of
from lahar_scheduler.causes import Cause
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import LARGEST_AMOUNT, CapacityByRow
from lahar_scheduler.state.withheld import Closure, Leaning, Withholding


@dataclass(frozen=True)
class Window(Withholding):
    """It is replaced when its nodes change, when it begins to drain, and at its start."""

    cluster: Cluster = field(compare=False)
    name: str
    start: float
    end: float
    drains_at: float
    queues: tuple[str, ...]
    evicts: bool
    rows: tuple[int, ...]
    draining: bool
    active: bool
    _capacity: dict[int, CapacityByRow] = field(default_factory=dict, init=False, compare=False)  # By its version.

    firm = True

    @cached_property
    def kept(self) -> CapacityByRow:
        """Every pod takes a pod slot, so keeping those keeps the whole node."""
        return {row: {PODS: LARGEST_AMOUNT} for row in self.rows}

    def is_for(self, gang: Gang) -> bool:
        return bool(self.queues and gang.queue and any(level.name in self.queues for level in gang.queue.path))

    def restrains(self, gang: Gang) -> bool:
        if self.is_for(gang):
            return False
        end = stated_end(gang, self.cluster.now)
        return self.active or (self.draining if end is None else end > self.start)

    def leaning(self, gang: Gang) -> Leaning:
        if self.is_for(gang):
            return Leaning.GRANTED if self.active else Leaning.FIRST
        return Leaning.LAST if not self.draining and stated_end(gang, self.cluster.now) is None else Leaning.NONE

    def closed_to(self, gang: Gang) -> Closure | None:
        if self.is_for(gang):
            return None
        return Closure(self.drains_at if gang.estimate is None else self.start, self.end, self.capacity)

    def explain(self, gang: Gang) -> Wait:
        remedy = "Give a run time that ends before the start, or wait for other nodes or the end."
        if self.active:
            remedy = "Wait for it to end, or for room on other nodes."
        cause = Cause.BOOKED if self.queues else Cause.MAINTENANCE
        return Wait(cause, f"it would fit, but {self.keeps_out(gang)}", remedy)

    def keeps_out(self, gang: Gang) -> str:
        purpose = f"queue{'s' * (len(self.queues) > 1)} {some_of(self.queues)}" if self.queues else "maintenance"
        what = f"reservation {self.name} has {plural(len(self.rows), 'node')} for {purpose}"
        if self.active:
            return f"{what} until {in_utc(self.end)}"
        own = "gives no run time" if gang.estimate is None else "would not be done by the start"
        return f"{what} from {in_utc(self.start)} to {in_utc(self.end)}, and the job {own}"

    @property
    def capacity(self) -> CapacityByRow:
        """A node's capacity can change while the window stays the same, as when its device plugin registers."""
        nodes = self.cluster.nodes
        if nodes.capacity_version not in self._capacity:
            columns = {name: nodes.column(name).capacity for name in nodes.total}
            self._capacity.clear()
            self._capacity[nodes.capacity_version] = {
                row: {name: int(each[row]) for name, each in columns.items() if each[row]} for row in self.rows
            }
        return self._capacity[nodes.capacity_version]


def stated_end(gang: Gang, now: float) -> float | None:
    """Return when the gang ends by its own word, if it gives one and has not outlived it."""
    if gang.estimate is None:
        return None
    end = (now if gang.lifecycle.run.started_at is None else gang.lifecycle.run.started_at) + gang.estimate
    return end if end >= now else None
