"""`vcctl queue`. Here -n is the name."""

from typing import Annotated

import typer

from lahar_api.errors import UserError
from lahar_cli.invocation import command_group
from lahar_cli.vcctl.options import Kubeconfig, Master, required, target_of

app = command_group("queue", "Create and steer queues.")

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
    from lahar_cli.vcctl.actions import create_queue

    if state not in ("Open", "Closed"):
        raise UserError(f"--state is Open or Closed, not {state}")
    target_of(kubeconfig, master).run(create_queue, name, weight, closed=state == "Closed")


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
    from lahar_cli.vcctl.actions import command_named

    name, target = required(name, "--name"), target_of(kubeconfig, master)
    if action in _ACTIONS:
        target.run(command_named, QUEUE, name, _ACTIONS[action])
    elif action != "update":
        raise UserError(f"--action is open, close or update, not {action!r}")
    elif weight < 1:
        raise UserError("update needs a --weight of 1 or more")
    else:
        target.run(lambda connection: connection.client.patch(QUEUE, name, {"spec": {"weight": weight}}))


@app.command("list")
def list_queues(kubeconfig: Kubeconfig = None, master: Master = None) -> None:
    """List queues."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.vcctl.tables import queue_table

    print(queue_table(target_of(kubeconfig, master).run(lambda connection: connection.all(QUEUE))))


@app.command()
def get(name: Name = "", kubeconfig: Kubeconfig = None, master: Master = None) -> None:
    """Show one queue."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.vcctl.tables import queue_table

    name = required(name, "--name")
    print(queue_table([target_of(kubeconfig, master).run(lambda connection: connection.require(QUEUE, name))]))


@app.command()
def delete(name: Name = "", kubeconfig: Kubeconfig = None, master: Master = None) -> None:
    """Delete a queue."""
    from lahar_api.kinds import QUEUE
    from lahar_cli.vcctl.actions import delete_named

    name = required(name, "--name")
    target_of(kubeconfig, master).run(delete_named, QUEUE, name)
