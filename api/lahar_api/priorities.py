"""Which PriorityClass a pod has, or will have once it is created."""

from collections.abc import Mapping

from lahar_api.cluster import PriorityClass
from lahar_api.job import JobSpec


def task_class_name(spec: JobSpec, in_template: str | None) -> str:
    """A task's pods have the class that their template names, or else the job's."""
    return in_template or spec.priority_class_name


def priority_class_of(name: str, classes: Mapping[str, PriorityClass]) -> PriorityClass | None:
    """Return the named class, or else the default one. Of several defaults, Kubernetes takes the lowest."""
    if named := classes.get(name):
        return named
    return min((each for each in classes.values() if each.global_default), key=lambda each: each.value, default=None)
