"""Keeping admission's promise to a PodGroup whose pods another program is still to create, and for how long."""

from collections.abc import Iterator
from itertools import takewhile

from lahar_api.kinds import JOB
from lahar_api.podgroup import Wait
from lahar_scheduler.causes import Cause, quantity
from lahar_scheduler.shares.limits import Limit, capabilities
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

PROMISE_SECONDS = 10
_WARY_SECONDS = 60


def make_promise(cluster: Cluster, gang: Gang) -> None:
    """A PodGroup gets one promise. After one has lapsed, old groups get none for a while: many may be abandoned."""
    if gang.lifecycle.promised_until is None and gang.group and not JOB.is_target_of(gang.group.metadata.controller):
        wary = cluster.now < cluster.gangs.last_lapse + _WARY_SECONDS
        gang.lifecycle.make_promise((gang.created if wary else cluster.now) + PROMISE_SECONDS)


def review_promise(cluster: Cluster, gang: Gang) -> None:
    """End the promise once the pods have come, or its time is up."""
    lifecycle, members = gang.lifecycle, gang.members
    if not lifecycle.promised_until:
        return
    if members.size >= max(1, members.minimum.pods):
        lifecycle.end_promise()
    elif cluster.now >= lifecycle.promised_until:
        lifecycle.end_promise()
        cluster.gangs.note_lapse(cluster.now)
    else:
        cluster.changes.requeue_at(gang, lifecycle.promised_until)


def awaits_its_promise(gang: Gang) -> bool:
    """Whether it runs with a part of its minResources, and its next pods ask for the rest."""
    if not (gang.entry and gang.entry.unmet and gang.members.placed and gang.ready):
        return False
    return all(name in gang.entry.unmet for name in gang.min_resources if gang.members.asked.get(name))


def promised_limits(gang: Gang) -> Iterator[Limit]:
    """Elastic pods pass no admission, so these keep them from what is promised to others under a capability."""
    assert gang.queue
    own = gang.entry.unmet if gang.entry else {}
    for limit in capabilities(gang.queue):
        promised = limit.pool.promised.get(limit.resource, 0)
        if promised and limit.resource not in own:
            left = max(limit.left - promised, _unused_guarantee(gang.queue, limit))
            yield limit._replace(amount=limit.amount - limit.left + left, explain=_explain)


def _unused_guarantee(queue: QueueNode, limit: Limit) -> int:
    """Return the most that is guaranteed to the queue, below the limit's level, and neither held nor promised."""
    name, below = limit.resource, takewhile(lambda level: level is not limit.pool, queue.path)
    unused = (q.guaranteed.get(name, 0) - q.usage.allocated.get(name, 0) - q.promised.get(name, 0) for q in below)
    return max([0, *unused])


def _explain(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    message = f"needs {quantity(limit.resource, needed)}, and the rest of queue {limit.pool.name}'s limit is promised"
    return Wait(Cause.QUEUE_LIMIT, f"{message} to admitted jobs", "Wait for jobs in the queue to finish.")
