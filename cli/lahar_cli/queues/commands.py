"""`lahar queues` and `lahar queue open|close`."""

from typing import Annotated

import typer

from lahar_cli.completion import queue_names
from lahar_cli.invocation import command_group
from lahar_cli.options import Context, Kubeconfig, Namespace, Output, Watch
from lahar_cli.target import Target

queue = command_group("queue", "Open or close a queue.")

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
    from lahar_cli.queues.listing import Listing

    listing = Listing(name, tuple(resources or ()), output)
    Target(kubeconfig, context).run(listing.watch if watch else listing.show)


@queue.command("open")
def open_queue(
    name: Queue, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Let a queue take jobs again."""
    from lahar_cli.queues.actions import steer

    Target(kubeconfig, context, namespace).run(steer, name, "OpenQueue")


@queue.command("close")
def close_queue(
    name: Queue, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Let a queue, and those below it, take no more jobs. Admitted jobs run to their end."""
    from lahar_cli.queues.actions import steer

    Target(kubeconfig, context, namespace).run(steer, name, "CloseQueue")
