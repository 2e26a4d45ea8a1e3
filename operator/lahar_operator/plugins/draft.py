"""A pod on its way through the plugins."""

from collections.abc import Callable, Iterable

from lahar_api.job import Task
from lahar_api.meta import Json


class Draft:
    """Copies only what it changes, so the given pod may share its parts with the template and with other pods."""

    def __init__(self, pod: Json, task: Task, index: int) -> None:
        self.task = task
        self.index = index
        self.spec: Json = dict(pod["spec"])
        self.pod: Json = pod | {"spec": self.spec}
        self.containers = self._copy("containers")
        self.init_containers = self._copy("initContainers")

    @property
    def all_containers(self) -> list[Json]:
        return self.init_containers + self.containers

    def add_init_container(self, container: Json) -> None:
        self.spec["initContainers"] = self.init_containers = [*self.init_containers, container]

    def annotate(self, key: str, value: str) -> None:
        metadata = self.pod["metadata"]
        self.pod["metadata"] = metadata | {"annotations": (metadata.get("annotations") or {}) | {key: value}}

    def mount(self, volume: Json, mount: Json) -> None:
        append(self.spec, "volumes", [volume])
        for container in self.all_containers:
            append(container, "volumeMounts", [mount])

    def declare_port(self, containers: Iterable[Json], name: str, number: int) -> None:
        for container in containers:
            # On the host's network each port is a host port, which a pod may claim only once.
            rivals = self.all_containers if self.spec.get("hostNetwork") else [container]
            if any(port.get("containerPort") == number for each in rivals for port in each.get("ports") or ()):
                continue
            is_name_taken = any(port.get("name") == name for port in container.get("ports") or ())
            append(container, "ports", [{"containerPort": number} | ({} if is_name_taken else {"name": name})])

    def _copy(self, key: str) -> list[Json]:
        copies = [dict(container) for container in self.spec.get(key) or ()]
        if copies:
            self.spec[key] = copies
        return copies


# A plugin works out once for the job what its pods have in common, and returns the rest as this.
PodChange = Callable[[Draft], None]


def append(holder: Json, key: str, items: Iterable[Json]) -> None:
    holder[key] = [*(holder.get(key) or ()), *items]


def set_variables(containers: Iterable[Json], **values: object) -> None:
    """They come after the user's variables, and so override them."""
    variables = [{"name": name, "value": str(value)} for name, value in values.items()]
    for container in containers:
        append(container, "env", variables)
