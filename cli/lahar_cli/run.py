"""The `lahar run` command."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from lahar_api.accounts import MONTHS_KEPT
from lahar_api.durations import parse_duration
from lahar_api.keys import SCHEDULER_NAME
from lahar_cli.options import LOOPBACK, DirectStart, WrongUsage
from lahar_cli.profile import Profile, refuse_both

_WEBHOOK_PORT = 8443
_LEASE_SECONDS = 15


def _port(purpose: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(min=1, max=65535, metavar="PORT", help=purpose)
    return option


def _file(purpose: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=purpose)
    return option


def _seconds(flag: str, duration: str) -> float:
    try:
        seconds = parse_duration(duration, days=True)
    except ValueError as error:
        raise WrongUsage(f"{flag}: {error}") from None
    if seconds <= 0:
        raise WrongUsage(f"{flag} must be more than 0; leave it out to turn it off")
    return seconds


def run(
    local: Annotated[
        bool, typer.Option("--local", help="Install the CRDs and webhooks in a cluster on this machine.")
    ] = False,
    only: Annotated[
        Literal["operator", "webhooks"] | None, typer.Option(help="Run one part, in a cluster that has the chart.")
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="With --only, serve on this address; * is every one.")
    ] = LOOPBACK,
    webhook_url: Annotated[
        str, typer.Option(metavar="URL", help="With --only=webhooks, register this in place of the Service.")
    ] = "",
    certificate_secret: Annotated[
        str, typer.Option(metavar="NAME", help="With --only=webhooks, serve this Secret's certificate and issue none.")
    ] = "",
    leader_elect: Annotated[
        bool | None,
        typer.Option(help="Stand by until it holds the Lease.  [default: unless --local]", show_default=False),
    ] = None,
    lease_seconds: Annotated[
        int, typer.Option(min=2, max=3600, metavar="N", help="A standby takes over after so long a silence.")
    ] = _LEASE_SECONDS,
    service_accounts: Annotated[
        str, typer.Option(metavar="NAMESPACE", help="With --local, act as the chart's service accounts in there.")
    ] = "",
    log_format: Annotated[Literal["text", "json"], typer.Option(help="How to write the log.")] = "text",
    webhook_port: Annotated[int, _port("Serve admission here.")] = _WEBHOOK_PORT,
    http_port: Annotated[int, _port("Serve /readyz, /healthz and /metrics here.")] = 8080,
    scheduler_conf: Annotated[Path | None, _file("The scheduler's configuration, read again when it changes.")] = None,
    profile: Profile = None,
    direct_start: DirectStart = False,
    discovery_conf: Annotated[Path | None, _file("Node labels to build HyperNodes from, also read again.")] = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Schedule pods that name this. Repeatable.  [default: {SCHEDULER_NAME}]"),
    ] = None,
    max_write_rate: Annotated[
        float | None, typer.Option(min=1, metavar="N", help="Send at most N changes a second to the API server.")
    ] = None,
    force_delete_after: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="Force-delete a job's pod that stays Terminating so long on an unreachable node.  [default: never]",
        ),
    ] = "",
    account_months: Annotated[
        int, typer.Option(min=1, max=1200, metavar="N", help="Keep the accounts of so many months before this one.")
    ] = MONTHS_KEPT,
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
    """Run the operator, the scheduler and the webhooks.

    The cluster is the one in KUBECONFIG or, inside a pod, its own.
    """
    if local == bool(only):
        raise WrongUsage("`lahar run` needs --local, for a cluster on this machine, or else --only")
    for flag, given, needed, holds in (
        ("--service-accounts", service_accounts, "--local", local),
        ("--listen", listen != LOOPBACK, "--only", only),
        ("--webhook-url", webhook_url, "--only=webhooks", only == "webhooks"),
        ("--certificate-secret", certificate_secret, "--only=webhooks", only == "webhooks"),
        ("--leader-elect", leader_elect, "--local or --only=operator", only != "webhooks"),
        ("--profile", profile, "--local or --only=operator", only != "webhooks"),
        ("--direct-start", direct_start, "--local or --only=operator", only != "webhooks"),
        ("--account-months", account_months != MONTHS_KEPT, "--local or --only=operator", only != "webhooks"),
        ("--force-delete-after", force_delete_after, "--local or --only=operator", only != "webhooks"),
    ):
        if given and not holds:
            raise WrongUsage(f"{flag} needs {needed}")
    refuse_both(profile, scheduler_conf)
    if webhook_url and not re.fullmatch(r"https://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", webhook_url, re.ASCII):
        raise WrongUsage(f"--webhook-url must look like https://host:port, and {webhook_url!r} does not")
    if webhook_port == http_port:
        raise WrongUsage(f"--webhook-port and --http-port are both {http_port}; they must differ")

    from lahar_server.process import Launch, run_process
    from lahar_webhooks.options import Options

    names = tuple(scheduler_name or [SCHEDULER_NAME])
    launch = Launch(host="" if listen == "*" else listen, webhook_port=webhook_port, http_port=http_port)
    options = Options(
        scheduler_names=names,
        protect_root=root_protection,
        namespace_queues=namespace_queues,
        pods=pod_checks,
        queue_gate=queue_gate,
        admission_conf=admission_conf,
    )
    if only == "webhooks":
        from lahar_server.webhooks import run_webhooks

        body = partial(run_webhooks, launch, options, url=webhook_url, certificate_secret=certificate_secret)
    else:
        from lahar_operator.assembly import Settings
        from lahar_server.local import run_locally
        from lahar_server.operating import run_operator

        settings = Settings(
            scheduler_names=frozenset(names),
            scheduler_conf=scheduler_conf,
            profile=profile,
            discovery_conf=discovery_conf,
            queue_gates=queue_gate,
            direct_start=direct_start,
            writes_per_second=max_write_rate,
            force_delete_after=_seconds("--force-delete-after", force_delete_after) if force_delete_after else None,
            lease_seconds=lease_seconds if (not local if leader_elect is None else leader_elect) else None,
            lease_namespace=service_accounts,
            # Without the chart, Lahar has no namespace of its own, and the context's can change between two starts.
            accounts_namespace=service_accounts or ("kube-system" if local else ""),
            account_months=account_months,
        )
        if local:
            body = partial(run_locally, launch, settings, options, service_accounts=service_accounts)
        else:
            body = partial(run_operator, launch, settings)
    flags_of: dict[str, dict[str, object]] = {
        "operator": {
            "--scheduler-conf": scheduler_conf,
            "--discovery-conf": discovery_conf,
            "--max-write-rate": max_write_rate,
            "--lease-seconds": lease_seconds != _LEASE_SECONDS,
            "--no-leader-elect": leader_elect is False,
        },
        "webhooks": {
            "--webhook-port": webhook_port != _WEBHOOK_PORT,
            "--namespace-queues": namespace_queues,
            "--pod-checks": pod_checks,
            "--admission-conf": admission_conf,
            "--no-root-protection": not root_protection,
        },
    }
    warnings = [
        f"{flag} has no effect with --only={only}; give it to the {part}"
        for part, flags in flags_of.items()
        for flag, given in flags.items()
        if given and only not in (None, part)
    ]
    run_process(body, as_json=log_format == "json", warnings=warnings)
