"""The options of `lahar usage`."""

from typing import Annotated, Literal

import typer

from lahar_cli.options import Context, Kubeconfig
from lahar_cli.target import Target


def usage(
    since: Annotated[
        str, typer.Option(metavar="DAY", help="The first day, in UTC: 2026-03-02, 2026-03, yesterday, or 7d for ago.")
    ] = "",
    until: Annotated[str, typer.Option(metavar="DAY", help="The last day, which is included.")] = "",
    by: Annotated[
        str, typer.Option(metavar="LIST", help="A row for each day, month, queue, namespace or user.")
    ] = "queue,user",
    queue: Annotated[str, typer.Option("--queue", "-q", metavar="NAME", help="Only this queue.")] = "",
    user: Annotated[str, typer.Option(metavar="NAME", help="Only this person.")] = "",
    namespace: Annotated[str, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace.")] = "",
    output: Annotated[
        Literal["table", "csv", "json", "yaml"], typer.Option("--output", "-o", help="How to print it.")
    ] = "table",
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show who used what, in resource-hours."""
    from datetime import UTC, datetime

    from lahar_cli.usage.report import parse_columns, parse_period, show
    from lahar_client.accounts import read_usage

    columns, (first, last) = parse_columns(by), parse_period(since, until, datetime.now(UTC).date())
    only = {name: value for name, value in (("queue", queue), ("user", user), ("namespace", namespace)) if value}
    show(Target(kubeconfig, context).run(read_usage, columns, first, last, only), output)
