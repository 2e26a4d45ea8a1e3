"""The `lahar` command. Modules that declare commands import anything heavy inside them, so that it starts fast."""

import sys
from typing import Annotated, NoReturn

import typer

from lahar_api.errors import UserError
from lahar_cli.dashboard.command import dashboard
from lahar_cli.jobs import commands as jobs
from lahar_cli.lint.command import lint
from lahar_cli.options import command_first, help_if_bare, respelt
from lahar_cli.queues.commands import queue, queues
from lahar_cli.running.command import run
from lahar_cli.sandbox.commands import down, up
from lahar_cli.simulation.commands import plan, simulate, snapshot

app = typer.Typer(
    name="lahar",
    help="A batch scheduler and job operator for Kubernetes.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (jobs.explain, jobs.jobs, jobs.submit, jobs.wait, jobs.logs, jobs.suspend, jobs.resume, jobs.delete):
    app.command()(command)
app.command()(queues)
app.add_typer(queue, name="queue", callback=help_if_bare, invoke_without_command=True)
app.command()(lint)
app.command()(dashboard)
app.command()(plan)
app.command()(snapshot)
app.command()(simulate)
app.command()(up)
app.command()(down)
app.command()(run)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"lahar {metadata.version('lahar')}")
        raise typer.Exit
    help_if_bare(context)


def invoke(commands: typer.Typer, program: str) -> NoReturn:
    """Run a command line. An expected error becomes one line on stderr: exit code 2 for wrong usage, else 1."""
    arguments = command_first(list(respelt(sys.argv[1:])))
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    try:
        sys.exit(commands(arguments, prog_name=program, standalone_mode=False))
    except typer.TyperException as error:
        message, code = error.format_message(), error.exit_code
        if message.startswith("Usage:"):  # A group of commands was named, and none of them.
            print(message)
            sys.exit(0)
    except typer.Abort:
        message, code = "aborted", 1
    except (UserError, OSError) as error:
        message, code = str(error), 1
    print(f"{program}: {' '.join(line.strip() for line in message.splitlines())}", file=sys.stderr)
    sys.exit(code)


def main() -> NoReturn:
    invoke(app, "lahar")
