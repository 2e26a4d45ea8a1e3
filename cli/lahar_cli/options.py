"""The options that commands share, named as kubectl names them."""

from enum import StrEnum
from typing import Annotated

import typer

from lahar_api.errors import UserError


class WrongUsage(UserError):
    """A mistake in the command line itself, of a kind that typer cannot see."""


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"


Kubeconfig = Annotated[
    str | None, typer.Option("--kubeconfig", metavar="FILE", help="In place of KUBECONFIG or ~/.kube/config.")
]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="A context of the kubeconfig.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="In place of the context's namespace.")
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")]
Output = Annotated[Format | None, typer.Option("--output", "-o", help="Print for programs.")]
Watch = Annotated[bool, typer.Option("--watch", "-w", help="Go on to print each change.")]
DirectStart = Annotated[
    bool, typer.Option("--direct-start", help="Create a job's pods already bound, which saves a write for each.")
]

LOOPBACK = "127.0.0.1"
