"""What admission says of annotations and PriorityClasses, where that needs the API server's conditions or objects."""

from lahar_api.annotations import NODE_GROUP_LIMITS
from lahar_api.run_times import MAX_RUN_TIME, MAX_RUN_TIME_CEILING, RUNNING_ESTIMATE
from tests.e2e.support.objects import job, pod_group, priority_class, queue, task


def test_an_annotation_is_judged_whenever_it_is_set(cluster):
    cluster.create(queue("q", annotations={MAX_RUN_TIME_CEILING: "2d"}), pod_group("g"))
    cluster.create(job("j", task("w"), queue="q", annotations={MAX_RUN_TIME: "1d"}))

    def annotate(target, note):
        result = cluster.kubectl("annotate", "--overwrite", target, note, check=False)
        return not result.returncode, result.stderr

    for target, note, allowed, words in [
        ("vcjob/j", f"{MAX_RUN_TIME}=3d", False, "above the ceiling of queue q"),
        ("vcjob/j", f"{MAX_RUN_TIME}=2d", True, ""),
        ("vcjob/j", "lahar.sh/maxruntime=1h", True, f"did you mean {MAX_RUN_TIME}?"),
        ("queue/q", f"{NODE_GROUP_LIMITS}={{", False, "must be JSON"),
        ("queue/q", f"{MAX_RUN_TIME_CEILING}=1h", True, ""),
        ("vcjob/j", f"{MAX_RUN_TIME}=1d", True, ""),
        ("podgroup/g", f"{RUNNING_ESTIMATE}=soon", False, "not a duration"),
    ]:
        passed, said = annotate(target, note)
        assert passed == allowed, said
        assert words in said


def test_a_priority_class_that_does_not_exist_is_a_warning(cluster):
    wrong = [job("j", task("w"), priorityClassName="urgnet"), pod_group("g", priorityClassName="other")]
    cluster.create(priority_class("urgent", 10))
    said = cluster.kubectl("apply", "-f", "-", stdin=wrong).stderr
    assert "did you mean urgent?" in said
    assert "PriorityClass other does not exist" in said
    assert not cluster.kubectl("patch", "vcjob/j", "--type=merge", '-p={"spec":{"priorityClassName":"urgent"}}').stderr
