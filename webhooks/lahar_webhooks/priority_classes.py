"""Warns of a PriorityClass that does not exist. It may be made later, so that is no refusal."""

from collections.abc import Mapping
from contextlib import suppress

from lahar_api.cluster import PriorityClass
from lahar_api.findings import Finding
from lahar_api.job import JobSpec
from lahar_api.kinds import PRIORITY_CLASS
from lahar_api.pod import pod_from_template
from lahar_api.wording import did_you_mean
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_webhooks.fresh_reads import FreshReads

_MOST_WARNINGS = 20


def classes_named_in(spec: JobSpec) -> dict[str, str]:
    """Return the names by the paths of their fields."""
    named = {"spec.priorityClassName": spec.priority_class_name}
    for position, task in enumerate(spec.tasks):
        with suppress(ValueError):  # The rules for templates report it.
            name = pod_from_template(task.template).spec.priority_class_name
            named[f"spec.tasks[{position}].template.spec.priorityClassName"] = name
    return named


class PriorityClasses:
    def __init__(self, client: Client) -> None:
        self._all = FreshReads(lambda _: client.list(PRIORITY_CLASS))

    async def by_name(self) -> dict[str, PriorityClass]:
        return {each.key: each for each in await self._all.read("")}

    async def findings(self, named: Mapping[str, str]) -> list[Finding]:
        if not any(named.values()):
            return []
        try:
            existing = await self.by_name()
        except (ApiError, TimeoutError):
            return []  # A warning is not worth a refusal.
        missing = [(path, name) for path, name in named.items() if name and name not in existing]
        effect = "until it does, it gives no priority, and Kubernetes refuses pods that name it"
        return [
            Finding(path, f"PriorityClass {name} does not exist; {effect}{did_you_mean(name, existing)}", warning=True)
            for path, name in missing[:_MOST_WARNINGS]
        ]
