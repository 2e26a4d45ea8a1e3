import pytest

from lahar_operator.podgroups.blueprint import MIN_MEMBER
from tests.e2e.support.objects import node, pod, queue, template
from tests.e2e.support.waiting import eventually


def workload(kind, min_member, count):
    pods = template(labels={"app": "a"}, schedulerName="volcano", restartPolicy="Never" if kind == "Job" else "Always")
    spec = {"parallelism": count} if kind == "Job" else {"replicas": count, "selector": {"matchLabels": {"app": "a"}}}
    if kind == "StatefulSet":
        spec["podManagementPolicy"] = "Parallel"
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": "a", "annotations": {MIN_MEMBER: str(min_member)}},
        "spec": spec | {"template": pods},
    }


def test_a_lone_pod_waits_for_its_queue_and_takes_its_group_with_it(cluster):
    cluster.create(node("n1"), pod("lone", annotations={"scheduling.volcano.sh/queue-name": "late"}))
    refusal = eventually(lambda: cluster.events("lone", "PodGroupError"), "the pod says why it has no group")[0]
    assert "unable to find queue" in refusal["message"]
    cluster.create(queue("late"))
    cluster.expect_placed(None, 1)
    assert [group["spec"]["queue"] for group in cluster.items("PodGroup")] == ["late"]
    cluster.delete("Pod", "lone")
    eventually(lambda: cluster.items("PodGroup"), "the group is collected", equals=[], seconds=40)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job.batch"])
def test_a_workload_is_a_gang_that_follows_its_annotation(cluster, kind):
    def waiting():
        return [group for group in cluster.items("PodGroup") if group.get("status", {}).get("waiting")]

    cluster.create(node("n1", cpu=2), workload(kind.removesuffix(".batch"), min_member=3, count=3))
    eventually(lambda: len(cluster.pods()), "the pods", equals=3)
    (group,) = eventually(waiting, "the gang waits")
    assert (group["spec"]["minMember"], group["spec"]["minResources"]["cpu"], cluster.placed()) == (3, "3", {})
    cluster.patch(kind, "a", {"metadata": {"annotations": {MIN_MEMBER: "2"}}})
    cluster.expect_placed(None, 2)
    if kind != "Job.batch":
        cluster.patch(kind, "a", {"spec": {"replicas": 0}})
        eventually(lambda: cluster.items("PodGroup"), "the group goes at no replicas", equals=[])


def test_a_deployment_that_is_a_gang_rolls_with_no_room_to_spare(cluster):
    def images():
        return [each["spec"]["containers"][0]["image"] for each in cluster.items("Pod")]

    cluster.create(node("n1", cpu=4), workload("Deployment", min_member=4, count=4))
    cluster.expect_placed(None, 4)
    cluster.patch(
        "Deployment", "a", [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "next"}]
    )
    eventually(images, "only the new version is left", equals=["next"] * 4, seconds=40)
    cluster.expect_placed(None, 4)
    eventually(lambda: [each["spec"]["minMember"] for each in cluster.items("PodGroup")], "it is whole", equals=[4])
