"""Giving up the nodes of a gang that holds some, but too few to work with."""

from lahar_api.durations import format_duration
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.plan import Decision, Release
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.lifecycle import Eviction
from lahar_scheduler.state.pod_states import FAILED
from lahar_scheduler.state.transaction import Transaction

RELEASE_AFTER_SECONDS = 60  # For a gang that never reached its minimum, and so has no work to lose.


def release_if_stuck(handle: Handle, gang: Gang) -> list[Decision]:
    cluster, lifecycle = handle.cluster, gang.lifecycle
    lifecycle.set_release(None)
    if not gang.members.placed or gang.group is None:
        lifecycle.end_shortfall()
        return []
    if gang.ready:
        return []  # Its time goes on counting until the rest is really bound.
    since = lifecycle.note_below_minimum(cluster.now)
    seconds = _patience(handle, gang)
    placed = [member for member in gang.members if member.state.bound and member.state.counts]
    if seconds is None or not all(_will_be_remade(cluster, member) for member in placed):
        return []
    if cluster.now < (due := since + seconds):
        lifecycle.set_release(due)
        cluster.changes.requeue_at(gang, due)
        return []
    counts = f"only {len(placed)} of its {gang.members.minimum.pods} pods"
    message = f"{counts} found room within {seconds:.0f} s"
    if lifecycle.reached_minimum:
        earlier = lifecycle.eviction.message if lifecycle.eviction and lifecycle.lost_to_eviction else lifecycle.loss
        message = f"the scheduler released the gang, which had {counts} for {format_duration(seconds)} after {earlier}"
        lifecycle.note_eviction(Eviction(int(cluster.now), "Released", message))
    return [release_pods(cluster, gang, placed, message)]


def release_pods(cluster: Cluster, gang: Gang, placed: list[Member], message: str) -> Release:
    assert gang.group
    cluster.assumed.drop_all(gang)
    transaction = Transaction(cluster)
    for member in placed:
        transaction.evict(member)
    transaction.commit()
    if not gang.members.placed:
        gang.lifecycle.note_released()
    return Release(gang.group, tuple(member.pod for member in placed), message)


def _patience(handle: Handle, gang: Gang) -> float | None:
    """A gang that has run may hold hours of work, so it is released only if a plugin asks for that.

    Even then it is spared if its minimum was raised, or if its owner has deleted pods and wants no others.
    """
    lifecycle, members = gang.lifecycle, gang.members
    if not lifecycle.reached_minimum:
        return RELEASE_AFTER_SECONDS
    if not (lifecycle.lost_to_eviction or (lifecycle.loss and (members.pending or members.states[FAILED]))):
        return None
    return next((seconds for hook in handle.hooks.release_after if (seconds := hook()) is not None), None)


def _will_be_remade(cluster: Cluster, member: Member) -> bool:
    owner = member.pod.metadata.controller
    return owner is not None and owner.kind != "Pod" and member.pod.spec.scheduler_name in cluster.scheduler_names
