"""Giving up the nodes of a gang that started only in part."""

from lahar_scheduler.plan import Decision, Release
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.transaction import Transaction

RELEASE_AFTER_SECONDS = 60


def release_if_stuck(cluster: Cluster, gang: Gang) -> list[Decision]:
    """A gang that has run keeps its pods: they may hold hours of work."""
    lifecycle = gang.lifecycle
    if lifecycle.reached_minimum or not gang.members.placed or gang.group is None:
        lifecycle.partial_since = None
        return []
    if gang.ready:
        return []
    if lifecycle.partial_since is None:
        lifecycle.partial_since = cluster.now
    if cluster.now < (due := lifecycle.partial_since + RELEASE_AFTER_SECONDS):
        cluster.changes.requeue_at(gang, due)
        return []
    placed = [member for member in gang.members if member.state.bound and member.state.counts]
    if not all(_will_be_remade(cluster, member) for member in placed):
        return []
    cluster.assumed.drop_all(gang)
    transaction = Transaction(cluster)
    for member in placed:
        transaction.evict(member)
    transaction.commit()
    lifecycle.partial_since = lifecycle.started_at = None
    message = f"only {len(placed)} of its {gang.members.minimum.pods} pods found room within {RELEASE_AFTER_SECONDS} s"
    return [Release(gang.group, tuple(member.pod for member in placed), message)]


def _will_be_remade(cluster: Cluster, member: Member) -> bool:
    owner = member.pod.metadata.controller
    return owner is not None and owner.kind != "Pod" and member.pod.spec.scheduler_name in cluster.scheduler_names
