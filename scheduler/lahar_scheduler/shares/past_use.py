"""How much of the cluster each queue has used of late, fading with a half-life."""

from lahar_api.meta import timestamp
from lahar_api.quantities import PODS, Amounts, parse_amounts
from lahar_api.queue import PastUse
from lahar_scheduler.shares.dominant import dominant_share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.queues import QueueNode


def past_use(cluster: Cluster, queue: QueueNode) -> float:
    """Return the fading mean of the queue's dominant share, from 0 to 1.

    It follows from its last record and what the queue has held since, so it is written only when that changes.
    """
    half_life = cluster.policy.past_use_half_life
    record, held = cluster.past_use.get(queue.queue.metadata.uid) or _stored(queue)
    if half_life is None or record is None:
        return 0
    share = dominant_share({name: amount for name, amount in held.items() if name != PODS}, cluster.nodes.total)
    remembered: float = 0.5 ** (max(0, timestamp(cluster.now).timestamp() - record.time.timestamp()) / half_life)
    return remembered * record.share + (1 - remembered) * min(1, share)


def record_past_use(cluster: Cluster, queue: QueueNode) -> PastUse | None:
    """Start a new stretch, with what the queue holds now."""
    if cluster.policy.past_use_half_life is None:
        return None
    record = PastUse(past_use(cluster, queue), timestamp(cluster.now))
    cluster.past_use[queue.queue.metadata.uid] = record, dict(queue.usage.bound)
    return record


def burden(cluster: Cluster, queue: QueueNode) -> float:
    """Return past use in the unit of a queue's share: 1 if it has used just its due."""
    if cluster.policy.past_use_half_life is None or len(queue.path) < 2:
        return 0
    shares = cluster.policy.shares
    due = dominant_share(queue.deserved, cluster.nodes.total) if shares and shares.kind == "capacity" else 0
    by_weight = queue.queue.spec.weight / sum(sibling.queue.spec.weight for sibling in queue.path[1].children)
    return past_use(cluster, queue) / (due or by_weight)


def _stored(queue: QueueNode) -> tuple[PastUse | None, Amounts]:
    status = queue.queue.status
    try:
        return status.past_use, parse_amounts(status.allocated)
    except ValueError:
        return status.past_use, {}
