"""`past-use`: a queue that has used much of the cluster of late goes after the others. Use fades with a half-life."""

from dataclasses import replace
from typing import NamedTuple

from lahar_api.meta import timestamp
from lahar_api.quantities import PODS, Amounts, parse_amounts
from lahar_api.queue import PastUse
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin, QueueField
from lahar_scheduler.framework.points import Orders
from lahar_scheduler.plan import ReportQueue
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.queues import QueueNode


class Settings(NamedTuple):
    half_life_seconds: float
    due_is_deserved: bool  # Otherwise a queue's due follows from its weight.


class PastUsage(Plugin[Settings], Orders):
    name = "past-use"
    queue_fields = (QueueField("weight"),)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._records: dict[str, tuple[PastUse, Amounts]] = {}  # By queue UID, with what it has held since.

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        half_life = max(1, entry.arguments.seconds("past-use.half-life", 7 * 24 * 3600))
        return Settings(half_life, due_is_deserved="capacity" in entry.file.plugins)

    def read_queue(self, queue: QueueNode) -> None:
        """A record is written only when a queue's use changes, so one that is busy already needs a first."""
        if not self.is_on("enableQueueOrder"):
            self._records.clear()  # They would miss what changes meanwhile.
        elif queue.queue.metadata.uid not in self._records:
            record, held = _stored(queue)
            if record is None and any(held.values()):
                self.cluster.changes.queues_to_report.add(queue.name)

    def queue_handicap(self, queue: QueueNode) -> float:
        """Return past use in the unit of a queue's share: 1 if it has used just its due."""
        if len(queue.path) < 2:
            return 0
        due = dominant_share(queue.deserved, self.cluster.nodes.total) if self.settings.due_is_deserved else 0
        by_weight = queue.queue.spec.weight / sum(sibling.queue.spec.weight for sibling in queue.path[1].children)
        return self._mean(queue) / (due or by_weight)

    def amend_report(self, queue: QueueNode, report: ReportQueue) -> ReportQueue:
        """Start a new stretch, with what the queue holds now."""
        if not self.is_on("enableQueueOrder"):
            return report
        record = PastUse(self._mean(queue), timestamp(self.cluster.now))
        self._records[queue.queue.metadata.uid] = record, dict(queue.usage.bound)
        if len(self._records) > 2 * len(queues := self.cluster.queues.objects):
            living = {each.metadata.uid for each in queues.values()}
            self._records = {uid: each for uid, each in self._records.items() if uid in living}
        return replace(report, past_use=record)

    def _mean(self, queue: QueueNode) -> float:
        """Return the fading mean of the queue's dominant share, from 0 to 1.

        It follows from its last record and what the queue has held since, so it is written only when that changes.
        """
        record, held = self._records.get(queue.queue.metadata.uid) or _stored(queue)
        if record is None:
            return 0
        share = dominant_share({name: n for name, n in held.items() if name != PODS}, self.cluster.nodes.total)
        elapsed = max(0, timestamp(self.cluster.now).timestamp() - record.time.timestamp())
        remembered: float = 0.5 ** (elapsed / self.settings.half_life_seconds)
        return remembered * record.share + (1 - remembered) * min(1, share)


def _stored(queue: QueueNode) -> tuple[PastUse | None, Amounts]:
    status = queue.queue.status
    try:
        return status.past_use, parse_amounts(status.allocated)
    except ValueError:
        return status.past_use, {}
