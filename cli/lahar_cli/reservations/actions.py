"""Making a Reservation, and showing them."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo

import msgspec

from lahar_api.errors import UserError
from lahar_api.kinds import RESERVATION
from lahar_api.meta import timestamp, to_json
from lahar_api.reservation import Reservation
from lahar_api.wording import plural, some_of
from lahar_cli.options import Format
from lahar_cli.printing import Row, Styled, age, note, print_data, print_table, say
from lahar_cli.reservations.values import in_zone
from lahar_client.connection import Connection
from lahar_client.creating import create
from lahar_kube.errors import ApiError

_PATIENCE_SECONDS = 3  # For the scheduler to name the nodes.
_COLOURS = {"Active": "green", "Pending": "yellow", "Invalid": "red"}


class Summary(msgspec.Struct, frozen=True):
    """Its JSON is what `-o json` promises."""

    name: str
    phase: str
    start: datetime
    end: datetime | None  # None if it is invalid.
    queues: tuple[str, ...]
    nodes: tuple[str, ...]
    evict: bool
    message: str

    @property
    def purpose(self) -> str:
        return f"queue{'s' * (len(self.queues) > 1)} {', '.join(self.queues)}" if self.queues else "maintenance"


def summary_of(reservation: Reservation) -> Summary:
    spec, status = reservation.spec, reservation.status
    if errors := "; ".join(f"spec.{name}: {error}" for name, error in spec.errors().items()):
        return Summary(reservation.key, "Invalid", spec.start, None, spec.queues, (), spec.evict, errors)
    message = status.message if status.phase else "the scheduler has not looked at it yet"
    start, end, phase = timestamp(spec.starts_at), timestamp(spec.ends_at), status.phase or "Pending"
    return Summary(reservation.key, phase, start, end, spec.queues, status.nodes, spec.evict, message)


async def create_reservation(
    connection: Connection, new: Reservation, zone: tzinfo | None, output: Format | None, dry_run: bool
) -> None:
    with _needing_the_crd():
        made = await create(connection, RESERVATION, to_json(new), dry_run=dry_run)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (dry_run or made.status.phase) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        made = await connection.require(RESERVATION, made.key)
    summary = summary_of(made)
    summary = msgspec.structs.replace(summary, message="") if dry_run else summary
    if output:
        print_data(summary, output)
    else:
        say(f"reservation/{made.key} {'would be created' if dry_run else 'created'}, for {summary.purpose}")
        _describe(summary, zone)


async def show(connection: Connection, name: str, zone: tzinfo | None, output: Format | None) -> None:
    with _needing_the_crd():
        found = [await connection.require(RESERVATION, name)] if name else await connection.all(RESERVATION)
    summaries = sorted(map(summary_of, found), key=lambda each: (each.start, each.name))
    if output:
        print_data({"items": summaries}, output)
    elif name:
        say(f"Reservation {name}, for {summaries[0].purpose}, is {summaries[0].phase}.")
        _describe(summaries[0], zone)
    elif summaries:
        print_table([("NAME", "PHASE", "START", "END", "FOR", "NODES"), *(_row(each, zone) for each in summaries)])
    else:
        note("There are no reservations.")


def _row(summary: Summary, zone: tzinfo | None) -> Row:
    start, end = (
        in_zone(each.timestamp(), zone) if summary.end and each else "" for each in (summary.start, summary.end)
    )
    nodes = f"{len(summary.nodes)}: {some_of(summary.nodes)}" if summary.nodes else "0"
    phase = Styled(summary.phase, _COLOURS.get(summary.phase))
    return summary.name, phase, start, end, summary.purpose, nodes + f" ({summary.message})" * bool(summary.message)


def _describe(summary: Summary, zone: tzinfo | None) -> None:
    if summary.end:
        start, end = summary.start.timestamp(), summary.end.timestamp()
        ahead = f", starting in {age(start - time.time())}" if start > time.time() + 1 else ""
        say(f"  From {in_zone(start, zone)} to {in_zone(end, zone)}{ahead}")
    if summary.nodes:
        say(f"  {plural(len(summary.nodes), 'node')}: {', '.join(summary.nodes)}")
    if summary.message:
        say("  ", Styled(summary.message[0].upper() + summary.message[1:], "yellow"))


@contextmanager
def _needing_the_crd() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status == 404 and not error.absent:
            raise UserError(RESERVATION.if_absent) from error
        raise
