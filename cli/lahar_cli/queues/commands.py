"""`lahar queues` and `lahar queue open|close`."""

from typing import Annotated

import typer

from lahar_cli.completion import queue_names
from lahar_cli.options import Context, Kubeconfig, Namespace, Output, Target, Watch

queue = typer.Typer(help="Open or close a queue.", rich_markup_mode=None, no_args_is_help=True)

Queue = Annotated[str, typer.Argument(metavar="QUEUE", autocompletion=queue_names)]


def queues(
    name: Annotated[
        str, typer.Argument(metavar="[QUEUE]", help="Only it and those below it.", autocompletion=queue_names)
    ] = "",
    resources: Annotated[
        list[str] | None, typer.Option("--resource", "-r", metavar="NAME", help="Show this resource. Repeatable.")
    ] = None,
    watch: Watch = False,
    output: Output = None,
    # Queues have no namespace. kubectl takes these all the same, and an alias may always pass them.
    _namespace: Annotated[str, typer.Option("--namespace", "-n", hidden=True)] = "",
    _all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", hidden=True)] = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the tree of queues, with used, deserved and limit."""
    from lahar_cli.connection import run
    from lahar_cli.queues.listing import Listing

    listing = Listing(name, tuple(resources or ()), output)
    run(Target(kubeconfig, context), listing.watch if watch else listing.show)


@queue.command("open")
def open_queue(
    name: Queue, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Let a queue take jobs again."""
    from lahar_cli.connection import run
    from lahar_cli.queues.actions import steer

    run(Target(kubeconfig, context, namespace), lambda connection: steer(connection, name, "OpenQueue"))


@queue.command("close")
def close_queue(
    name: Queue, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Let a queue, and those below it, take no more jobs. Admitted jobs run to their end."""
    from lahar_cli.connection import run
    from lahar_cli.queues.actions import steer

    run(Target(kubeconfig, context, namespace), lambda connection: steer(connection, name, "CloseQueue"))
