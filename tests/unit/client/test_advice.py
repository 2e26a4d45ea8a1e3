"""What someone who submits a job hears, beyond the cluster's own answer."""

import asyncio
from types import SimpleNamespace

import pytest

from lahar_api.kinds import JOB, NODE
from lahar_client.connection import Connection
from lahar_client.jobs.advice import warn_of_oversized_pods, with_remedy
from lahar_kube.client import Page
from lahar_kube.decoding import convert
from lahar_kube.errors import NO_REPLY, ApiError
from tests.e2e.support.objects import job, node, task

NODES = node("gpus", cpu=8, gpu=8), node("cpus", cpu=32)


def warnings(*tasks, nodes=NODES, error=None, read=None):
    async def pages(kind, size):
        if error:
            raise error
        for first in range(0, len(nodes), size):
            if read is not None:
                read.append(first)
            page = tuple(convert(NODE, each) for each in nodes[first : first + size])
            yield Page(page, "1", "more" * (first + size < len(nodes)))

    heard = []
    connection = Connection(SimpleNamespace(pages=pages), "ns", heard.append)
    asyncio.run(warn_of_oversized_pods(connection, [convert(JOB, job("j", *tasks))]))
    return [each.partition(";")[0].removeprefix("a pod of job j asks for ") for each in heard]


def test_a_pod_that_is_larger_than_every_node_is_warned_of_once():
    assert warnings(task("a", gpu=9), task("b", gpu=16)) == ["16 GPUs, and no node has more than 8 GPUs"]
    assert warnings(task("w", cpu=33)) == ["33 CPUs, and no node has more than 32 CPUs"]
    assert warnings(task("w", memory="1Ti")) == ["1Ti of memory, and no node has more than 256Gi of memory"]
    assert warnings(task("w", gpu=1), nodes=NODES[1:]) == ["1 GPU, and no node has any"]


def test_pods_that_each_fit_a_node_or_are_never_made_are_not():
    assert warnings(task("a", 100, gpu=8), task("b", cpu=32), task("none", 0, gpu=16)) == []


@pytest.mark.parametrize(
    "sight",
    [
        {"nodes": ()},
        {"nodes": NODES * 501},
        {"error": ApiError(403, "Forbidden", "")},
        {"error": ApiError(NO_REPLY, "", "")},
    ],
    ids=["scaled to zero", "too many nodes", "no right", "no reply"],
)
def test_nothing_is_said_without_a_sight_of_all_nodes(sight):
    assert warnings(task("w", gpu=16), **sight) == []


@pytest.mark.parametrize(
    ("group", "message", "ending"),
    [
        (JOB.group, 'jobs.batch.volcano.sh "j" already exists', "or first: lahar delete j -n ns"),
        (JOB.group, 'object is being deleted: jobs.batch.volcano.sh "j" already exists', "or choose another name"),
        ("batch", 'jobs.batch "j" already exists', 'jobs.batch "j" already exists'),
    ],
)
def test_a_name_that_is_taken(group, message, ending):
    error = ApiError(409, "AlreadyExists", message, details={"group": group, "kind": "jobs", "name": "j"})
    assert with_remedy(error, "ns").endswith(ending)


def test_nodes_are_read_only_until_the_pod_fits():
    nodes, read = NODES[1:] * 60 + NODES * 200, []
    assert (warnings(task("w", gpu=8), nodes=nodes, read=read), read) == ([], [0, 50])
    assert warnings(task("w", gpu=9), nodes=nodes) == ["9 GPUs, and no node has more than 8 GPUs"]
