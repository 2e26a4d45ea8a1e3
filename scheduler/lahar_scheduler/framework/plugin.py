"""What every plugin has. What it decides is in the extension points that it inherits too, from `points`."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.plan import Decision, ReportQueue
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.signatures import MetadataKeys

Settings = TypeVar("Settings")


class QueueField(NamedTuple):
    name: str  # As in `status.unused_fields`.
    needs: str = ""  # The switch or argument of the plugin that must be true for it to have an effect.


class Plugin(Generic[Settings]):
    """A built-in plugin lives as long as its scheduler, and is told of changes even while the file does not list it.

    So a reload finds it ready, and it can say what is ignored for lack of it.
    """

    name: ClassVar[str]  # As in the configuration file.
    part_of: ClassVar[str] = ""  # Set if the file does not name it: the plugin whose entry lists and configures it too.
    kinds: ClassVar[tuple[Kind[Any], ...]] = ()  # What `observe` is given.
    switches: ClassVar[tuple[str, ...]] = ()  # Those that it asks `is_on` for, besides its hooks' own.
    own_switches: ClassVar[tuple[str, ...]] = ()  # Those that `read` looks at, and that turn off no whole hook.
    queue_fields: ClassVar[tuple[QueueField, ...]] = ()  # A queue is warned of those that no listed plugin uses.

    settings: Settings
    listed = False
    switched_off: frozenset[str] = frozenset()

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        """Turn the plugin's entry in the file into its settings, which must not change afterwards."""
        return cast(Settings, None)

    def is_on(self, switch: str) -> bool:
        return self.listed and switch not in self.switched_off

    def metadata_keys(self) -> MetadataKeys:
        """Name the labels and annotations of pods that its filters and scores read."""
        return MetadataKeys()

    def observe(self, obj: Object, exists: bool) -> None:
        """Take in an object of one of its kinds, and requeue the gangs that this may help."""

    def begin_cycle(self) -> None:
        """All that was observed for this cycle has been taken in, and no gang has been tried yet."""

    def end_cycle(self) -> list[Decision]:
        """Return the writes that belong to no attempt."""
        return []

    def unsupported(self, member: Member) -> Check | None:
        """Refuse all nodes to a member with devices that it would hand out, if only it were switched on."""
        return None

    def read_queue(self, queue: QueueNode) -> object:
        """Return its rules for a queue of a new tree; if they change, assumed pods are dropped.

        Raise ValueError to stop the queue's gangs with that message.
        """
        return None

    def read_gang(self, gang: Gang) -> None:
        """The gang's PodGroup has changed, or the configuration has."""

    def attempted(self, gang: Gang) -> None:
        """An attempt has ended. One follows whenever a gang changes, or a time comes that it was requeued for."""

    def evicted(self, member: Member) -> None:
        """The scheduler has decided to evict this bound pod."""

    def ignored_annotations(self, gang: Gang, members: Sequence[Member]) -> list[str]:
        """Say which of its annotations have no effect on a gang that is starting, and why."""
        return []

    def amend_report(self, queue: QueueNode, report: ReportQueue) -> ReportQueue:
        """Add its own part to a queue's status that is about to be written."""
        return report


class PluginConfig(NamedTuple):
    """A plugin as one file lists it."""

    kind: type[Plugin[Any]]
    name: str
    tier: int
    position: int  # In the whole file.
    switched_off: frozenset[str]
    settings: object
