"""Giving up the room of a gang that started only in part."""

from lahar_scheduler import holds
from lahar_scheduler.plan import Decision, Release
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import LEAVING, Member

RELEASE_AFTER_SECONDS = 60


def release_if_stuck(cluster: Cluster, gang: Gang) -> list[Decision]:
    """A gang that has run keeps its pods: they may hold hours of work."""
    if gang.reached_minimum or not gang.placed or gang.group is None:
        gang.partial_since = None
        return []
    if gang.ready:
        return []
    if gang.partial_since is None:
        gang.partial_since = cluster.now
    if cluster.now < gang.partial_since + RELEASE_AFTER_SECONDS:
        cluster.alarms.set(("turn", gang.key), gang.partial_since + RELEASE_AFTER_SECONDS)
        return []
    placed = [member for member in gang.members if member.state.bound and member.state.counts]
    if not all(_will_be_remade(cluster, member) for member in placed):
        return []
    holds.drop_all(cluster, gang)
    for member in placed:
        cluster.move(member, LEAVING, member.row)
    gang.partial_since = gang.started = None
    cluster.touch(gang)
    cluster.wake()
    message = f"only {len(placed)} of its {gang.minimum.pods} pods found room within {RELEASE_AFTER_SECONDS} s"
    return [Release(gang.group, tuple(member.pod for member in placed), message)]


def _will_be_remade(cluster: Cluster, member: Member) -> bool:
    owner = member.pod.metadata.controller
    return owner is not None and owner.kind != "Pod" and member.pod.spec.scheduler_name in cluster.scheduler_names
