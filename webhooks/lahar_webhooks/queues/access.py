"""Whether a queue allows this work: its namespace, its author and its priority."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lahar_api.access import MAX_PRIORITY, Access
from lahar_api.cluster import PriorityClass
from lahar_api.findings import Finding
from lahar_api.job import JobSpec
from lahar_api.podgroup import PodGroupSpec
from lahar_api.priorities import priority_class_of
from lahar_api.queue import Queue
from lahar_webhooks.authors import Author
from lahar_webhooks.priority_classes import classes_named_in


class Use(NamedTuple):
    """What a Job or PodGroup asks of its queue."""

    queue: str
    pods: int
    classes: Mapping[str, str]  # The names of its PriorityClasses, by the paths of their fields.

    @classmethod
    def of(cls, spec: JobSpec | PodGroupSpec) -> "Use":
        own = {"spec.priorityClassName": spec.priority_class_name}
        if isinstance(spec, PodGroupSpec):
            return cls(spec.queue, spec.min_member, own)
        return cls(spec.queue, spec.replicas, own | {at: name for at, name in classes_named_in(spec).items() if name})


def caps_priority(lineage: Sequence[Queue]) -> bool:
    return any(MAX_PRIORITY in queue.metadata.annotations for queue in lineage)


def access_findings(
    use: Use,
    before: Use | None,
    namespace: str,
    author: Author | None,
    lineage: Sequence[Queue],
    classes: Mapping[str, PriorityClass],
) -> Iterator[Finding]:
    """Work that stays in its queue answers only for asking more of it, as the rules may be newer than the work.

    Away from the cluster the author is not known, and the rules for groups are left out.
    """

    def value_of(name: str) -> int:
        return found.value if (found := priority_class_of(name, classes)) else 0

    try:
        access = Access.of(lineage)
    except ValueError as error:
        yield Finding("spec.queue", f"{error}; ask an administrator to mend it")
        return
    before = before if before and before.queue == use.queue else None
    refusal = access.refuses_namespace(namespace) or (
        access.refuses_groups(author.name, author.groups) if author else ""
    )
    if refusal and (before is None or use.pods > before.pods):
        yield Finding("spec.queue", f"{refusal}; use another queue than {use.queue}, or ask an administrator")
    for path, name in use.classes.items():
        is_raised = before is None or path not in before.classes or value_of(name) > value_of(before.classes[path])
        if is_raised and (refusal := access.refuses_priority(value_of(name))):
            yield Finding(path, f"{refusal}; name a lower PriorityClass")
