"""Why pods found no nodes, in numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lahar_api.podgroup import NetworkTopology, Wait
from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.causes import Cause, Failure, number, plural, quantity, subject
from lahar_scheduler.placement.batches import Shortfall
from lahar_scheduler.placement.domains import permitted_domains, room_by_domain, tier_limit
from lahar_scheduler.placement.node_rules import allowed_rows, barring_taints, node_checks
from lahar_scheduler.placement.room import View, free, room_for, slots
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
    Cause.VOLUME: "Create or bind the claim, or free room on nodes that can reach its volume.",
}


def explain_shortfall(
    cluster: Cluster, shortfall: Shortfall, everyone: Sequence[Member], rows: Rows, view: View = View.FUTURE
) -> Wait:
    """`everyone` is all that were to be placed on `rows`, the shape that failed among them."""
    if not len(cluster.nodes.rows):
        return Wait(Cause.NO_NODES, "the cluster has no nodes", "Add nodes.")
    member, wanted = shortfall.members[0], len(shortfall.members)
    if shortfall.refusals:
        member = shortfall.members[shortfall.fitted]
        check = min(shortfall.refusals, key=lambda each: each.passes.sum())
        refused = plural(int((~check.passes).sum()), "node")
        message = f"{_progress(member, shortfall.fitted, wanted)}; {refused} with room {check.refusal}"
        return Wait(check.cause, message, _REMEDIES[check.cause])
    allowed = allowed_rows(cluster, member, rows)
    return (
        _barred(cluster, member, wanted, rows, allowed, view)
        or _too_large(cluster, member, allowed)
        or _not_enough(cluster, everyone, rows, view)
        or _not_enough(cluster, shortfall.members, allowed, view)
        or _fragmented(cluster, shortfall, allowed, view)
    )


def never_fits(cluster: Cluster, members: Sequence[Member]) -> Wait | None:
    """Say why the members could not fit even the empty cluster, if a cheap test shows it."""
    rows, view = cluster.nodes.rows, View.EMPTY
    by_shape: dict[object, list[Member]] = {}
    for member in members:
        by_shape.setdefault(member.shape, []).append(member)
    for batch in by_shape.values():
        room = int(slots(cluster, batch[0].shape, allowed_rows(cluster, batch[0], rows), view).sum())
        if room < len(batch):
            return explain_shortfall(cluster, Shortfall(batch, room), members, rows, view)
    return _not_enough(cluster, members, rows, view) if len(by_shape) > 1 else None


def explain_domains(
    cluster: Cluster,
    topology: NetworkTopology,
    members: Sequence[Member],
    occupied: set[int],
    outer: Rows,
    nearest: Failure | None,
) -> Wait:
    """`nearest` is the failure in the domain that came closest, if any had the sum of the requests."""
    limit, domains = tier_limit(cluster, topology), permitted_domains(cluster, topology, occupied)
    remedy = "Wait for room in one domain, raise the tier limit, or use mode soft."
    if limit is None:
        message = f"no HyperNode has the tier name {topology.highest_tier_name}"
        return Wait(Cause.TOPOLOGY, message, "Correct highestTierName, or give HyperNodes that tierName.")
    up_to = "" if limit == np.inf else f" of tier {limit:g} or lower"
    broken = sorted(name for name, flaw in cluster.network.flaws.items() if not flaw.usable)
    left_out = f" (left out as broken: {', '.join(broken[:5])})" if broken else ""
    if not domains:
        holding = "holds the pods that are already placed" if occupied else "has any nodes"
        remedy = "Create or mend HyperNodes, raise the tier limit, or use mode soft."
        return Wait(Cause.TOPOLOGY, f"no HyperNode{up_to} {holding}{left_out}", remedy)
    name = cluster.hyper_nodes[domains[-1].name].spec.tier_name.rpartition("/")[2]
    place = f"{name}" if name else f"HyperNode{up_to}"
    beside = ", beside the pods that are already placed" if occupied else ""
    needed = sum_of(member.shape.requests for member in members)
    numbers = [domain.number for domain in domains]
    room = {resource: room_by_domain(cluster, resource, outer, View.FUTURE)[numbers] for resource in needed}
    covered = {resource: room[resource] / float(amount) for resource, amount in needed.items()}
    best = int(np.minimum.reduce(list(covered.values())).argmax())
    resource = min(covered, key=lambda each: covered[each][best])
    if covered[resource][best] < 1:
        wanted = f"needs {quantity(resource, needed[resource])} in one {place}{beside}"
        found = f"the best, {domains[best].name}, has {number(resource, room[resource][best])} free"
        return Wait(Cause.TOPOLOGY, f"{wanted}; {found}{left_out}", remedy)
    inner = nearest.explain() if nearest else Wait(Cause.TOPOLOGY, "the gang's other subgroups take the room")
    if inner.cause in (Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY):
        inner = Wait(Cause.TOPOLOGY, inner.message, remedy)
    return Wait(inner.cause, f"fits in no single {place}{beside}; in the best, {inner.message}{left_out}", inner.remedy)


def _progress(member: Member, fitted: int, wanted: int) -> str:
    if not fitted:
        return f"no node takes {subject(member)}"
    return (
        f"only {fitted} of {wanted} pods of {subject(member)} fit"
        if member.role
        else f"only {fitted} of {wanted} pods fit"
    )


def _barred(cluster: Cluster, member: Member, wanted: int, rows: Rows, allowed: Rows, view: View) -> Wait | None:
    """Blame a node rule if it leaves too few nodes, or if the pods would fit without it."""
    size = int(slots(cluster, member.shape, allowed, View.EMPTY).sum())
    fitted = int(slots(cluster, member.shape, allowed, view).sum())
    if len(allowed) == len(rows) or fitted >= wanted:
        return None
    refusals: list[tuple[int, Cause, str]] = []
    left, room = rows, 0
    for check in node_checks(cluster, member):
        refused, left = left[~check.passes[left]], left[check.passes[left]]
        # Nodes that it does not select were never meant for it, unless those that it selects cannot do.
        if len(refused) and (check.cause not in (Cause.SELECTOR, Cause.NODE_GROUP) or size < wanted):
            offered = int(slots(cluster, member.shape, refused, View.EMPTY if size < wanted else view).sum())
            taints = f" {_commonest_taint(cluster, member, refused)}" if check.cause is Cause.TAINT else ""
            nearly = offered if check.cause is not Cause.SELECTOR else min(offered, 1)
            refusals.append((nearly, check.cause, f"{plural(len(refused), 'node')} {check.refusal}{taints}"))
            room += offered
    if len(allowed) and min(size, fitted) + room < wanted:
        return None
    cause = max(reversed(refusals), key=lambda refusal: refusal[0])[1]
    texts = ", ".join(text for _, _, text in refusals)
    return Wait(
        cause, f"{_progress(member, fitted, wanted)}; of {plural(len(rows), 'node')}, {texts}", _REMEDIES[cause]
    )


def _commonest_taint(cluster: Cluster, member: Member, rows: Rows) -> str:
    nodes = (cluster.nodes.objects[row] for row in rows[:100].tolist())
    counts = Counter(taint.key for node in nodes if node for taint in barring_taints(node, member.shape))
    return min(counts, key=lambda key: (-counts[key], key))


def _too_large(cluster: Cluster, member: Member, allowed: Rows) -> Wait | None:
    if slots(cluster, member.shape, allowed, View.EMPTY).any():
        return None
    remedy = "Ask for less in each pod, or add a larger node."
    for resource, amount in member.shape.requests.items():
        largest = int(room_for(cluster, member.shape, resource, allowed, View.EMPTY).max(initial=0))
        if largest < amount:
            sizes = f"it asks for {quantity(resource, amount)} and the largest has {number(resource, largest)}"
            return Wait(
                Cause.TOO_LARGE, f"no node can ever fit {subject(member)}: {sizes} (Insufficient {resource})", remedy
            )
    asked = " and ".join(quantity(*each) for each in list(member.shape.requests.items())[:-1])
    return Wait(Cause.TOO_LARGE, f"no node can ever fit {subject(member)}: none has {asked} together", remedy)


def _not_enough(cluster: Cluster, members: Sequence[Member], rows: Rows, view: View) -> Wait | None:
    needed = sum_of(member.shape.requests for member in members)
    whole = len(rows) == len(cluster.nodes.rows)
    place = (
        "the cluster has"
        if whole
        else f"the {plural(len(rows), 'node')} that it may use {'have' if len(rows) > 1 else 'has'}"
    )
    for resource in scarcest_first(needed):
        amount = needed[resource]
        total, room = (int(free(cluster, resource, rows, each).sum()) for each in (View.EMPTY, view))
        wanted = f"needs {quantity(resource, amount)}; {place}"
        if total < amount:
            message = f"{wanted} {number(resource, total)} in all (Insufficient {resource})"
            return Wait(Cause.TOO_LARGE, message, "Lower minAvailable or the requests, or add nodes.")
        if room < amount:
            message = f"{wanted} {number(resource, room)} free of {number(resource, total)} (Insufficient {resource})"
            return Wait(Cause.RESOURCES, message, f"Wait for {quantity(resource, amount - room)} more, or add nodes.")
    return None


def _fragmented(cluster: Cluster, shortfall: Shortfall, allowed: Rows, view: View) -> Wait:
    member, wanted = shortfall.members[0], len(shortfall.members)
    requests = member.shape.requests
    rooms = {resource: room_for(cluster, member.shape, resource, allowed, view) for resource in requests}
    resource = min(requests, key=lambda each: int((rooms[each] // requests[each]).sum()))
    alone = int(slots(cluster, member.shape, allowed, view).sum())
    progress = _progress(member, shortfall.fitted, wanted) + (" beside the gang's others" if alone >= wanted else "")
    message = (
        f"{progress}: each asks for {quantity(resource, requests[resource])}, and the"
        f" {number(resource, int(rooms[resource].sum()))} free are spread over"
        f" {plural(int(np.count_nonzero(rooms[resource])), 'node')}, at most"
        f" {number(resource, int(rooms[resource].max(initial=0)))} on one (Insufficient {resource})"
    )
    return Wait(Cause.FRAGMENTATION, message, "Wait for room on a single node, use smaller pods, or add nodes.")


def scarcest_first(amounts: Amounts) -> list[str]:
    """Devices are what people ask about, so they are named before CPU and memory."""
    return sorted(amounts, key=lambda resource: ("/" not in resource, resource))
