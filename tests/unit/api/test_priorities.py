from lahar_api.cluster import PriorityClass
from lahar_api.job import JobSpec
from lahar_api.meta import ObjectMeta
from lahar_api.priorities import priority_class_of, task_class_name


def test_a_template_overrides_the_job():
    spec = JobSpec(priority_class_name="job")
    assert [task_class_name(spec, name) for name in ("own", "", None)] == ["own", "job", "job"]


def test_the_lowest_default_class_stands_in():
    classes = {
        name: PriorityClass(ObjectMeta(name), value, global_default=is_default)
        for name, value, is_default in (("high", 9, True), ("low", 5, True), ("named", 1, False))
    }
    assert [priority_class_of(name, classes).value for name in ("named", "", "absent")] == [1, 5, 5]
    assert priority_class_of("", {}) is None
