"""Why pods found no nodes, in numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, sum_of
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, devices_first, number, quantity, subject
from lahar_scheduler.placement.batches import RuledOut, Shortfall
from lahar_scheduler.placement.node_rules import allowed_rows, barring_taints, node_checks, usable_rows
from lahar_scheduler.placement.room import View, by_shape, free, room_for, slots
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Rows

_REMEDIES = {
    Cause.UNSUPPORTED: "Ask for the device as an extended resource, or use another scheduler for this pod.",
    Cause.SELECTOR: "Widen the pod's nodeSelector or node affinity, or label more nodes.",
    Cause.NODE_GROUP: "Give the queue another node group, or a higher limit in this one.",
    Cause.CORDON: "Uncordon the nodes.",
    Cause.TAINT: "Add a toleration, or remove the taint.",
    Cause.PORTS: "Wait for the pods that use the port, add nodes, or drop the hostPort.",
    Cause.AFFINITY: "Add nodes that meet the rule, or make it a preference.",
    Cause.SPREAD: "Free room in the emptiest domain, raise maxSkew, or use ScheduleAnyway.",
    Cause.VOLUME: "Provide a volume that suits the claim, or free room on the nodes that can mount it.",
}
_CLAIM_REMEDY = "Create, bind or free the claim; its events may say more."


def explain_shortfall(
    cluster: Cluster, shortfall: Shortfall, everyone: Sequence[Member], rows: Rows, view: View = View.FUTURE
) -> Wait:
    """`everyone` is all that were to be placed on `rows`, the shape that failed among them."""
    if not len(cluster.nodes.rows):
        return Wait(Cause.NO_NODES, "the cluster has no nodes", "Add nodes.")
    if shortfall.refusals:
        return _unwelcome(shortfall)
    member, wanted = shortfall.members[0], len(shortfall.members)
    allowed = allowed_rows(cluster, member, rows)
    part = f"{subject(member)} " if member.role or wanted == 1 else f"{plural(wanted, 'pod')} like {member.name}: "
    return (
        _barred(cluster, member, wanted, rows, allowed, view)
        or _too_large(cluster, member, allowed)
        or _not_enough(cluster, everyone, usable_rows(cluster, everyone, rows), view)
        or _not_enough(cluster, shortfall.members, allowed, view, part)
        or _kept_for_devices(cluster, shortfall, allowed, view)
        or _fragmented(cluster, shortfall, allowed, view)
    )


def never_fits(cluster: Cluster, members: Sequence[Member]) -> Wait | None:
    """Say why the members could not fit even the empty cluster, if a cheap test shows it."""
    rows, view, batches = cluster.nodes.rows, View.EMPTY, by_shape(members)
    for batch in batches:
        room = int(slots(cluster, batch[0].shape, allowed_rows(cluster, batch[0], rows), view).sum())
        if room < len(batch):
            return explain_shortfall(cluster, Shortfall(batch, room), members, rows, view)
    return _not_enough(cluster, members, usable_rows(cluster, members, rows), view) if len(batches) > 1 else None


def _progress(member: Member, fitted: int, wanted: int) -> str:
    if not fitted:
        return f"no node takes {subject(member)}"
    of_task = f" of {subject(member)}" if member.role else ""
    return f"only {fitted} of {wanted} pods{of_task} {'fits' if fitted == 1 else 'fit'}"


def _refused(refusals: Sequence[RuledOut], total: int, nodes: str) -> str:
    """Write "of 5 nodes, 1 was unschedulable, 4 had ...". The phrases are Kubernetes' own, which people search for."""
    texts = (f"{count} {text.replace('were ', 'was ', count == 1)}" for _, text, count in refusals)
    return f"of {plural(total, 'node')}{nodes}, {', '.join(texts)}"


def _unwelcome(shortfall: Shortfall) -> Wait:
    """Nodes had room, but a volume or the other pods rule them out."""
    member, main = shortfall.members[shortfall.fitted], max(shortfall.refusals, key=lambda refusal: refusal.nodes)
    if shortfall.about_the_pod:
        return Wait(main.cause, f"pod {member.name} cannot start: {main.text}", _CLAIM_REMEDY)
    total = sum(refusal.nodes for refusal in shortfall.refusals)
    progress = _progress(member, shortfall.fitted, len(shortfall.members))
    return Wait(main.cause, f"{progress}; {_refused(shortfall.refusals, total, ' with room')}", _REMEDIES[main.cause])


def _barred(cluster: Cluster, member: Member, wanted: int, rows: Rows, allowed: Rows, view: View) -> Wait | None:
    """Blame a node rule if it leaves too few nodes, or if the pods would fit without it."""
    fitted = int(slots(cluster, member.shape, allowed, view).sum())
    if len(allowed) == len(rows) or fitted >= wanted:
        return None
    size = int(slots(cluster, member.shape, allowed, View.EMPTY).sum())
    refusals: list[RuledOut] = []
    offers: dict[Cause, int] = {}  # The pods that would fit on the nodes that each rule refuses.
    left = rows
    for check in node_checks(cluster, member):
        if check.about_the_pod:
            return Wait(check.cause, f"{subject(member)} cannot start: {check.refusal}", _REMEDIES[check.cause])
        refused, left = left[~check.passes[left]], left[check.passes[left]]
        if len(refused):
            taint = f" {_commonest_taint(cluster, member, refused)}" if check.cause is Cause.TAINT else ""
            refusals.append(RuledOut(check.cause, check.refusal + taint, len(refused)))
            # Nodes that it does not select were never meant for it, unless those that it selects cannot do.
            if size < wanted or check.cause not in (Cause.SELECTOR, Cause.NODE_GROUP):
                offers[check.cause] = int(
                    slots(cluster, member.shape, refused, View.EMPTY if size < wanted else view).sum()
                )
    if len(allowed) and (size if size < wanted else fitted) + sum(offers.values()) < wanted:
        return None
    cause = max(offers, key=lambda each: (offers[each] > 0, each is not Cause.SELECTOR, offers[each]))
    rest = ", and the rest lack the room" if len(allowed) else ""
    message = f"{_progress(member, fitted, wanted)}; {_refused(refusals, len(rows), '')}{rest}"
    return Wait(cause, message, _REMEDIES[cause])


