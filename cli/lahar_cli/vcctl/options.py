"""What vcctl's commands share: their flags, and how they fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from lahar_api.errors import UserError
from lahar_cli.printing import say

DEFAULT_NAMESPACE = "default"  # Not the context's.

Kubeconfig = Annotated[str | None, typer.Option("--kubeconfig", "-k", help="In place of KUBECONFIG or ~/.kube/config.")]
Master = Annotated[str | None, typer.Option("--master", "-s", help="The API server, in place of the kubeconfig's.")]
Name = Annotated[str, typer.Option("--name", "-N", help="Its name.")]
Namespace = Annotated[str, typer.Option("--namespace", "-n", help="The namespace.")]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", help="Look in every namespace.")]


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Scripts look for this line on standard output, and for this exit code."""
    try:
        yield
    except UserError as error:
        say(f"Failed to {what}: {error}")
        raise typer.Exit(255) from error


def required(value: str, flag: str) -> str:
    if not value:
        raise UserError(f"{flag} is required")
    return value
