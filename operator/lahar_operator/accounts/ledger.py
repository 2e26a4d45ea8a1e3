"""The latest days of the accounts, and which of their pages are to be written. No I/O.

Nothing is counted twice, for two reasons. A page holds totals, so a write whose reply was lost can be sent again. And
it says up to when it has counted, which is where the next leader goes on.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

import msgspec

from lahar_api.accounts import Account, Entry, Page
from lahar_operator.accounts.meter import Use

PAGE_BYTES = 256 * 1024  # Before compression. A ConfigMap holds four times as much.
_NUMBER_BYTES = 40  # Kept free in each entry, so that a page never grows by being counted on.
_DAY = 86400

_Key = tuple[Account, str]  # With the resource.


def day_of(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def midnight_before(day: date) -> int:
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())


def first_day_kept(today: date, months: int) -> date:
    """Months go whole, so that none is reported in part."""
    year, month = divmod(today.year * 12 + today.month - 1 - months, 12)
    return date(year, month + 1, 1)


@dataclass
class _Day:
    pages: dict[int, dict[_Key, int]] = field(default_factory=dict)
    page_of: dict[_Key, int] = field(default_factory=dict)
    unwritten: set[int] = field(default_factory=set)
    last_page: int = 0
    last_page_bytes: int = 0

    def add(self, key: _Key, used: int) -> None:
        if key not in self.page_of:
            size = len(msgspec.json.encode(key)) + _NUMBER_BYTES
            if self.last_page_bytes + size > PAGE_BYTES:
                self.last_page, self.last_page_bytes = self.last_page + 1, 0
            self.last_page_bytes += size
            self.page_of[key] = self.last_page
        page = self.pages.setdefault(self.page_of[key], {})
        page[key] = page.get(key, 0) + used
        self.unwritten.add(self.page_of[key])


class Ledger:
    def __init__(self, latest: Sequence[Page], now: float) -> None:
        """`latest` are the pages of the latest day on record. Without any, the accounts begin with today."""
        day = latest[0].day if latest else day_of(now)
        self.begins = max([midnight_before(day), *(page.all_through for page in latest)])
        self.through = max([self.begins, *(page.through for page in latest)])
        self._written_through = self.begins
        self._earliest = self.begins
        self._ahead: dict[_Key, int] = {}  # On pages that were written just before the last leader was stopped.
        self._days = {day: _Day()}
        for page in sorted(latest, key=lambda page: page.number):
            self._restore(self._days[day], page)

    def pass_over(self, last_page: int, now: float) -> None:
        """Leave a damaged page as it is. Up to when it had counted is not known, so counting begins now."""
        (day,) = self._days.values()
        day.last_page, day.last_page_bytes = max(day.last_page, last_page), PAGE_BYTES
        self.begins = self.through = self._earliest = self._written_through = max(self.through, int(now))

    def enter(self, uses: Iterable[Use], through: int) -> Counter[tuple[str, str]]:
        """Count up to `through`, and return what that added for each queue and resource."""
        added: defaultdict[int, defaultdict[_Key, int]] = defaultdict(lambda: defaultdict(int))
        for account, resource, amount, since in uses:
            key = account, resource
            for midnight, seconds in _by_day(max(since, self._earliest, self._ahead.get(key, 0)), through):
                added[midnight][key] += amount * seconds
        by_queue: Counter[tuple[str, str]] = Counter()
        for midnight, totals in added.items():
            day = self._days.setdefault(day_of(midnight), _Day())
            for key, used in totals.items():
                if used:
                    day.add(key, used)
                    by_queue[key[0].queue, key[1]] += used
        self.through = through
        return by_queue

    def unwritten(self, resource_versions: Mapping[str, str]) -> Iterator[list[Page]]:
        """Yield batches, each to be written only once those before it are: a day's last page vouches for all."""
        for day, content in sorted(self._days.items()):
            through = min(self.through, midnight_before(day) + _DAY)
            pages = [
                Page(1, day, number, _entries(content.pages[number]), through, min(self._written_through, through))
                for number in sorted(content.unwritten)
            ]
            if pages[:-1]:
                yield pages[:-1]
            if pages:
                yield [msgspec.structs.replace(pages[-1], all_through=through, resource_versions={**resource_versions})]

    def note_written(self) -> None:
        """Yesterday is kept, for a kubelet that tells only after midnight of an end before it."""
        self._written_through = self.through
        yesterday = day_of(self.through) - timedelta(days=1)
        self._earliest = max(self._earliest, midnight_before(yesterday))
        self._days = {day: content for day, content in self._days.items() if day >= yesterday}
        for content in self._days.values():
            content.unwritten.clear()

    def _restore(self, day: _Day, page: Page) -> None:
        totals = {(Account(*entry[:3]), entry.resource): entry.used for entry in page.entries}
        day.pages[page.number] = totals
        day.page_of |= dict.fromkeys(totals, page.number)
        day.last_page = page.number
        day.last_page_bytes = len(msgspec.json.encode(list(totals))) + _NUMBER_BYTES * len(totals)
        if page.through > self.begins:
            self._ahead |= dict.fromkeys(totals, page.through)


def _entries(totals: Mapping[_Key, int]) -> list[Entry]:
    return [Entry(*account, resource, used) for (account, resource), used in totals.items()]


def _by_day(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the midnight that begins each day, and the seconds that fall on that day."""
    while start < end:
        midnight = start - start % _DAY
        yield midnight, min(end, midnight + _DAY) - start
        start = midnight + _DAY