def _commonest_taint(cluster: Cluster, member: Member, rows: Rows) -> str:
    nodes = (cluster.nodes.objects[row] for row in rows[:100].tolist())
    counts = Counter(taint.key for node in nodes if node for taint in barring_taints(node, member.shape))
    commonest = min(counts, key=lambda key: (-counts[key], key))
    return commonest if counts[commonest] >= len(rows[:100]) else f"{commonest} or another"


def _too_large(cluster: Cluster, member: Member, allowed: Rows) -> Wait | None:
    requests = member.shape.requests
    if slots(cluster, member.shape, allowed, View.EMPTY).any():
        return None
    never = (
        f"no node{'' if len(allowed) == len(cluster.nodes.rows) else ' that it may use'} can ever fit {subject(member)}"
    )
    remedy = "Ask for less in each pod, or add a larger node."
    for resource in devices_first(requests):
        largest = int(free(cluster, resource, allowed, View.EMPTY).max(initial=0))
        if largest < requests[resource]:
            sizes = (
                f"it asks for {quantity(resource, requests[resource])} and the largest has {number(resource, largest)}"
            )
            return Wait(Cause.TOO_LARGE, f"{never}: {sizes} (Insufficient {resource})", remedy)
    asked = " and ".join(quantity(each, requests[each]) for each in devices_first(requests) if each != PODS)
    return Wait(Cause.TOO_LARGE, f"{never}: none has {asked} together", remedy)


def _not_enough(cluster: Cluster, members: Sequence[Member], rows: Rows, view: View, who: str = "") -> Wait | None:
    needed = sum_of(member.shape.requests for member in members)
    place = "the cluster has"
    if len(rows) < len(cluster.nodes.rows):
        place = f"the {len(rows)} nodes that it may use have" if len(rows) > 1 else "the one node that it may use has"
    for each in dict.fromkeys((View.EMPTY, view)):
        for resource in devices_first(needed):
            amount, room = needed[resource], int(free(cluster, resource, rows, each).sum())
            if room >= amount:
                continue
            found = f"{who}needs {quantity(resource, amount)}; {place} {number(resource, room)}"
            if each is View.EMPTY:
                remedy = "Lower minAvailable or the requests, or add nodes."
                return Wait(Cause.TOO_LARGE, f"{found} in all (Insufficient {resource})", remedy)
            total = number(resource, free(cluster, resource, rows, View.EMPTY).sum())
            remedy = f"Wait for others to free {quantity(resource, amount - room)}, or add nodes."
            return Wait(Cause.RESOURCES, f"{found} free of {total} (Insufficient {resource})", remedy)
    return None


def _kept_for_devices(cluster: Cluster, shortfall: Shortfall, allowed: Rows, view: View) -> Wait | None:
    member, wanted = shortfall.members[0], len(shortfall.members)
    plain = [free(cluster, name, allowed, view) // amount for name, amount in member.shape.requests.items()]
    if not slots(cluster, member.shape, allowed, view).sum() < wanted <= np.minimum.reduce(plain).sum():
        return None
    devices = " or ".join(cluster.policy.filters.kept_per_idle_unit)
    message = f"{_progress(member, shortfall.fitted, wanted)}: the free room is kept for pods that ask for {devices}"
    return Wait(Cause.RESOURCES, message, "Add nodes without such devices, or lower resourceProportion.")


def _fragmented(cluster: Cluster, shortfall: Shortfall, allowed: Rows, view: View) -> Wait:
    member, wanted = shortfall.members[0], len(shortfall.members)
    requests = member.shape.requests
    rooms = {name: room_for(cluster, member.shape, name, allowed, view) for name in devices_first(requests)}
    fitting = {name: int((room // requests[name]).sum()) for name, room in rooms.items()}
    resource = min(fitting, key=fitting.__getitem__)
    room, progress = rooms[resource], _progress(member, shortfall.fitted, wanted)
    each, state = ("each" if wanted > 1 else "it"), ("that exist" if view is View.EMPTY else "free")
    if slots(cluster, member.shape, allowed, view).sum() >= wanted:
        progress += " beside the gang's other pods"
    elif fitting[resource] >= wanted:
        asked = " and ".join(quantity(name, requests[name]) for name in rooms if name != PODS)
        message = f"{progress}: {each} asks for {asked}, and nodes with enough of one lack another"
        return Wait(Cause.FRAGMENTATION, message, "Wait for room on a single node, use smaller pods, or add nodes.")
    message = (
        f"{progress}: {each} asks for {quantity(resource, requests[resource])}, and the"
        f" {number(resource, room.sum())} {state} are spread over {plural(int(np.count_nonzero(room)), 'node')},"
        f" at most {number(resource, room.max(initial=0))} on one (Insufficient {resource})"
    )
    waiting = "Use" if view is View.EMPTY else "Wait for room on a single node, use"
    return Wait(Cause.FRAGMENTATION, message, f"{waiting} smaller pods, or add nodes.")
