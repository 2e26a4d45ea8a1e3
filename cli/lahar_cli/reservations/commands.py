"""The options of `lahar reserve` and `lahar reservations`."""

import time
from typing import Annotated

import typer

from lahar_cli.completion import queue_names
from lahar_cli.options import Context, Kubeconfig, Output, WrongUsage
from lahar_cli.target import Target

TimeZone = Annotated[
    str | None, typer.Option("--time-zone", metavar="ZONE", help="Such as UTC or Europe/Berlin; else this machine's.")
]
# Reservations have no namespace. kubectl takes this all the same, and an alias may always pass it.
_NoNamespace = Annotated[str, typer.Option("--namespace", "-n", hidden=True)]


def reserve(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    start: Annotated[str, typer.Option(metavar="TIME", help="Such as now, +2h, 'friday 8:00' or '2030-01-18 8am'.")],
    duration: Annotated[str | None, typer.Option(metavar="LENGTH", help="Such as 90m, 4h, 2d or 4:00:00.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="In place of --duration.")] = None,
    selector: Annotated[
        list[str] | None, typer.Option("--selector", "-l", metavar="LABELS", help="Nodes with these labels.")
    ] = None,
    nodes: Annotated[int | None, typer.Option(metavar="N", min=1, help="So many nodes, close together.")] = None,
    all_nodes: Annotated[bool, typer.Option("--all-nodes", help="The whole cluster.")] = False,
    queues: Annotated[
        list[str] | None,
        typer.Option("--queue", "-q", metavar="NAME", help="Book for it. Repeatable.", autocompletion=queue_names),
    ] = None,
    no_evict: Annotated[bool, typer.Option("--no-evict", help="Let pods that run at the start go on.")] = False,
    drain_period: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="Take no jobs without a run time for so long before; 12h.")
    ] = None,
    time_zone: TimeZone = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Have the cluster check it, and store nothing.")] = False,
    output: Output = None,
    _namespace: _NoNamespace = "",
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Set nodes aside for maintenance, or book them for queues.

    \b
    lahar reserve firmware --start 'friday 8:00' --end 12:00 -l rack=r3
    lahar reserve deadline --start tuesday --duration 1d --nodes 16 --queue nlp
    """
    from lahar_api.durations import format_duration
    from lahar_api.meta import ObjectMeta, timestamp
    from lahar_api.reservation import DEFAULT_DRAIN_PERIOD, Reservation, ReservationSpec
    from lahar_api.selectors import LabelSelector
    from lahar_cli.reservations.actions import create_reservation
    from lahar_cli.reservations.values import read_selector, read_span, read_zone

    if (duration is None) == (end is None):
        raise WrongUsage("give either --duration or --end")
    if all_nodes == bool(selector or nodes):
        raise WrongUsage("say which nodes: with --selector, --nodes or both, or else with --all-nodes")
    zone = read_zone(time_zone)
    begins, seconds = read_span(start, duration, end, zone, time.time())
    spec = ReservationSpec(
        timestamp(begins),
        format_duration(seconds),
        LabelSelector() if all_nodes else read_selector(",".join(selector)) if selector else None,
        nodes,
        tuple(each.strip() for names in queues or () for each in names.split(",")),
        evict=not no_evict,
        drain_period=DEFAULT_DRAIN_PERIOD if drain_period is None else drain_period,
    )
    Target(kubeconfig, context).run(create_reservation, Reservation(ObjectMeta(name), spec), zone, output, dry_run)


def reservations(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="Only this one, with all its nodes.")] = "",
    time_zone: TimeZone = None,
    output: Output = None,
    _namespace: _NoNamespace = "",
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show maintenance windows and bookings, the earliest first."""
    from lahar_cli.reservations.actions import show
    from lahar_cli.reservations.values import read_zone

    Target(kubeconfig, context).run(show, name, read_zone(time_zone), output)
