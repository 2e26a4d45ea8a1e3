"""`lahar explain`, `jobs`, `wait` and `logs`."""

from enum import StrEnum
from typing import Annotated

import typer

from lahar_api.durations import parse_duration
from lahar_cli.completion import job_names, queue_names
from lahar_cli.options import AllNamespaces, Context, Kubeconfig, Namespace, Output, Watch
from lahar_cli.target import Target

Job = Annotated[str, typer.Argument(metavar="JOB", autocompletion=job_names)]
Jobs = Annotated[list[str], typer.Argument(metavar="JOB...", autocompletion=job_names)]


class Goal(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"


def explain(
    name: Job,
    namespace: Namespace = None,
    output: Output = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Say why a job waits or has failed, and what would help.

    It also takes podgroup/NAME, pod/NAME and queue/NAME. For a job it needs only the right to read the namespace.
    """
    from lahar_cli.jobs.explaining import explanation_of, print_explanation
    from lahar_cli.queues import explaining as queues

    target, (word, _, bare) = Target(kubeconfig, context, namespace), name.rpartition("/")
    if word.lower() in queues.QUEUE_WORDS:
        queues.print_explanation(target.run(queues.explanation_of, bare), output)
    else:
        print_explanation(target.run(explanation_of, name), output)


def jobs(
    names: Annotated[list[str] | None, typer.Argument(metavar="[JOB]...", autocompletion=job_names)] = None,
    queue: Annotated[
        str, typer.Option("--queue", "-q", metavar="NAME", help="Only this queue's.", autocompletion=queue_names)
    ] = "",
    selector: Annotated[str, typer.Option("--selector", "-l", metavar="LABELS", help="Such as team=vision.")] = "",
    user: Annotated[str, typer.Option("--user", metavar="NAME", help="Only this person's.")] = "",
    watch: Watch = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List jobs and other gangs, with the reason for each wait."""
    from lahar_cli.jobs.listing import Listing
    from lahar_client.jobs.finding import bare_name
    from lahar_client.jobs.listing import Choice

    listing = Listing(Choice(frozenset(map(bare_name, names or ())), queue, user, selector), output)
    Target(kubeconfig, context, namespace, all_namespaces).run(listing.watch if watch else listing.show)


def wait(
    names: Jobs,
    goal: Annotated[Goal, typer.Option("--for", case_sensitive=False, help="What to wait for.")] = Goal.COMPLETED,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="Give up after this long, such as 30m.")] = "",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Wait until jobs have completed. Exit with 1 as soon as one ends otherwise."""
    from lahar_cli.jobs.following import wait_for_all

    try:
        seconds = parse_duration(timeout, days=True) if timeout else None
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--timeout") from error
    Target(kubeconfig, context, namespace).run(wait_for_all, names, goal.title(), seconds)


def logs(
    name: Job,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends, with new pods.")] = False,
    tail: Annotated[int | None, typer.Option(min=0, metavar="LINES", help="Only the last lines of each.")] = None,
    task: Annotated[str, typer.Option("--task", "-t", metavar="NAME", help="Only this task's pods.")] = "",
    container: Annotated[str, typer.Option("--container", "-c", metavar="NAME", help="Only this container.")] = "",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print the logs of all a job's pods.

    Each line starts with its pod's name.
    """
    from lahar_cli.jobs.following import print_logs
    from lahar_client.jobs.logs import LogRequest

    request = LogRequest(task, container, tail, follow)
    if not Target(kubeconfig, context, namespace).run(print_logs, name, request):
        raise typer.Exit(1)
