"""What the state tells the scheduling queue: which gangs to try again, and which to report on."""

from lahar_api.meta import Object
from lahar_scheduler.plan import Notice, PluginFailed
from lahar_scheduler.state.clock import Clock, Timer
from lahar_scheduler.state.gangs import Gang


class Changes:
    """The methods that change the state write here, and each cycle takes what has gathered."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.count = 0  # Rises with whatever could make a reported reason out of date.
        self.capacity_freed = False
        self.to_attempt: dict[Gang, None] = {}
        self.to_report: dict[Gang, None] = {}
        self.queues_to_report: set[str] = set()  # Even if their amounts have not changed.
        self.notices: list[Notice | PluginFailed] = []

    def requeue(self, gang: Gang) -> None:
        self.to_attempt[gang] = self.to_report[gang] = None

    def requeue_at(self, gang: Gang, when: float) -> None:
        self._clock.set(Timer.REQUEUE, when, gang.key)

    def requeue_all(self) -> None:
        """Have every unschedulable gang tried again. There is no rule for each reason, so none can be missed."""
        self.capacity_freed = True
        self.count += 1

    def requeue_all_at(self, when: float, key: str = "") -> None:
        self._clock.set(Timer.REQUEUE_ALL, when, key)

    def report(self, gang: Gang) -> None:
        self.to_report[gang] = None

    def outdate_reasons(self) -> None:
        self.count += 1

    def notify(self, subject: Object, reason: str, message: str) -> None:
        self.notices.append(Notice(subject, reason, message))
