"""When a CronJob is due. Times are whole Unix seconds."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from lahar_api.durations import parse_duration

_NEVER = 2**62
_LONGEST_TEXT = 1000
_WORDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = ("minute", "hour", "day of the month", "month", "weekday")
_VALUE = r"[0-9]+|[A-Za-z]{3}"
_TERM = re.compile(rf"(?:[*?]|(?P<first>{_VALUE})(?:-(?P<last>{_VALUE}))?)(?:/(?P<step>[0-9]+))?")


@dataclass(frozen=True)
class Every:
    seconds: int

    def after(self, moment: int, origin: int) -> int:
        return moment + self.seconds - (moment - origin) % self.seconds


@dataclass(frozen=True)
class Calendar:
    expression: str
    zone: tzinfo

    def after(self, moment: int, origin: int) -> int:
        times = (int(due.timestamp()) for due in CronSim(self.expression, datetime.fromtimestamp(moment, self.zone)))
        # In the hour that the clocks repeat, the first answer can be in the past.
        return next((due for due in times if due > moment), _NEVER)


@dataclass(frozen=True)
class Never:
    """A day such as 30 February, which people write for a CronJob that they only start by hand."""

    def after(self, moment: int, origin: int) -> int:
        return _NEVER


# `after` gives the first due time later than `moment`. Intervals count from `origin`.
Schedule = Every | Calendar | Never


def latest_due(schedule: Schedule, origin: int, since: int, now: int) -> int | None:
    """Return the last due time after `since` and up to `now`. The cost hardly grows with the number missed."""
    moments = range(since, now)
    with_one_ahead = bisect_right(moments, now, key=lambda moment: schedule.after(moment, origin))
    return moments[with_one_ahead - 1] + 1 if with_one_ahead else None


def parse_schedule(text: str, zone: tzinfo = UTC) -> Schedule:
    """Raise ValueError, with the cause, for what is not a schedule."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"it is longer than {_LONGEST_TEXT:,} characters")
    fields = _WORDS.get(text.strip(), text).split()
    if fields[:1] == ["@every"]:
        return Every(max(int(parse_duration(" ".join(fields[1:]))), 1))
    if len(fields) != len(_FIELDS):
        raise ValueError(f"write five fields ({', '.join(_FIELDS)}), @every and a duration, or {', '.join(_WORDS)}")
    minute, hour, day, month, weekday = map(_respelt, fields, _FIELDS)
    if error := _error_in(minute, hour, day, "*", weekday) or _error_in("*", "*", "*", month, "*"):
        raise ValueError(f"{error}: it is out of range")
    if _error_in("*", "*", day, month, "*"):  # None of these months has such a day, which leaves the weekdays.
        if weekday.startswith("*"):
            return Never()
        day = "*"
    return Calendar(" ".join((minute, hour, day, month, weekday)), zone)


def _error_in(*fields: str) -> str:
    try:
        CronSim(" ".join(fields), datetime.fromtimestamp(0, UTC))
    except CronSimError as error:
        return str(error).lower()
    return ""


def parse_zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    if name not in _zone_names():
        raise ValueError(f"unknown timeZone {name!r}")
    return ZoneInfo(name)


@cache
def _zone_names() -> set[str]:
    return available_timezones() - {"localtime"}


def _respelt(field: str, name: str) -> str:
    """Write a field so that cronsim reads it as Kubernetes does.

    A day must match both day fields only if one of them is a bare star; in cronsim, also if it is like `*/2`.
    And the week ends on 6, not on 7.
    """
    whole = {"day of the month": "1-31", "weekday": "0-6"}.get(name, "*")
    terms = []
    for term in field.split(","):
        if not (match := _TERM.fullmatch(term)):
            raise ValueError(f"the {name} cannot be {term!r}")
        first, last, step = match.groups()
        if name == "weekday" and "7" in (first, last):
            raise ValueError("weekdays run from 0 to 6; write Sunday as 0 or SUN")
        if first is None:
            term = "*" if int(step or 1) == 1 else f"{whole}/{step}"
        elif name == "weekday" and step and not last:
            term = f"{first}-6/{step}"
        terms.append(term)
    return ",".join(sorted(terms, key=lambda term: term != "*"))
