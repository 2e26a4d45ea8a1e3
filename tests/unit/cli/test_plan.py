"""`lahar plan` refuses what `lahar submit` would."""

import msgspec
import pytest
import yaml

from lahar_api.access import ALLOWED_GROUPS, ALLOWED_NAMESPACES, MAX_PRIORITY
from lahar_api.queue import Queue
from lahar_api.run_times import MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_client.manifests import ManifestError, parse_manifests
from lahar_simulator.refusals import check_offline
from tests.e2e.support.objects import job, priority_class, queue, task

QUEUES = msgspec.convert(
    [
        queue("shut") | {"status": {"state": "Closed"}},
        queue("lab") | {"status": {"state": "Open"}},
        queue("team", parent="lab") | {"status": {"state": "Open"}},
        queue("theirs", annotations={ALLOWED_NAMESPACES: "other"}),
        queue("modest", annotations={MAX_PRIORITY: "5", MAX_RUN_TIME_CEILING: "1h", ALLOWED_GROUPS: "vision"}),
    ],
    list[Queue],
)


def check(*objects):
    check_offline(parse_manifests(yaml.safe_dump_all(objects).encode(), "f"), QUEUES, "ns")


def to(name):
    return job("j", task("w"), queue=name)


REFUSED = {
    "an unknown field": ([job("j", task("w"), minAvailabel=1)], "did you mean minAvailable"),
    "one in a template": ([job("j", task("w", pod={"nodeSelecter": {}}))], "nodeSelecter"),
    "a bad name": ([job("My_Job", task("w"))], "metadata.name"),
    "a misspelt kind": ([to("team") | {"kind": "Jbo"}], "no kind Jbo"),
    "a missing queue": ([to("taem")], "unable to find job queue"),
    "the root": ([to("root")], "root queue"),
    "a queue with children": ([to("lab")], "leaf queue"),
    "another namespace's queue": ([to("theirs")], "does not allow namespace ns"),
    "a high priority": (
        [priority_class("high", 9), job("j", task("w"), queue="modest", priorityClassName="high")],
        "priority 9 is above",
    ),
    "a long run time": ([job("j", task("w"), queue="modest", annotations={MAX_RUN_TIME: "2h"})], "above the ceiling"),
    "a closed queue": ([to("shut")], "Closed"),
    "a closed queue that the file repeats": ([queue("shut"), to("shut")], "Closed"),
    "a new queue under a closed one": ([queue("new", parent="shut"), to("new")], "Closed"),
}


@pytest.mark.parametrize(("objects", "words"), REFUSED.values(), ids=REFUSED)
def test_refusals(objects, words):
    with pytest.raises(ManifestError, match=words):
        check(*objects)


def test_a_queue_may_come_from_the_cluster_or_the_file():
    check(to("team"), to("modest"), to("default"), to("new"), queue("new"))
