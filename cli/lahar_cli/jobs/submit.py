"""The options of `lahar submit`."""

import os
import shlex
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from lahar_cli.completion import queue_names
from lahar_cli.options import Context, Format, Kubeconfig, Namespace, WrongUsage
from lahar_cli.target import Target

_AFTER_DASHES = "lahar.after-dashes"
# What to say of the options of sbatch.
_SLURM = {
    **dict.fromkeys(("-N", "--ntasks"), "write --nodes, which counts pods"),
    **dict.fromkeys(("-G", "--gres", "--gpus-per-node", "--gpus-per-task"), "write --gpus N, which is for each pod"),
    **dict.fromkeys(("-c", "--cpus-per-task"), "write --cpus"),
    **dict.fromkeys(("--mem", "--mem-per-cpu", "--mem-per-gpu"), "write --memory, which is for each pod"),
    **dict.fromkeys(("-p", "--partition"), "--queue chooses a share of the cluster, and --node-selector its nodes"),
    **dict.fromkeys(("-A", "--account"), "write --queue"),
    **dict.fromkeys(("-C", "--constraint", "-w", "--nodelist"), "write --node-selector KEY=VALUE"),
    **dict.fromkeys(("-J", "--job-name"), "write --name"),
    **dict.fromkeys(("-D", "--chdir"), "write --workdir"),
    **dict.fromkeys(("-d", "--dependency"), "a JobFlow runs one job after another"),
    "--ntasks-per-node": "the command runs once in each pod, and torchrun starts a process for each GPU",
    "--export": "write --env for each variable",
    "--wrap": "the command goes after --",
    "-a": "write --array",
    "-t": "write --time",
}


class SubmitCommand(TyperCommand):
    """Remembers what came after `--`, which the parser does not tell from the other arguments."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_AFTER_DASHES] = args[args.index("--") + 1 :] if "--" in args else []
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if (unknown := getattr(error, "option_name", "")) in _SLURM:
                raise WrongUsage(f"{unknown} is an option of Slurm; here, {_SLURM[unknown]}") from error
            raise


def _option(*names: str, metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **settings)


Text = str | None
Texts = list[str] | None
Count = int | None


def submit(
    parsed: typer.Context,
    words: Annotated[Texts, typer.Argument(metavar="FILE | -- COMMAND", help="A file may be a folder, or -.")] = None,
    more_files: Annotated[Texts, typer.Option("--filename", "-f", hidden=True)] = None,
    image: Annotated[Text, _option("--image", metavar="IMAGE", help="Run the command after -- in this image.")] = None,
    name: Annotated[Text, _option("--name", metavar="NAME", help="Without it, a name is made up.")] = None,
    queue: Annotated[
        Text, _option("--queue", "-q", metavar="NAME", help="In place of default.", autocompletion=queue_names)
    ] = None,
    nodes: Annotated[Count, _option(metavar="N", help="Pods that start together and find each other.")] = None,
    gpus: Annotated[Count, _option(metavar="N", help="For each node.")] = None,
    cpus: Annotated[Text, _option(metavar="N", help="For each node; 1 by default.")] = None,
    memory: Annotated[Text, _option(metavar="SIZE", help="For each node, such as 64Gi.")] = None,
    resource: Annotated[Texts, _option(metavar="NAME=N", help="Another resource for each node.")] = None,
    time: Annotated[Text, _option(metavar="LIMIT", help="End it after 90m, 4h, 3d, 4:00:00 or 1-12.")] = None,
    env: Annotated[Texts, _option("--env", "-e", metavar="NAME[=VALUE]", help="A bare name has your value.")] = None,
    volume: Annotated[
        Texts, _option("--volume", "-v", metavar="CLAIM:PATH[:ro]", help="Also secret/NAME and configmap/NAME.")
    ] = None,
    workdir: Annotated[Text, _option(metavar="PATH", help="Where the command runs.")] = None,
    framework: Annotated[Text, _option(metavar="NAME", help="pytorch, the default, or tensorflow or mpi.")] = None,
    array: Annotated[Text, _option(metavar="INDEXES", help="A pod for each of 0-9, 1,4,7 or 0-90:10.")] = None,
    retries: Annotated[
        Count, _option(metavar="N", help="Restarts after a failure: 0, or 2 with several nodes.")
    ] = None,
    priority_class: Annotated[Text, _option(metavar="NAME", help="A PriorityClass.")] = None,
    node_selector: Annotated[Texts, _option(metavar="KEY=VALUE", help="Only on nodes with this label.")] = None,
    label: Annotated[Texts, _option(metavar="KEY=VALUE", help="A label for the job.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Print its logs, and exit as `lahar wait` does.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Have the cluster check it, and store nothing.")] = False,
    output: Annotated[
        Format | None, typer.Option("--output", "-o", help="With --dry-run: print the Job, and ask no cluster.")
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Run a command as a job, or create what files hold.

    \b
    lahar submit --nodes 2 --gpus 8 --time 4h --image IMAGE -- torchrun train.py
    lahar submit train.yaml
    """
    from lahar_cli.jobs import submitting

    options: dict[str, Any] = {
        "image": image,
        "name": name,
        "queue": queue,
        "nodes": nodes,
        "gpus": gpus,
        "cpus": cpus,
        "memory": memory,
        "resources": resource and _pairs("--resource", resource),
        "time": time,
        "env": env and _pairs("--env", [_with_own_value(each) for each in env]),
        "volumes": volume,
        "workdir": workdir,
        "framework": framework,
        "array": array,
        "retries": retries,
        "priority_class": priority_class,
        "node_selector": node_selector and _pairs("--node-selector", node_selector),
        "labels": label and _pairs("--label", label),
    }
    options = {key: value for key, value in options.items() if value is not None}
    given, command = [*(more_files or ()), *(words or ())], parsed.meta[_AFTER_DASHES]
    target = Target(kubeconfig, context, namespace)
    if follow and dry_run:
        raise WrongUsage("--dry-run leaves nothing to --follow")
    if output and not (dry_run and image):
        raise WrongUsage("-o prints the Job that --image and a command would make; it needs both --image and --dry-run")
    if not options:
        return submitting.submit_files(given, target, dry_run=dry_run, follow=follow)
    if not image and (command or not given):
        raise WrongUsage("a command runs in a container, so name its image with --image")
    if not image:
        raise WrongUsage("these options make a job of a command, which needs --image; they do not change a file")
    if given != command:
        mended = shlex.join(["--image", image, "--", *(command or given)])
        raise WrongUsage(f"--image takes no files, and its command goes after --, as in: {mended}")
    manifest = submitting.manifest_from(command, options)
    if output:
        return submitting.print_manifest(manifest, namespace, output)
    return submitting.submit_manifest(manifest, target, dry_run=dry_run, follow=follow)


def _pairs(option: str, items: list[str]) -> dict[str, str]:
    pairs = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise WrongUsage(f"{option} {item!r} must have the form NAME=VALUE")
        pairs[key] = value
    return pairs


def _with_own_value(variable: str) -> str:
    if "=" in variable:
        return variable
    if variable not in os.environ:
        raise WrongUsage(f"--env {variable}: you have no such variable; export it, or write {variable}=VALUE")
    return f"{variable}={os.environ[variable]}"
