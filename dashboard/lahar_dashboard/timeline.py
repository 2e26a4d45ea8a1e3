"""The days ahead: the jobs that are expected to start; and by rack, what runs, is planned and is set aside."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from lahar_api.kinds import HYPER_NODE, JOB, NODE, POD, POD_GROUP, RESERVATION
from lahar_api.meta import Json
from lahar_api.replicas import group_key
from lahar_api.reservation import Reservation
from lahar_client.views.racks import Rack
from lahar_dashboard.choice import Scope
from lahar_dashboard.gangs import gang_id_of
from lahar_dashboard.rows import UNDER_WAY, Row, id_of
from lahar_dashboard.sight import Sight
from lahar_kube.store import Store

MOST_JOBS_OF_A_RACK, MOST_PLANNED = 12, 50


class Span(msgspec.Struct, frozen=True):
    id: str
    name: str
    sort: str  # running, planned, booking or maintenance.
    start: float
    end: float | None  # None if nothing says when.
    nodes: int = 0  # Of this rack.
    gpus: int = 0
    queues: Sequence[str] = ()


def timeline_of(
    store: Store, rows: Mapping[str, Row], racks: Sequence[Rack], sight: Sight, scope: Scope, now: float
) -> Json:
    chosen = {row.id: row for row in rows.values() if scope.holds(row.queue, row.user)}
    rack_of = {node.name: rack.name for rack in racks for node in rack.nodes}
    windows = _by_rack(_windows(store.all(RESERVATION), rack_of, now))
    running = _by_rack(_running(store, chosen, rack_of, now))
    names = dict.fromkeys([*(rack.name for rack in racks), ""])
    planned = sorted(_planned(chosen.values()), key=lambda span: span.start)
    # A job has one line in a rack, also if some of its pods run there while the others wait.
    there = {(rack, span.id) for rack, spans in running.items() for span in spans}
    coming = _by_rack((rack, span) for rack, span in _in_their_racks(store, planned) if (rack, span.id) not in there)
    notes = (
        sight.gap(RESERVATION, "bookings and maintenance are missing"),
        sight.gap(POD_GROUP, "planned starts are missing"),
        sight.gap(POD, "running jobs may be missing"),
        sight.gap(NODE, "racks are not known") or sight.gap(HYPER_NODE, "racks are not known"),
    )
    return {
        "racks": [
            {
                "name": name,
                "spans": windows[name] + running[name][:MOST_JOBS_OF_A_RACK] + coming[name],
                "more": len(running[name][MOST_JOBS_OF_A_RACK:]),
            }
            for name in names
            if name or windows[name] or running[name]
        ],
        "planned": {"spans": planned[:MOST_PLANNED], "more": len(planned[MOST_PLANNED:])},
        "unplanned": sum(_is_waiting_gang(row) and not row.expected_start for row in chosen.values()),
        "notes": [note for note in notes if note],
    }


def _by_rack(spans: Iterable[tuple[str, Span]]) -> defaultdict[str, list[Span]]:
    """Spans go by their start. Running jobs, which all start now, go by their size and then by their end."""
    by_rack = defaultdict(list)
    for rack, span in sorted(spans, key=lambda pair: (pair[1].start, -pair[1].nodes, pair[1].end or math.inf)):
        by_rack[rack].append(span)
    return by_rack


def _running(
    store: Store, rows: Mapping[str, Row], rack_of: Mapping[str, str], now: float
) -> Iterator[tuple[str, Span]]:
    placed = {
        (gang_id_of(pod), pod.spec.node_name) for pod in store.all(POD) if pod.spec.node_name and not pod.finished
    }
    for (gang, rack), nodes in sorted(Counter((gang, rack_of.get(node, "")) for gang, node in placed).items()):
        if (row := rows.get(gang)) and row.standing in UNDER_WAY:
            yield rack, Span(row.id, row.name, "running", now, row.expected_end, nodes, queues=[row.queue])


def _windows(reservations: Iterable[Reservation], rack_of: Mapping[str, str], now: float) -> Iterator[tuple[str, Span]]:
    for each in reservations:
        spec = each.spec
        if not spec.errors() and now < spec.ends_at:
            span_id, sort = id_of(RESERVATION, each.key), "booking" if spec.queues else "maintenance"
            for rack, nodes in (Counter(rack_of.get(node, "") for node in each.status.nodes) or {"": 0}).items():
                yield rack, Span(span_id, each.key, sort, spec.starts_at, spec.ends_at, nodes, queues=spec.queues)


def _planned(rows: Iterable[Row]) -> Iterator[Span]:
    for row in filter(_is_waiting_gang, rows):
        if row.expected_start:
            yield Span(row.id, row.name, "planned", row.expected_start, row.expected_end, 0, row.gpus, [row.queue])


def _in_their_racks(store: Store, planned: Iterable[Span]) -> Iterator[tuple[str, Span]]:
    """The status does not say how a gang is divided among its racks, so these have no size."""
    for span in planned:
        kind, _, key = span.id.partition("/")
        job = store.get(JOB, key) if kind == JOB.name else None
        if (group := store.get(POD_GROUP, group_key(job) if job else key)) and group.status.waiting:
            yield from ((rack, replace(span, gpus=0)) for rack in group.status.waiting.planned_hyper_nodes)


def _is_waiting_gang(row: Row) -> bool:
    return row.standing == "waiting" and row.id.startswith(("Job/", "PodGroup/"))
