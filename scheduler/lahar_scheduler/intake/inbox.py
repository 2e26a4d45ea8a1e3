"""What the host has told the scheduler since its last cycle began."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_scheduler.policy import Policy


@dataclass
class Inbox:
    objects: dict[tuple[type[Object], str, str], tuple[Object, bool]] = field(default_factory=dict)
    dry_runs: dict[str, Mapping[str, Pod]] = field(default_factory=dict)  # By Job UID and task.
    refusals: list[tuple[Pod, str]] = field(default_factory=list)
    policy: Policy | None = None

    def __bool__(self) -> bool:
        return bool(self.objects or self.dry_runs or self.refusals or self.policy)

    def note(self, obj: Object, *, exists: bool) -> None:
        """Only an object's last version matters, and it goes after those of the earlier objects of its name."""
        self.objects[type(obj), obj.key, obj.metadata.uid] = obj, exists
