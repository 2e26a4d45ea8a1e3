"""`lahar up` and `lahar down`."""

from pathlib import Path
from typing import Annotated

import typer

_MOST_NODES = 5000


def up(
    cpu_nodes: Annotated[int, typer.Option(min=0, max=_MOST_NODES, help="Nodes with 32 CPUs.")] = 4,
    gpu_nodes: Annotated[int, typer.Option(min=0, max=_MOST_NODES, help="Nodes with 64 CPUs and 8 GPUs.")] = 8,
    rack_size: Annotated[int, typer.Option(min=1, max=_MOST_NODES, help="Nodes in a rack.")] = 4,
    scheduler_conf: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A scheduler configuration file.")
    ] = None,
) -> None:
    """Start a sandbox cluster on this machine.

    It has a real Kubernetes control plane, Lahar, and simulated nodes whose pods execute nothing.
    It needs neither root nor Docker, and leaves your kubeconfig alone.
    """
    from lahar_sandbox import lifecycle

    conf = str(scheduler_conf.absolute()) if scheduler_conf else None
    lifecycle.up(lifecycle.Options(cpu_nodes, gpu_nodes, rack_size, conf))


def down() -> None:
    """Stop the sandbox and delete all that it holds."""
    from lahar_sandbox import lifecycle

    lifecycle.down()
