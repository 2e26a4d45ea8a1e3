"""The options of `lahar nodes`."""

from typing import Annotated

import typer

from lahar_cli.options import Context, Kubeconfig, Namespace, Output
from lahar_cli.target import Target


def nodes(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NODE | RACK | GPU-MODEL]...")] = None,
    output: Output = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show each node's use, state and jobs, by rack and GPU model."""
    from lahar_cli.nodes.listing import show

    Target(kubeconfig, context, namespace).run(show, names or [], output)
