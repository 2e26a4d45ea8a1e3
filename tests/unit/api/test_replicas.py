import pytest

from lahar_api import keys
from lahar_api.cluster import PriorityClass
from lahar_api.job import DependsOn, Job, JobSpec, PartitionPolicy, Task
from lahar_api.meta import ObjectMeta
from lahar_api.replicas import dependency_depths, gang_replicas, pod_labels

CLASSES = {"urgent": PriorityClass(ObjectMeta("urgent"), 1)}


def task(name, replicas=1, minimum=None, after=()):
    template = {"spec": {"priorityClassName": name}}
    return Task(name, replicas, minimum, template=template, depends_on=DependsOn(tuple(after)))


GANGS = {
    "by default every task's minimum": (0, [task("a", 3, 1), task("b", 2)], {"a": 1, "b": 2}),
    "minimums come before spare replicas": (4, [task("urgent", 9, 1), task("b", 2)], {"urgent": 2, "b": 2}),
    "also in a gang that is smaller than they are": (2, [task("urgent", 9, 1), task("b", 2)], {"urgent": 1, "b": 1}),
    "the spec's order breaks ties": (3, [task("b", 2), task("a", 2)], {"b": 2, "a": 1}),
    "priority goes before the spec": (3, [task("a", 2), task("urgent", 2)], {"urgent": 2, "a": 1}),
    "dependencies go before priority": (2, [task("urgent", 2, after="a"), task("a", 2)], {"a": 2, "urgent": 0}),
    "never more than there are": (9, [task("a", 2, 5)], {"a": 2}),
    "a huge task costs nothing": (0, [task("a", 2_000_000_000)], {"a": 2_000_000_000}),
}


@pytest.mark.parametrize(("minimum", "tasks", "chosen"), GANGS.values(), ids=GANGS)
def test_the_replicas_that_make_up_the_gang(minimum, tasks, chosen):
    assert gang_replicas(JobSpec(tuple(tasks), minimum), CLASSES.get) == chosen


def test_a_task_is_as_deep_as_its_longest_chain():
    spec = JobSpec((task("c", after="ab"), task("b", after="a"), task("a")))
    assert dependency_depths(spec) == {"a": 0, "b": 1, "c": 2}
    with pytest.raises(ValueError, match="cycle"):
        dependency_depths(JobSpec((task("a", after="b"), task("b", after="a"))))


def test_only_a_partitioned_task_labels_its_partitions():
    job, split = Job(ObjectMeta("j", "n")), Task("w", 4, partition_policy=PartitionPolicy(2, 2))
    assert [pod_labels(job, split, index)[keys.PARTITION_ID] for index in range(4)] == ["0", "0", "1", "1"]
    assert keys.PARTITION_ID not in pod_labels(job, task("w"), 0)
