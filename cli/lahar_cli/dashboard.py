"""`lahar dashboard`."""

from contextlib import suppress
from typing import Annotated

import typer

from lahar_cli.options import AllNamespaces, Context, Kubeconfig, Namespace
from lahar_cli.target import Target


def dashboard(
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="PORT", help="By default, any free port.")] = 0,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Serve a live page of queues, jobs and nodes."""
    from lahar_dashboard.watching import follow_and_serve

    with suppress(KeyboardInterrupt):
        Target(kubeconfig, context, namespace, all_namespaces).run(follow_and_serve, port, _announce)


def _announce(address: str) -> None:
    print(f"The dashboard is at {address} (Ctrl-C stops it)", flush=True)
