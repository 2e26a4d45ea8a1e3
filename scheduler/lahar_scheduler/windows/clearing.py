"""Taking a window's nodes from the pods that may not be there."""

import math

from lahar_api.reservation import in_utc
from lahar_api.wording import some_of
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.plan import Evict
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.pod_states import LEAVING
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.windows.window import Window, stated_end

ACTION = "reservation"


def drop_assumed(cluster: Cluster, window: Window) -> None:
    """Pods that have one of its nodes, but are not bound yet, must choose again."""
    for member in _members(cluster, window):
        if member.assumed and member.gang and window.restrains(member.gang):
            cluster.assumed.drop_with(member)


def intruders(cluster: Cluster, window: Window) -> list[Member]:
    """Return the pods of other queues that Lahar has placed on its nodes, and that are not terminating yet."""
    return [
        member
        for member in _members(cluster, window)
        if member.state.bound and not member.pod.metadata.deleting and was_placed_by_lahar(cluster, member)
        if member.gang and not window.is_for(member.gang)
    ]


def warn(cluster: Cluster, window: Window) -> None:
    """Tell the gangs that would still be on its nodes at the start, while there is time to save their work."""
    nodes_of: dict[Gang, set[str]] = {}
    for member in intruders(cluster, window):
        if member.gang and (stated_end(member.gang, cluster.now) or math.inf) > window.start:
            nodes_of.setdefault(member.gang, set()).add(cluster.nodes.names[member.row])
    for gang, names in nodes_of.items():
        if work := gang.job or gang.group:
            message = f"reservation {window.name} will evict its pods on {some_of(sorted(names))}"
            cluster.changes.notify(work, "EvictionAhead", f"{message} at {in_utc(window.start)}")


def evict(handle: Handle, window: Window, members: list[Member]) -> list[Evict]:
    """No plugin protects a pod from this: the nodes are promised. One that is being evicted already is left alone."""
    transaction, evictions = Transaction(handle.cluster), []
    purpose = "is booked" if window.queues else "is in maintenance"
    for member in members:
        if member.state is not LEAVING and member.gang and member.gang.group:
            message = f"reservation {window.name}: its node {purpose} until {in_utc(window.end)}"
            evictions.append(Evict(member.pod, member.gang.group, ACTION, f"Pod is evicted, because of {message}"))
            transaction.evict(member)
            for tell in handle.hooks.evicted:
                tell(member)
    if evictions:
        transaction.commit()
    return evictions


def _members(cluster: Cluster, window: Window) -> list[Member]:
    return [member for row in window.rows for member in cluster.pods.on_row[row]]


def was_placed_by_lahar(cluster: Cluster, member: Member) -> bool:
    """A pod whose template names its node would only come back there."""
    gang = member.gang
    if not (gang and gang.group) or member.pod.spec.scheduler_name not in cluster.scheduler_names:
        return False
    templates = (task.template for task in gang.job.spec.tasks if task.name == member.role) if gang.job else ()
    return not any(isinstance(spec := each.get("spec"), dict) and spec.get("nodeName") for each in templates)
