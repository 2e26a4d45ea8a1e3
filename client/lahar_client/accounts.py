"""Reads the accounts, and sums them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from lahar_api.accounts import DAY, NAMESPACE, PAGE, Entry, Page, StoredPage, day_label, page_in
from lahar_api.errors import UserError
from lahar_api.keys import ROOT_QUEUE
from lahar_api.kinds import QUEUE
from lahar_api.quantities import CPU, counts_bytes
from lahar_client.connection import Connection, if_allowed

COLUMNS: Mapping[str, Callable[[date, Entry], str]] = {
    "day": lambda day, entry: day.isoformat(),
    "month": lambda day, entry: day.isoformat()[:7],
    "queue": lambda day, entry: entry.queue,
    "namespace": lambda day, entry: entry.namespace,
    "user": lambda day, entry: entry.user,
}


@dataclass(frozen=True)
class Usage:
    by: Sequence[str]
    resources: Sequence[str]
    # By the values of `by`, in their order; then by resource. CPU is in core-hours, and memory in GiB-hours.
    hours: Mapping[tuple[str, ...], Mapping[str, float]]


async def read_usage(
    connection: Connection,
    by: Sequence[str],
    since: date | None = None,
    until: date | None = None,
    only: Mapping[str, str] | None = None,
) -> Usage:
    """Both days are included. `by` and the keys of `only` are of COLUMNS. Raise UserError if it may not be read."""
    root = await connection.require(QUEUE, ROOT_QUEUE)
    stored: list[StoredPage] | None = []
    if namespace := root.metadata.annotations.get(NAMESPACE):
        after, before = int(day_label(since or date.min)) - 1, int(day_label(until or date.max)) + 1
        labels = f"{DAY}>{after},{DAY}<{before}"
        stored = await if_allowed(connection.client.list(PAGE, namespace=namespace, labels=labels))
    if stored is None:
        raise UserError(
            f"you lack the right to read the accounts, which are ConfigMaps in namespace {namespace}; "
            "an administrator can bind you to the Role lahar-accounts-view there"
        )
    return sum_up(_readable(stored, connection.warn), by, only or {})


def sum_up(pages: Iterable[Page], by: Sequence[str], only: Mapping[str, str]) -> Usage:
    sums: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    columns, wanted = [COLUMNS[name] for name in by], [(COLUMNS[name], value) for name, value in only.items()]
    for page in pages:
        for entry in page.entries:
            if not wanted or all(column(page.day, entry) == value for column, value in wanted):
                sums[tuple([column(page.day, entry) for column in columns])][entry.resource] += entry.used
    resources = sorted({name for used in sums.values() for name in used})
    hours = {key: {name: sums[key][name] / _unit(name) / 3600 for name in resources} for key in sorted(sums)}
    return Usage(by, resources, hours)


def _unit(resource: str) -> int:
    return 1000 if resource == CPU else 2**30 if counts_bytes(resource) else 1


def _readable(stored: Iterable[StoredPage], warn: Callable[[str], None]) -> Iterator[Page]:
    for each in stored:
        try:
            yield page_in(each)
        except ValueError as error:
            warn(f"{error}; it is left out")
