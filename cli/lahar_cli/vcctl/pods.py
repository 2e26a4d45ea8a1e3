"""`vcctl pod`."""

from typing import Annotated

import typer

from lahar_cli.options import Target
from lahar_cli.vcctl.options import DEFAULT_NAMESPACE, AllNamespaces, Kubeconfig, Master, Namespace, failing_as

app = typer.Typer(help="List the pods of jobs and queues.", rich_markup_mode=None, no_args_is_help=True)


@app.command("list")
def list_pods(
    namespace: Namespace = DEFAULT_NAMESPACE,
    all_namespaces: AllNamespaces = False,
    job: Annotated[str, typer.Option("--job", "-j", help="Only this job's.")] = "",
    queue: Annotated[str, typer.Option("--queue", "-q", help="Only this queue's.")] = "",
    kubeconfig: Kubeconfig = None,
    master: Master = None,
) -> None:
    """List pods."""
    from lahar_cli.connection import run
    from lahar_cli.vcctl.tables import pod_table
    from lahar_cli.vcctl.work import pod_rows

    with failing_as("list pod"):
        rows = run(Target(kubeconfig, None, namespace, all_namespaces, master), lambda each: pod_rows(each, job, queue))
    print(pod_table(rows, all_namespaces=all_namespaces))
