"""What the host has told the scheduler since its last cycle began."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_scheduler.policy import Policy


@dataclass
class Inbox:
    objects: dict[tuple[type[Object], str, str], tuple[Object, bool]] = field(default_factory=dict)
    dry_runs: dict[str, Mapping[str, Pod]] = field(default_factory=dict)  # By Job UID and task.
    refusals: list[tuple[Pod, str, bool]] = field(default_factory=list)  # True for an eviction.
    policy: Policy | None = None
    proposals: dict[str, Sequence[Pod]] = field(default_factory=dict)  # By gang, like the next.
    finished_starts: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any((self.objects, self.dry_runs, self.refusals, self.policy, self.proposals, self.finished_starts))

    def note(self, obj: Object, *, exists: bool) -> None:
        """Only an object's last version matters, and it goes after those of the earlier objects of its name."""
        self.objects[type(obj), obj.key, obj.metadata.uid] = obj, exists
