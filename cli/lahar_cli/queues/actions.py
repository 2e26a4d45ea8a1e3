"""Opening and closing a queue."""

from lahar_api.command import OPEN_QUEUE
from lahar_api.errors import UserError
from lahar_api.kinds import QUEUE
from lahar_cli.printing import say
from lahar_client.connection import Connection, if_allowed
from lahar_client.steering import send_command, until_handled
from lahar_operator.queues.commands import objection
from lahar_operator.queues.states import closed_by_hand


async def steer(connection: Connection, name: str, action: str) -> None:
    queue = await connection.require(QUEUE, name)
    queues = {each.key: each for each in await if_allowed(connection.all(QUEUE)) or [queue]}
    verb = "open" if action == OPEN_QUEUE else "close"
    if cause := objection(action, name, queues, closed_by_hand(queues)):
        raise UserError(f"cannot {verb} queue {name}: {cause}")
    await until_handled(connection, await send_command(connection, QUEUE, queue, action))
    state = (await connection.require(QUEUE, name)).status.state
    if (state == "Open") != (action == OPEN_QUEUE):
        raise UserError(f"queue {name} is still {state}; for the cause, run: kubectl describe queue {name}")
    say(f"queue/{name} is {state}" + ": its admitted jobs run to their end" * (state == "Closing"))
