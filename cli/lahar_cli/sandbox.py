"""`lahar up`, `lahar down` and `lahar sandbox`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from lahar_api.profiles import ProfileName
from lahar_cli.invocation import command_group
from lahar_cli.options import DirectStart
from lahar_cli.printing import note, say
from lahar_cli.profile import Profile, refuse_both

_MOST_NODES = 5000

Nodes = Annotated[list[str], typer.Argument(metavar="NODE...", callback=lambda names: list(dict.fromkeys(names)))]

sandbox = command_group("sandbox", "Take nodes of the sandbox down, and bring them back.")


def up(
    cpu_nodes: Annotated[int, typer.Option(min=0, max=_MOST_NODES, help="Nodes with 32 CPUs.")] = 4,
    gpu_nodes: Annotated[int, typer.Option(min=0, max=_MOST_NODES, help="Nodes with 64 CPUs and 8 GPUs.")] = 8,
    shared_gpu_nodes: Annotated[
        int, typer.Option(min=0, max=_MOST_NODES, help="Nodes with 4 GPUs that pods share.")
    ] = 0,
    dra_nodes: Annotated[
        int, typer.Option(min=0, max=_MOST_NODES, help="Nodes with 8 GPUs for ResourceClaims, of two models.")
    ] = 0,
    rack_size: Annotated[int, typer.Option(min=1, max=_MOST_NODES, help="Nodes in a rack.")] = 4,
    scheduler_conf: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A scheduler configuration file.")
    ] = None,
    profile: Profile = None,
    direct_start: DirectStart = False,
) -> None:
    """Start a sandbox cluster on this machine.

    It has a real Kubernetes control plane, Lahar, and simulated nodes whose pods execute nothing.
    It needs neither root nor Docker, and leaves your kubeconfig alone.
    Its scheduler uses the profile gpu-cluster, unless you give another configuration.
    """
    from rich.console import Console

    from lahar_sandbox import lifecycle
    from lahar_sandbox.pod_life import EXIT_CODE, RUN_TIME
    from lahar_sandbox.programs import find_programs

    refuse_both(profile, scheduler_conf)
    conf = str(scheduler_conf.absolute()) if scheduler_conf else None
    options = lifecycle.Options(
        cpu_nodes,
        gpu_nodes,
        rack_size,
        conf,
        profile or ProfileName.GPU_CLUSTER,
        shared_gpu_nodes,
        dra_nodes,
        direct_start,
    )
    programs, folder = find_programs(), lifecycle.sandbox_folder()
    with Console(stderr=True).status("Starting the sandbox") as status:
        started = lifecycle.up(options, programs, note, status.update)
    exports = [f"export KUBECONFIG={shlex.quote(str(folder / 'kubeconfig'))}"]
    if not shutil.which("kubectl"):
        exports.append(f'export PATH="$PATH":{shlex.quote(str(Path(programs["kubectl"]).parent))}')
    with_gpus = gpu_nodes + shared_gpu_nodes + dra_nodes
    commands = "\n".join(f"  {line}" for line in (*exports, "kubectl get nodes"))
    print(f"""The sandbox is {"up" if started else "already up"}.

Its {cpu_nodes} CPU nodes and {with_gpus} GPU nodes are simulated: pods on them execute nothing.
A job's pod runs for {lifecycle.DEFAULT_RUN_TIME} and succeeds, unless its annotations
{RUN_TIME} and {EXIT_CODE} say otherwise.

To use it:

{commands}

Logs are in {folder}. `lahar down` stops it and deletes all that it holds.""")


def down() -> None:
    """Stop the sandbox and delete all that it holds."""
    from lahar_sandbox import lifecycle

    print("The sandbox is down." if lifecycle.down() else "No sandbox is up.")


@sandbox.command()
def fail_node(nodes: Nodes) -> None:
    """Make nodes stop answering.

    Their pods are evicted once they no longer tolerate that, and then stay Terminating.
    """
    from lahar_sandbox import lifecycle, outages

    outages.fail_nodes(lifecycle.running_api(), nodes)
    _report(nodes, "no longer answers. Kubernetes evicts its pods when their toleration ends, by default in 5 minutes.")


@sandbox.command()
def shutdown_node(nodes: Nodes) -> None:
    """Shut nodes down gracefully.

    Their kubelets first terminate the pods, which get up to 30 seconds to stop.
    """
    from lahar_sandbox import lifecycle, outages

    outages.shut_down_nodes(lifecycle.running_api(), nodes)
    _report(nodes, "has terminated its pods and shut down.")


@sandbox.command()
def delete_node(nodes: Nodes) -> None:
    """Take nodes away, as a cloud takes back spot instances."""
    from lahar_sandbox import lifecycle, outages

    outages.delete_nodes(lifecycle.running_api(), nodes)
    _report(nodes, "is deleted. Kubernetes removes its pods in about a minute.")


@sandbox.command()
def start_node(nodes: Nodes) -> None:
    """Bring back nodes that failed, shut down or were deleted."""
    from lahar_sandbox import lifecycle, outages

    outages.start_nodes(lifecycle.running_api(), nodes, lifecycle.original_nodes())
    _report(nodes, "is ready.")


def _report(nodes: list[str], outcome: str) -> None:
    for node in nodes:
        say(f"Node {node} {outcome}")
