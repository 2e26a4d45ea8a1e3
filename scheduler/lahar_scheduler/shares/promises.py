"""How long admission's promise is kept for a PodGroup whose pods another program is still to create."""

from lahar_api.kinds import JOB
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang

PROMISE_SECONDS = 10
_WARY_SECONDS = 60


def make_promise(cluster: Cluster, gang: Gang) -> None:
    """A PodGroup gets one promise. After one has lapsed, old groups get none for a while: many may be abandoned."""
    if gang.lifecycle.promised_until is None and gang.group and not JOB.is_target_of(gang.group.metadata.controller):
        wary = cluster.now < cluster.gangs.last_lapse + _WARY_SECONDS
        gang.lifecycle.promised_until = (gang.created if wary else cluster.now) + PROMISE_SECONDS


def review_promise(cluster: Cluster, gang: Gang) -> None:
    """End the promise once the pods have come, or its time is up."""
    lifecycle, members = gang.lifecycle, gang.members
    if not lifecycle.promised_until:
        return
    if members.size >= max(1, members.minimum.pods):
        lifecycle.promised_until = 0
    elif cluster.now >= lifecycle.promised_until:
        lifecycle.promised_until, cluster.gangs.last_lapse = 0, cluster.now
    else:
        cluster.changes.requeue_at(gang, lifecycle.promised_until)


def awaits_its_promise(gang: Gang) -> bool:
    """Whether it runs with a part of its minResources, and its next pods ask for the rest."""
    if not (gang.entry and gang.entry.unmet and gang.members.placed and gang.ready):
        return False
    return all(name in gang.entry.unmet for name in gang.min_resources if gang.members.asked.get(name))
