"""`vcctl job`."""

from typing import Annotated

import typer

from lahar_api.keys import SCHEDULER_NAME
from lahar_cli.options import Target
from lahar_cli.vcctl.options import (
    DEFAULT_NAMESPACE,
    AllNamespaces,
    Kubeconfig,
    Master,
    Name,
    Namespace,
    failing_as,
    required,
)

app = typer.Typer(help="Run and steer jobs.", rich_markup_mode=None, no_args_is_help=True)

_SMALL = "cpu=1000m,memory=100Mi"


@app.command("run")
def run_job(
    name: Name = "",
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The file's, or else default.")] = "",
    image: Annotated[str, typer.Option("--image", "-i", help="The container's image.")] = "busybox",
    minimum: Annotated[int, typer.Option("--min", "-m", help="Pods that must start together.")] = 1,
    replicas: Annotated[int, typer.Option("--replicas", "-r", help="Pods in all.")] = 1,
    requests: Annotated[str, typer.Option("--requests", "-R", help="What each pod asks for.")] = _SMALL,
    limits: Annotated[str, typer.Option("--limits", "-L", help="The most that each pod may use.")] = _SMALL,
    scheduler: Annotated[str, typer.Option("--scheduler", "-S", help="Its scheduler's name.")] = SCHEDULER_NAME,
    filename: Annotated[str, typer.Option("--filename", "-f", help="A manifest, in place of the flags.")] = "",
    kubeconfig: Kubeconfig = None,
    master: Master = None,
) -> None:
    """Create a job from flags or from a file."""
    from lahar_cli.connection import run
    from lahar_cli.vcctl import work
    from lahar_cli.vcctl.blueprint import job_from_flags

    target = Target(kubeconfig, None, namespace or DEFAULT_NAMESPACE, server=master)
    with failing_as("run job"):
        if filename:
            run(target, lambda connection: work.run_job_file(connection, filename, namespace))
        else:
            name = required(name, "--name or --filename")
            job = job_from_flags(name, image, minimum, replicas, requests, limits, scheduler)
            run(target, lambda connection: work.run_job(connection, job))


@app.command("list")
def list_jobs(
    namespace: Namespace = DEFAULT_NAMESPACE,
    all_namespaces: AllNamespaces = False,
    queue: Annotated[str, typer.Option("--queue", "-q", help="Only this queue's.")] = "",
    scheduler: Annotated[str, typer.Option("--scheduler", "-S", help="Only this scheduler's.")] = "",
    selector: Annotated[str, typer.Option(help="Only those with this in their name.")] = "",
    kubeconfig: Kubeconfig = None,
    master: Master = None,
) -> None:
    """List jobs."""
    from lahar_api.kinds import JOB
    from lahar_cli.connection import run
    from lahar_cli.vcctl.tables import job_table

    with failing_as("list job"):
        jobs = run(Target(kubeconfig, None, namespace, all_namespaces, master), lambda each: each.all(JOB))
    jobs = [job for job in jobs if queue in ("", job.spec.queue) and scheduler in ("", job.spec.scheduler_name)]
    print(job_table([job for job in jobs if selector in job.metadata.name], all_namespaces=all_namespaces))


@app.command()
def view(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Show a job with its events."""
    from lahar_cli.connection import run
    from lahar_cli.vcctl.work import view_job

    with failing_as("view job"):
        name = required(name, "--name")
        run(Target(kubeconfig, None, namespace, server=master), lambda connection: view_job(connection, name))


@app.command()
def suspend(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Abort a job, which can then be resumed."""
    _command("suspend job", "AbortJob", name, Target(kubeconfig, None, namespace, server=master))


@app.command()
def resume(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Start an aborted job again."""
    _command("resume job", "ResumeJob", name, Target(kubeconfig, None, namespace, server=master))


@app.command()
def delete(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Delete a job."""
    from lahar_api.kinds import JOB
    from lahar_cli.connection import run
    from lahar_cli.vcctl.work import delete_named

    with failing_as("delete job"):
        name = required(name, "--name")
        run(Target(kubeconfig, None, namespace, server=master), lambda each: delete_named(each, JOB, name))
    print(f"delete job {name} successfully")


def _command(what: str, action: str, name: str, target: Target) -> None:
    from lahar_api.kinds import JOB
    from lahar_cli.connection import run
    from lahar_cli.vcctl.work import command_named

    with failing_as(what):
        name = required(name, "--name")
        run(target, lambda connection: command_named(connection, JOB, name, action))
