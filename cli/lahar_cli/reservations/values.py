"""Times and label selectors as people type them. A zone of None is this machine's."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from time import strptime
from zoneinfo import available_timezones

from lahar_api.reservation import LAST_YEAR
from lahar_api.schedules import parse_zone
from lahar_api.selectors import LabelSelector, Requirement
from lahar_api.wording import did_you_mean
from lahar_cli.options import WrongUsage
from lahar_client.jobs.values import read_time

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DATES = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_LATER = re.compile(r"(?:in |(?:now ?)?\+ ?)(.+)")
_UNIT_WORD = re.compile(r" ?(?:(d)ays?|(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?)\b ?")
_ZONED = re.compile(r"(.*[0-9am]) ?(z|utc|gmt|[+-][0-9]{2}:?[0-9]{2})|(.*) (utc|gmt|[a-z]+/\S+)", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(.*?) )??(?:at )?([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:\.[0-9]+)?)?)? ?([ap]m)?")
_CLOCK_FIRST = re.compile(r"(?:at )?([0-9]{1,2}(?::[0-9]{2}(?: ?[ap]m)?| ?[ap]m)) (?![ap]m$)(.+)")
_FILLER = re.compile(r"\b(?:on|this) |(?<=[0-9])(?:st|nd|rd|th)\b")
_SLACK_SECONDS = 60  # A start that was typed as the present minute is not in the past.

_KEY, _VALUE = r"([\w./-]+)", r"([\w.-]*)"
_COMPARISON = re.compile(rf"{_KEY}\s*(!=|==?)\s*{_VALUE}")
_SET = re.compile(rf"{_KEY}\s+(in|notin)\s*\(([\w\s.,-]+)\)")
_PRESENCE = re.compile(rf"(!?)\s*{_KEY}")


def read_zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    known = {each.lower(): each for each in available_timezones()}
    try:
        return parse_zone(known.get(name.lower(), name))
    except ValueError:
        hint = did_you_mean(name, known.values()) or "; write one like UTC or Europe/Berlin"
        raise WrongUsage(f"there is no time zone {name}{hint}") from None


def in_zone(seconds: float, zone: tzinfo | None) -> str:
    moment = datetime.fromtimestamp(seconds, zone)
    return f"{moment if zone else moment.astimezone():%a %Y-%m-%d %H:%M %Z}"


def read_span(start: str, duration: str | None, end: str | None, zone: tzinfo | None, now: float) -> tuple[int, int]:
    """Return the start in Unix time, and the length in seconds."""
    begins = read_moment(start, zone, now, after=now - _SLACK_SECONDS)
    if begins < now - _SLACK_SECONDS:
        raise WrongUsage(f"the start, {in_zone(begins, zone)}, has passed; write now, or a later time")
    if end is None:
        return begins, read_time(duration or "")
    if (ends := read_moment(end, zone, now, after=begins)) <= begins:
        raise WrongUsage(f"the end, {in_zone(ends, zone)}, is not after the start, {in_zone(begins, zone)}")
    return begins, ends - begins


def read_moment(text: str, zone: tzinfo | None, now: float, after: float) -> int:
    """What names no date, such as `8:00` or `friday`, is the first such time after `after`. A day begins at 0:00."""
    words = " ".join(text.replace(",", " ").lower().split())
    if words == "now":
        return int(now)
    if later := _LATER.fullmatch(words):
        return int(now) + read_time(_UNIT_WORD.sub(lambda unit: unit[unit.lastindex or 0], later[1]))
    words = re.sub(r"(?<=[0-9])t(?=[0-9])", " ", _FILLER.sub("", words)).replace("noon", "12:00")
    words = "0:00" if words == "midnight" else words  # With a day, it could be either end of that.
    try:
        words, zone = _without_zone(words, zone)
        today, first = (datetime.fromtimestamp(each, zone).date() for each in (now, after))
        days, clock = _days_and_clock(words, today, first)
    except ValueError:
        examples = "now, +2h, 18:00, 'tomorrow 8am', 'friday 8:00' or '2030-01-18 08:00'"
        raise WrongUsage(f"{text!r} is not a time; write one like {examples}") from None
    moments = [datetime.combine(day, clock, zone) for day in days]
    moment = next((each for each in moments if each.timestamp() > after), moments[-1])
    if moment.timestamp() != moment.replace(fold=1).timestamp():
        raise WrongUsage(f"the clocks change at {moment:%Y-%m-%d %H:%M}, so that is ambiguous; give the time in UTC")
    return int(moment.timestamp())


def _without_zone(words: str, zone: tzinfo | None) -> tuple[str, tzinfo | None]:
    if not (found := _ZONED.fullmatch(words)):
        return words, zone
    rest, name = found[1] or found[3], found[2] or found[4]
    if name[0] in "+-":
        return rest, datetime.strptime(name, "%z").tzinfo
    return rest, read_zone("UTC" if name == "z" else name)


def _days_and_clock(words: str, today: date, first: date) -> tuple[list[date], time]:
    with suppress(ValueError):
        return _days(words, today, first), time()
    if turned := _CLOCK_FIRST.fullmatch(words):
        words = f"{turned[2]} {turned[1]}"
    if not (words and (found := _CLOCK.fullmatch(words))):
        raise ValueError(words)
    day, hour, minute, second, half = found.groups()
    if half and not 1 <= int(hour) <= 12:
        raise ValueError(words)
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    days = _days(day, today, first) if day else [first, first + timedelta(1)]
    return days, time(hours, int(minute or 0), int(second or 0))


def _days(words: str, today: date, first: date) -> list[date]:
    """Return the days that the words may mean, from `first` on if they leave a choice."""
    if words in ("today", "tomorrow"):
        return [today + timedelta(words == "tomorrow")]
    name = words.removeprefix("next ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            earliest = max(first, today + timedelta(name != words))
            day = earliest + timedelta((number - earliest.weekday()) % 7)
            return [day, day + timedelta(7)]
    for texts in ([words], [f"{words} {year}" for year in (first.year, first.year + 1)]):
        if days := list(filter(None, map(_date, texts))):
            return days
    raise ValueError(words)


def _date(text: str) -> date | None:
    for form in _DATES:
        with suppress(ValueError):
            day = date(*strptime(text, form)[:3])
            return day if 1970 < day.year <= LAST_YEAR else None
    return None


def read_selector(text: str) -> LabelSelector:
    """Read a selector as kubectl takes it."""
    labels: dict[str, str] = {}
    tests = []
    for term in map(str.strip, re.split(r",(?![^()]*\))", text)):
        if found := _COMPARISON.fullmatch(term):
            key, operator, value = found.groups()
            if operator == "!=":
                tests.append(Requirement(key, "NotIn", (value,)))
            elif labels.setdefault(key, value) != value:
                raise WrongUsage(f"no node has two values for {key}; write '{key} in ({labels[key]},{value})'")
        elif found := _SET.fullmatch(term):
            values = tuple(map(str.strip, found[3].split(",")))
            tests.append(Requirement(found[1], "In" if found[2] == "in" else "NotIn", values))
        elif found := _PRESENCE.fullmatch(term):
            tests.append(Requirement(found[2], "DoesNotExist" if found[1] else "Exists"))
        else:
            raise WrongUsage(f"{text!r} is not a selector; write one like rack=r3 or 'rack in (r3,r4),gpu!=a100'")
    return LabelSelector(labels, tuple(tests))
