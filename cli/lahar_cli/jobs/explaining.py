"""`lahar explain`."""

import time

from lahar_api.kinds import JOB, POD, POD_GROUP, QUEUE
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_cli.jobs.wording import explanation_rows, headline
from lahar_cli.options import Format, WrongUsage
from lahar_cli.printing import print_data, print_table, say
from lahar_client.connection import Connection, NotFound, if_allowed
from lahar_client.jobs.finding import JOB_WORDS, claimed_gpus, explained, queues_of
from lahar_client.views.explanations import Explanation, explain_group, explain_pod, owner_of

_GROUP_WORDS = ("podgroup", "podgroups", "pg", "podgroup.scheduling.volcano.sh", POD_GROUP.resource)
_POD_WORDS = ("pod", "pods", "po")


async def explanation_of(connection: Connection, typed: str) -> Explanation:
    """A bare name is a job's or, failing that, a PodGroup's or a pod's."""
    word, _, name = typed.rpartition("/")
    word = word.lower()
    if word in JOB_WORDS:
        return await explained(connection, await connection.require(JOB, name))
    if word in _GROUP_WORDS:
        return await _of_group(connection, await connection.require(POD_GROUP, name))
    if word in _POD_WORDS:
        return await _of_pod(connection, await connection.require(POD, name))
    if word:
        groups = () if "/" in word else await if_allowed(connection.all(POD_GROUP)) or ()
        if owned := [group for group in groups if owner_of(group) == f"{word}/{name}"]:
            return await _of_group(connection, max(owned, key=lambda group: group.metadata.created))
        raise WrongUsage(
            f"cannot explain {typed}: "
            "write job/NAME, podgroup/NAME, pod/NAME, queue/NAME or a name from `lahar jobs`, and a namespace after -n"
        )
    if job := await connection.find(JOB, name):
        return await explained(connection, job)
    if group := await if_allowed(connection.find(POD_GROUP, name)):
        return await _of_group(connection, group)
    if pod := await if_allowed(connection.find(POD, name)):
        return await _of_pod(connection, pod)
    missing = await connection.not_found(JOB, name)
    if await if_allowed(connection.find(QUEUE, name)):
        raise NotFound(f"{missing}; for the queue, write queue/{name}")
    raise missing


def print_explanation(explanation: Explanation, output: Format | None) -> None:
    if output:
        print_data(explanation, output)
    else:
        say(*headline(explanation, time.time()))
        print_table(explanation_rows(explanation, time.time()))


async def _of_group(connection: Connection, group: PodGroup) -> Explanation:
    pods = [pod for pod in await if_allowed(connection.all(POD)) or () if pod.group_name == group.metadata.name]
    return explain_group(group, pods, await queues_of(connection), await claimed_gpus(connection, pods=pods))


async def _of_pod(connection: Connection, pod: Pod) -> Explanation:
    name = pod.group_name
    group = await if_allowed(connection.find(POD_GROUP, name)) if name else None
    return explain_pod(pod, group, await claimed_gpus(connection, pods=[pod]))
