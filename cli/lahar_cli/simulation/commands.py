"""`lahar plan`, `lahar snapshot` and `lahar simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lahar_cli.options import Context, Kubeconfig, Namespace, Output, WrongUsage
from lahar_cli.printing import note
from lahar_cli.profile import Profile, refuse_both
from lahar_cli.target import Target

SchedulerConf = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, metavar="FILE", help="In place of the cluster's configuration."),
]


def plan(
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE...", help="Files, folders, or -.")] = None,
    more_files: Annotated[list[str] | None, typer.Option("--filename", "-f", hidden=True)] = None,
    scheduler_conf: SchedulerConf = None,
    profile: Profile = None,
    snapshot: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="In place of the cluster.")
    ] = None,
    output: Output = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say what would become of a job, and change nothing.

    Whether it would start now, where, and at whose cost; or else when, and why not.
    """
    from lahar_cli.simulation import planning

    refuse_both(profile, scheduler_conf)
    if not (given := [*(more_files or ()), *(files or ())]):
        raise WrongUsage("name a file of jobs, or - for standard input")
    planning.plan(given, scheduler_conf or profile, snapshot, Target(kubeconfig, context, namespace), output)


def snapshot(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to save it, or - for standard output.")] = "-",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Save what the scheduler sees.

    Secrets, commands and environment values are left out.
    """
    from lahar_simulator.capture import capture
    from lahar_simulator.snapshots import encode

    taken = Target(kubeconfig, context).run(capture)
    if file == "-":
        sys.stdout.buffer.write(encode(taken))
    else:
        Path(file).write_bytes(encode(taken))
        note(f"Saved {len(taken.objects):,} objects in {file}.")


def simulate(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, metavar="FILE...")],
    nodes: Annotated[int, typer.Option(min=0, max=20_000, help="Nodes to add to those in the files.")] = 0,
    node_size: Annotated[
        str, typer.Option(metavar="LIST", help="What each has, such as cpu=64,memory=512Gi,nvidia.com/gpu=8.")
    ] = "cpu=1",
    scheduler_conf: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Give two to compare them side by side."),
    ] = None,
    profile: Profile = None,
    chart: Annotated[Path | None, typer.Option(dir_okay=False, metavar="FILE.svg", help="Draw use and waits.")] = None,
    output: Output = None,
) -> None:
    """Replay jobs through the scheduler, in virtual time.

    It takes Lahar's log, `sacct --parsable2`, the Standard Workload Format, snapshots and files of jobs.
    """
    from lahar_cli.simulation import comparison

    confs: list[Path | str] = [*(scheduler_conf or ()), *([profile] if profile else ())]
    comparison.simulate(files, nodes, node_size, confs, chart, output)
