"""The options that commands share, named as kubectl names them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

import typer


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

LOOPBACK = "127.0.0.1"

_BEFORE_THE_COMMAND = ("--kubeconfig", "--context", "--namespace", "-n")
_SHORT_WITH_VALUE = re.compile(r"(-[A-Za-z])=(.*)|(-n)(.+)", re.DOTALL)
_SWITCH_WITH_VALUE = re.compile(r"(--all-namespaces|--watch|--follow)=(true|false)")


@dataclass(frozen=True)
class Target:
    """Where a command is to look."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False
    server: str | None = None  # In place of the context's.


def respelt(arguments: list[str]) -> Iterator[str]:
    """Go programs also take `-o=json` and `--watch=true`. Left as it is, `-n=team` would name the namespace `=team`."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    for argument in arguments[:end]:
        if short := _SHORT_WITH_VALUE.fullmatch(argument):
            yield from (part for part in short.groups() if part is not None)
        elif not (switch := _SWITCH_WITH_VALUE.fullmatch(argument)):
            yield argument
        elif switch[2] == "true":
            yield switch[1]
    yield from arguments[end:]


def command_first(arguments: list[str]) -> list[str]:
    """kubectl also takes its options before the command, and aliases such as `lahar --context prod` rely on that."""
    taken = 0
    while taken < len(arguments) and (flag := arguments[taken].partition("="))[0] in _BEFORE_THE_COMMAND:
        taken += 1 if flag[1] else 2
    end = arguments.index("--") if "--" in arguments[taken:] else len(arguments)
    return [*arguments[taken:end], *arguments[:taken], *arguments[end:]] if taken < end else arguments


def help_if_bare(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())
