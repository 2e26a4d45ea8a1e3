"""`vcctl pod`."""

from typing import Annotated

import typer

from lahar_cli.invocation import command_group
from lahar_cli.vcctl.options import DEFAULT_NAMESPACE, AllNamespaces, Kubeconfig, Master, Namespace, target_of

app = command_group("pod", "List the pods of jobs and queues.")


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
    from lahar_cli.vcctl.actions import pod_rows
    from lahar_cli.vcctl.tables import pod_table

    rows = target_of(kubeconfig, master, namespace, all_namespaces).run(pod_rows, job, queue)
    print(pod_table(rows, all_namespaces=all_namespaces))
