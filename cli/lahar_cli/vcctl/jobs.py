"""`vcctl job`."""

from typing import Annotated

import typer

from lahar_api.keys import SCHEDULER_NAME
from lahar_cli.invocation import command_group
from lahar_cli.target import Target
from lahar_cli.vcctl.options import (
    DEFAULT_NAMESPACE,
    AllNamespaces,
    Kubeconfig,
    Master,
    Name,
    Namespace,
    required,
    target_of,
)

app = command_group("job", "Run and steer jobs.")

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
    from lahar_cli.vcctl import actions
    from lahar_cli.vcctl.job_flags import job_from_flags

    target = target_of(kubeconfig, master, namespace or DEFAULT_NAMESPACE)
    if filename:
        target.run(actions.run_job_file, filename, namespace)
    else:
        name = required(name, "--name or --filename")
        job = job_from_flags(name, image, minimum, replicas, requests, limits, scheduler)
        target.run(actions.run_job, job)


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
    from lahar_cli.vcctl.tables import job_table

    jobs = target_of(kubeconfig, master, namespace, all_namespaces).run(lambda each: each.all(JOB))
    jobs = [job for job in jobs if queue in ("", job.spec.queue) and scheduler in ("", job.spec.scheduler_name)]
    print(job_table([job for job in jobs if selector in job.metadata.name], all_namespaces=all_namespaces))


@app.command()
def view(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Show a job with its events."""
    from lahar_cli.vcctl.actions import view_job

    name = required(name, "--name")
    target_of(kubeconfig, master, namespace).run(view_job, name)


@app.command()
def suspend(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Abort a job, which can then be resumed."""
    _command("AbortJob", name, target_of(kubeconfig, master, namespace))


@app.command()
def resume(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Start an aborted job again."""
    _command("ResumeJob", name, target_of(kubeconfig, master, namespace))


@app.command()
def delete(
    name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
) -> None:
    """Delete a job."""
    from lahar_api.kinds import JOB
    from lahar_cli.vcctl.actions import delete_named

    name = required(name, "--name")
    target_of(kubeconfig, master, namespace).run(delete_named, JOB, name)
    print(f"delete job {name} successfully")


def _command(action: str, name: str, target: Target) -> None:
    from lahar_api.kinds import JOB
    from lahar_cli.vcctl.actions import command_named

    name = required(name, "--name")
    target.run(command_named, JOB, name, action)
