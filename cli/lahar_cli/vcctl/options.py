"""The flags that vcctl's commands share."""

from typing import Annotated

import typer

from lahar_api.errors import UserError
from lahar_cli.target import Target

DEFAULT_NAMESPACE = "default"  # Not the context's.

Kubeconfig = Annotated[str | None, typer.Option("--kubeconfig", "-k", help="In place of KUBECONFIG or ~/.kube/config.")]
Master = Annotated[str | None, typer.Option("--master", "-s", help="The API server, in place of the kubeconfig's.")]
Name = Annotated[str, typer.Option("--name", "-N", help="Its name.")]
Namespace = Annotated[str, typer.Option("--namespace", "-n", help="The namespace.")]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", help="Look in every namespace.")]


def target_of(
    kubeconfig: str | None, master: str | None, namespace: str = DEFAULT_NAMESPACE, all_namespaces: bool = False
) -> Target:
    return Target(kubeconfig, None, namespace, all_namespaces, master)


def required(value: str, flag: str) -> str:
    if not value:
        raise UserError(f"{flag} is required")
    return value
