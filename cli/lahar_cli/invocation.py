"""How `lahar` and `vcctl` read a command line, and how they end."""

import gc
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, NoReturn

import typer

from lahar_api.errors import UserError
from lahar_cli.options import WrongUsage

_BEFORE_THE_COMMAND = ("--kubeconfig", "--context", "--namespace", "-n")
_SHORT_WITH_VALUE = re.compile(r"(-[A-Za-z])=(.*)|(-n)(.+)", re.DOTALL)
_SWITCH_WITH_VALUE = re.compile(r"(--all-namespaces|--watch|--follow)=(true|false)")


class Failure(NamedTuple):
    arguments: Sequence[str]  # With the command first.
    message: str  # One line.
    wrong_usage: bool


def help_if_bare(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())


def command_group(name: str, summary: str) -> typer.Typer:
    return typer.Typer(
        name=name,
        help=summary,
        callback=help_if_bare,
        invoke_without_command=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def invoke(program: typer.Typer, report: Callable[[Failure], int]) -> NoReturn:
    """Run the process's command line. `report` tells the user of an expected error, and returns the exit code."""
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    arguments = command_first(list(respelt(sys.argv[1:])))
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    try:
        sys.exit(program(arguments, prog_name=program.info.name, standalone_mode=False))
    except typer.TyperException as error:
        message, wrong_usage = error.format_message(), True
    except typer.Abort:
        message, wrong_usage = "aborted", False
    except (UserError, OSError) as error:
        message, wrong_usage = str(error), isinstance(error, WrongUsage)
    sys.exit(report(Failure(arguments, " ".join(line.strip() for line in message.splitlines()), wrong_usage)))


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
