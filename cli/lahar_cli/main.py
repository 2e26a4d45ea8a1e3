"""The `lahar` command. Modules that declare commands import anything heavy inside them, so that it starts fast."""

from typing import Annotated, NoReturn

import typer

from lahar_cli.dashboard import dashboard
from lahar_cli.invocation import Failure, command_group, help_if_bare, invoke
from lahar_cli.jobs import commands as jobs
from lahar_cli.jobs import steering
from lahar_cli.jobs.submit import SubmitCommand, submit
from lahar_cli.lint.command import lint
from lahar_cli.nodes.command import nodes
from lahar_cli.printing import note
from lahar_cli.profile import profile
from lahar_cli.queues.commands import queue, queues
from lahar_cli.reservations.commands import reservations, reserve
from lahar_cli.run import run
from lahar_cli.sandbox import down, sandbox, up
from lahar_cli.simulation.commands import plan, simulate, snapshot
from lahar_cli.usage.command import usage

app = command_group("lahar", "A batch scheduler and job operator for Kubernetes.")
app.command(cls=SubmitCommand)(submit)
app.command()(jobs.explain)
app.command()(jobs.jobs)
app.command()(jobs.wait)
app.command()(jobs.logs)
for command in steering.COMMANDS:
    app.command()(command)
app.command()(nodes)
app.command()(queues)
app.add_typer(queue)
app.command()(usage)
app.command()(reserve)
app.command()(reservations)
app.command()(lint)
app.command()(profile)
app.command()(dashboard)
app.command()(plan)
app.command()(snapshot)
app.command()(simulate)
app.command()(up)
app.command()(down)
app.add_typer(sandbox)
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


def _report(failure: Failure) -> int:
    note(f"lahar: {failure.message}")
    return 2 if failure.wrong_usage else 1


def main() -> NoReturn:
    invoke(app, _report)
