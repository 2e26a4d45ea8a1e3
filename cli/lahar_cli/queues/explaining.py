"""`lahar explain queue/NAME`."""

from lahar_api.kinds import POD_GROUP, QUEUE
from lahar_api.quantities import ResourceList
from lahar_api.wording import plural
from lahar_cli.options import Format
from lahar_cli.printing import Row, print_data, print_table, say
from lahar_client.connection import Connection, if_allowed
from lahar_client.jobs.finding import queues_of
from lahar_client.views.queue_explanations import QueueExplanation, explain_queue

QUEUE_WORDS = ("queue", "queues", "q", "queue.scheduling.volcano.sh", QUEUE.resource)


async def explanation_of(connection: Connection, name: str) -> QueueExplanation:
    """Someone who may not list every namespace gets the reasons of their own gangs."""
    queues = await queues_of(connection) | {name: await connection.require(QUEUE, name)}
    groups = await if_allowed(connection.client.list(POD_GROUP)) or await if_allowed(connection.all(POD_GROUP))
    return explain_queue(name, queues, groups or ())


def print_explanation(queue: QueueExplanation, output: Format | None) -> None:
    if output:
        print_data(queue, output)
    else:
        say(f"Queue {queue.name} is {queue.state or 'new'}")
        print_table(queue_rows(queue))


def queue_rows(queue: QueueExplanation) -> list[Row]:
    def short_of(what: str, amounts: ResourceList) -> tuple[str, str]:
        held = ", ".join(f"{queue.used.get(name, 0)} of {amount} {name}" for name, amount in amounts.items())
        return "Below", held and f"{what}: it holds {held}"

    rows = [
        short_of("its guarantee", queue.below_guarantee),
        short_of("what it deserves", queue.below_deserved),
        ("Waiting", plural(queue.waiting, "gang") if queue.waiting else "" if queue.obstacles else "nothing"),
    ]
    for each in queue.obstacles:
        rows += [("Why", f"{each.cause}: {each.message}"), ("Remedy", each.remedy)]
    rows += [("Warning", warning) for warning in queue.warnings]
    return [(f"  {label}", text) for label, text in rows if text]
