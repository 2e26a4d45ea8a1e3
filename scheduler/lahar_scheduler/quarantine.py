"""Keeps an object that crashes the scheduler from doing so again after each rebuild."""

from lahar_api.meta import Object
from lahar_scheduler.state.gangs import Gang

QUARANTINE_SECONDS = 600


class Quarantine:
    """The host keeps it from one scheduler to the next."""

    def __init__(self) -> None:
        self.working_on: Object | Gang | None = None
        self._blamed_at: dict[str, float] = {}
        self._until: dict[str, float] = {}

    def blame(self, now: float) -> str:
        """Note that the scheduler has crashed, and return what it was working on. A first crash may be chance."""
        name, self.working_on = _name(self.working_on) if self.working_on else "", None
        self._blamed_at = {each: at for each, at in self._blamed_at.items() if now - at < 2 * QUARANTINE_SECONDS}
        self._until = {each: until for each, until in self._until.items() if until > now}
        if name in self._blamed_at:
            self._until[name] = now + QUARANTINE_SECONDS
        if name:
            self._blamed_at[name] = now
        return name

    def begin(self, subject: Object | Gang, now: float) -> float | None:
        """Note that the scheduler turns to this. Return until when it must leave it alone, if it must."""
        self.working_on = subject
        until = self._until.get(_name(subject), 0) if self._until else 0
        return until if until > now else None


def _name(subject: Object | Gang) -> str:
    return f"{type(subject).__name__} {subject.key}"
