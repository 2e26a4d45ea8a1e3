"""The `lahar run` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lahar_api.errors import UserError
from lahar_api.keys import SCHEDULER_NAME


def _port(purpose: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(min=1, max=65535, metavar="PORT", help=purpose)
    return option


def _file(purpose: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=purpose)
    return option


def run(
    local: Annotated[
        bool, typer.Option("--local", help="Install the CRDs and webhooks in a cluster on this machine.")
    ] = False,
    leader_elect: Annotated[
        bool | None,
        typer.Option(help="Stand by until it holds the Lease.  [default: unless --local]", show_default=False),
    ] = None,
    lease_seconds: Annotated[
        int, typer.Option(min=2, max=3600, metavar="N", help="A standby takes over after so long a silence.")
    ] = 15,
    service_accounts: Annotated[
        str, typer.Option(metavar="NAMESPACE", help="With --local, act as the chart's service accounts in there.")
    ] = "",
    log_format: Annotated[Literal["text", "json"], typer.Option(help="How to write the log.")] = "text",
    webhook_port: Annotated[int, _port("Serve admission here.")] = 8443,
    http_port: Annotated[int, _port("Serve /readyz, /healthz and /metrics here.")] = 8080,
    scheduler_conf: Annotated[Path | None, _file("The scheduler's configuration, read again when it changes.")] = None,
    discovery_conf: Annotated[Path | None, _file("Node labels to build HyperNodes from, also read again.")] = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Schedule pods that name this. Repeatable.  [default: {SCHEDULER_NAME}]"),
    ] = None,
    max_write_rate: Annotated[
        float | None, typer.Option(min=1, metavar="N", help="Send at most N changes a second to the API server.")
    ] = None,
    namespace_queues: Annotated[
        bool, typer.Option("--namespace-queues", help="Let a namespace name the default queue of its PodGroups.")
    ] = False,
    pod_checks: Annotated[
        bool, typer.Option("--pod-checks", help="Check the disruption annotations of pods at admission.")
    ] = False,
    queue_gate: Annotated[
        bool, typer.Option("--queue-gate", help="Gate pods that ask for it until their queue has room.")
    ] = False,
    admission_conf: Annotated[Path | None, _file("Resource groups, by which pods are steered to nodes.")] = None,
    root_protection: Annotated[bool, typer.Option(help="Refuse changes to the amounts of the root queue.")] = True,
) -> None:
    """Run the operator, the scheduler and the webhooks against the cluster in KUBECONFIG."""
    if not local:
        raise UserError("`lahar run` needs --local: it serves a cluster on this machine")
    if webhook_port == http_port:
        raise UserError(f"--webhook-port and --http-port are both {http_port}; they must differ")

    from lahar_cli.running.local import run_locally
    from lahar_cli.running.process import Launch, run_process
    from lahar_operator.subjects import Settings
    from lahar_webhooks.options import Options

    names = tuple(scheduler_name or [SCHEDULER_NAME])
    settings = Settings(
        scheduler_names=frozenset(names),
        scheduler_conf=scheduler_conf,
        discovery_conf=discovery_conf,
        queue_gates=queue_gate,
        writes_per_second=max_write_rate,
    )
    options = Options(
        scheduler_names=names,
        protect_root=root_protection,
        namespace_queues=namespace_queues,
        pods=pod_checks,
        queue_gate=queue_gate,
        admission_conf=admission_conf,
    )
    launch = Launch(
        settings=settings,
        options=options,
        webhook_port=webhook_port,
        http_port=http_port,
        lease_seconds=lease_seconds if (not local if leader_elect is None else leader_elect) else None,
        service_accounts=service_accounts,
    )
    run_process(run_locally, launch, as_json=log_format == "json")
