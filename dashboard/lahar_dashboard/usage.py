"""Use by queue and by person, day by day, from the accounts."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

from lahar_api.errors import UserError
from lahar_api.meta import Json, timestamp
from lahar_client.accounts import Usage, read_usage
from lahar_client.connection import Connection, in_words
from lahar_client.views.ordering import natural_order
from lahar_dashboard.choice import Scope
from lahar_kube.errors import ApiError

DAYS = 30
BY = ("day", "queue", "user")
MOST_LINES = 50

_FRESH_SECONDS = 60


class Accounts:
    """They are large and cannot be watched, so they are read only while someone looks at them."""

    def __init__(self, usage: Usage | None = None) -> None:
        self.usage = usage
        self.notes: list[str] = []
        self.wanted = asyncio.Event()

    async def run(self, connection: Connection) -> None:
        while True:
            await self.wanted.wait()
            notes: list[str] = []
            try:
                self.usage = await read_usage(replace(connection, warn=notes.append), BY, _days(time.time())[0])
            except (ApiError, UserError) as error:
                notes = [f"The accounts cannot be read: {in_words(error) if isinstance(error, ApiError) else error}."]
            self.notes = notes
            await asyncio.sleep(_FRESH_SECONDS)
            self.wanted.clear()

    @property
    def people(self) -> set[str]:
        return {person for _, _, person in self.usage.hours} if self.usage else set()


def usage_of(accounts: Accounts, scope: Scope, resource: str, now: float) -> Json:
    """Amounts are hours of the resource: of a core for CPU, and of a GiB for memory."""
    accounts.wanted.set()
    if accounts.usage is None:
        return {"gap": " ".join(accounts.notes) or "Loading the accounts…"}
    days = {day.isoformat(): place for place, day in enumerate(_days(now))}
    total = [0.0] * DAYS
    queues: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * DAYS)
    people: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * DAYS)
    for (day, queue, person), hours in accounts.usage.hours.items():
        if day in days and hours.get(resource) and scope.holds(queue, person):
            for line in total, queues[queue], people[person]:
                line[days[day]] += hours[resource]
    return {
        "days": list(days),
        "total": total,
        "queue": _lines(queues),
        "person": _lines(people),
        "notes": accounts.notes,
    }


def _days(now: float) -> list[date]:
    return [timestamp(now).date() - timedelta(days=ago) for ago in reversed(range(DAYS))]


def _lines(by_name: Mapping[str, list[float]]) -> Json:
    names = sorted(by_name, key=lambda name: (-sum(by_name[name]), natural_order(name)))
    return {"lines": [{"name": name, "hours": by_name[name]} for name in names[:MOST_LINES]], "count": len(names)}
