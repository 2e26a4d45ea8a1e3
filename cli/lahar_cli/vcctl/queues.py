"""`vcctl queue`. Here -n is the name."""

from typing import Annotated

import typer

from lahar_api.errors import UserError
from lahar_cli.options import Target
from lahar_cli.vcctl.options import DEFAULT_NAMESPACE, Kubeconfig, Master, failing_as, required

app = typer.Typer(help="Create and steer queues.", rich_markup_mode=None, no_args_is_help=True)

Name = Annotated[str, typer.Option("--name", "-n", help="The queue's name.")]
Weight = Annotated[int, typer.Option("--weight", "-w", help="Its share, relative to other queues.")]

_ACTIONS = {"open": "OpenQueue", "close": "CloseQueue"}


@app.command()
def create(
    name: Name = "test",
    weight: Weight = 1,
    state: Annotated[str, typer.Option("--state", "-S", help="Open or Closed.")] = "Open",
    kubeconfig: Kubeconfig = None,
    master: Master = None,
) -> None:
    """Create a queue."""
    from lahar_cli.connection import run
    from lahar_cli.vcctl.work import create_queue

    with failing_as("create queue"):
        if state not in ("Open", "Closed"):
            raise UserError(f"--state is Open or Closed, not {state}")
        run(_target(kubeconfig, master), lambda each: create_queue(each, name, weight, closed=state == "Closed"))


@app.command()
def operate(
    name: Name = "",
    action: Annotated[str, typer.Option("--action", "-a", help="open, close or update.")] = "",
    weight: Weight = 0,
    kubeconfig: Kubeconfig = None,
    master: Master = None,
) -> None:
    """Open or close a queue, or change its weight."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.connection import run
    from lahar_cli.vcctl.work import command_named

    with failing_as("operate queue"):
        name, target = required(name, "--name"), _target(kubeconfig, master)
        if action in _ACTIONS:
            run(target, lambda connection: command_named(connection, QUEUE, name, _ACTIONS[action]))
        elif action != "update":
            raise UserError(f"--action is open, close or update, not {action!r}")
        elif weight < 1:
            raise UserError("update needs a --weight of 1 or more")
        else:
            run(target, lambda connection: connection.client.patch(QUEUE, name, {"spec": {"weight": weight}}))


@app.command("list")
def list_queues(kubeconfig: Kubeconfig = None, master: Master = None) -> None:
    """List queues."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.connection import run
    from lahar_cli.vcctl.tables import queue_table

    with failing_as("list queue"):
        print(queue_table(run(_target(kubeconfig, master), lambda connection: connection.all(QUEUE))))


@app.command()
def get(name: Name = "", kubeconfig: Kubeconfig = None, master: Master = None) -> None:
    """Show one queue."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.connection import run
    from lahar_cli.vcctl.tables import queue_table

    with failing_as("get queue"):
        name = required(name, "--name")
        print(queue_table([run(_target(kubeconfig, master), lambda connection: connection.require(QUEUE, name))]))


@app.command()
def delete(name: Name = "", kubeconfig: Kubeconfig = None, master: Master = None) -> None:
    """Delete a queue."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.connection import run
    from lahar_cli.vcctl.work import delete_named

    with failing_as("delete queue"):
        name = required(name, "--name")
        run(_target(kubeconfig, master), lambda connection: delete_named(connection, QUEUE, name))


def _target(kubeconfig: str | None, master: str | None) -> Target:
    return Target(kubeconfig, None, DEFAULT_NAMESPACE, server=master)
