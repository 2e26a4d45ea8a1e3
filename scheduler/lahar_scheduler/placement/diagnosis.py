"""Why pods found no nodes, in numbers."""

from collections.abc import Sequence

import numpy as np

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, devices_first, number, on_no_node, quantity, subject
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.batches import RuledOut, Shortfall
from lahar_scheduler.placement.feasible_nodes import allowed_rows, node_checks, usable_rows
from lahar_scheduler.placement.fit import View, available, by_signature, free, slots
from lahar_scheduler.state.gangs import Member, pods_in, requests_of
from lahar_scheduler.state.nodes import Rows

# A node is counted under the first of these that refuses it. Plugins' own causes come after them.
_FIRST_BLAMED = (Cause.UNSUPPORTED, Cause.SELECTOR, Cause.NODE_GROUP, Cause.CORDON, Cause.TAINT)
_NOT_MEANT_FOR_IT = (Cause.SELECTOR, Cause.NODE_GROUP)


def explain_shortfall(
    handle: Handle, shortfall: Shortfall, everyone: Sequence[Member], rows: Rows, view: View = View.FUTURE
) -> Wait:
    """`everyone` is all that were to be placed on `rows`, the signature that failed among them."""
    if not len(handle.nodes.rows):
        return Wait(Cause.NO_NODES, "the cluster has no nodes", "Add nodes.")
    if shortfall.refusals:
        return _refused_for_other_pods(shortfall)
    member, wanted = shortfall.members[0], pods_in(shortfall.members)
    allowed = allowed_rows(handle, member, rows)
    part = f"{subject(member)} " if member.role or wanted == 1 else f"{plural(wanted, 'pod')} like {member.name}: "
    return (
        _barred(handle, member, wanted, rows, allowed, view)
        or _too_large(handle, member, allowed)
        or _not_enough(handle, everyone, usable_rows(handle, everyone, rows), view)
        or _not_enough(handle, shortfall.members, allowed, view, part)
        or _kept_as_headroom(handle, shortfall, allowed, view)
        or _fragmented(handle, shortfall, allowed, view)
    )


def never_fits(handle: Handle, members: Sequence[Member]) -> Wait | None:
    """Say why the members could not fit even the empty cluster, if a cheap test shows it."""
    rows, view, batches = handle.nodes.rows, View.EMPTY, by_signature(members)
    for batch in batches:
        signature, allowed, wanted = batch[0].signature, allowed_rows(handle, batch[0], rows), pods_in(batch)
        if slots(handle, signature, allowed[:wanted], view).sum() >= wanted:
            continue  # The first few nodes mostly settle it.
        if (capacity := int(slots(handle, signature, allowed, view).sum())) < wanted:
            return explain_shortfall(handle, Shortfall(batch, capacity), members, rows, view)
    return _not_enough(handle, members, usable_rows(handle, members, rows), view) if len(batches) > 1 else None


def _progress(member: Member, fitted: int, wanted: int) -> str:
    if not fitted:
        return f"no node takes {subject(member)}"
    of_task = f" of {subject(member)}" if member.role else ""
    return f"only {fitted} of {wanted} pods{of_task} {'fits' if fitted == 1 else 'fit'}"


def _refused(refusals: Sequence[RuledOut], total: int, nodes: str) -> str:
    """Write "of 5 nodes, 1 was unschedulable, 4 had ...". The phrases are Kubernetes' own, which people search for."""
    texts = (f"{count} {text.replace('were ', 'was ', count == 1)}" for _, text, _, count in refusals)
    return f"of {plural(total, 'node')}{nodes}, {', '.join(texts)}"


def _refused_for_other_pods(shortfall: Shortfall) -> Wait:
    """Nodes had capacity, but a volume or the other pods rule them out."""
    member, main = shortfall.members[shortfall.fitted], max(shortfall.refusals, key=lambda refusal: refusal.nodes)
    if shortfall.about_the_pod:
        return Wait(main.cause, f"pod {member.name} cannot start: {main.text}", main.remedy)
    total = sum(refusal.nodes for refusal in shortfall.refusals)
    progress = _progress(member, shortfall.fitted, len(shortfall.members))
    return Wait(main.cause, f"{progress}; {_refused(shortfall.refusals, total, ' with room')}", main.remedy)


def _barred(handle: Handle, member: Member, wanted: int, rows: Rows, allowed: Rows, view: View) -> Wait | None:
    """Blame a node filter if it leaves too few nodes, or if the pods would fit without it."""
    fitted = int(slots(handle, member.signature, allowed, view).sum())
    if len(allowed) == len(rows) or fitted >= wanted:
        return None
    size = int(slots(handle, member.signature, allowed, View.EMPTY).sum())
    checks = sorted(node_checks(handle, member), key=lambda each: (*_FIRST_BLAMED, each.cause).index(each.cause))
    if check := next((each for each in checks if each.about_the_pod), None):
        return Wait(check.cause, f"{subject(member)} cannot start: {check.refusal}", check.remedy)
    refusals: list[RuledOut] = []
    offers: dict[RuledOut, int] = {}  # The pods that would fit on the nodes that each filter refuses.
    left = rows
    for check in checks:
        refused, left = left[~check.passes[left]], left[check.passes[left]]
        if len(refused):
            text = check.refusal + (check.detail(refused) if check.detail else "")
            refusals.append(RuledOut(check.cause, text, check.remedy, len(refused)))
            # Nodes that it does not select were never meant for it, unless those that it selects cannot do.
            if size < wanted or check.cause not in _NOT_MEANT_FOR_IT:
                there = slots(handle, member.signature, refused, View.EMPTY if size < wanted else view)
                offers[refusals[-1]] = int(there.sum())
    if len(allowed) and (size if size < wanted else fitted) + sum(offers.values()) < wanted:
        return None
    main = max(offers, key=lambda each: (offers[each] > 0, each.cause is not Cause.SELECTOR, offers[each]))
    rest = ", and the rest lack the room" if len(allowed) else ""
    message = f"{_progress(member, fitted, wanted)}; {_refused(refusals, len(rows), '')}{rest}"
    return Wait(main.cause, message, main.remedy)


def _too_large(handle: Handle, member: Member, allowed: Rows) -> Wait | None:
    requests = member.signature.requests
    if slots(handle, member.signature, allowed, View.EMPTY).any():
        return None
    never = (
        f"no node{'' if len(allowed) == len(handle.nodes.rows) else ' that it may use'} can ever fit {subject(member)}"
    )
    remedy = "Ask for less in each pod, or add a larger node."
    for resource in devices_first(requests):
        largest = int(free(handle.nodes, resource, allowed, View.EMPTY).max(initial=0))
        if largest < requests[resource]:
            sizes = (
                f"it asks for {quantity(resource, requests[resource])} and the largest has {number(resource, largest)}"
            )
            message, total = f"{never}: {sizes} (Insufficient {resource})", handle.nodes.total
            if not (largest or total.get(resource)):
                return on_no_node(resource, total, message)
            return Wait(Cause.TOO_LARGE, message, remedy)
    asked = " and ".join(quantity(each, requests[each]) for each in devices_first(requests) if each != PODS)
    return Wait(Cause.TOO_LARGE, f"{never}: none has {asked} together", remedy)


def _not_enough(handle: Handle, members: Sequence[Member], rows: Rows, view: View, who: str = "") -> Wait | None:
    needed = requests_of(members)
    place = "the cluster has"
    if len(rows) < len(handle.nodes.rows):
        place = f"the {len(rows)} nodes that it may use have" if len(rows) > 1 else "the one node that it may use has"
    for each in dict.fromkeys((View.EMPTY, view)):
        for resource in devices_first(needed):
            amount, capacity = needed[resource], int(free(handle.nodes, resource, rows, each).sum())
            if capacity >= amount:
                continue
            found = f"{who}needs {quantity(resource, amount)}; {place} {number(resource, capacity)}"
            if each is View.EMPTY:
                remedy = "Lower minAvailable or the requests, or add nodes."
                return Wait(Cause.TOO_LARGE, f"{found} in all (Insufficient {resource})", remedy)
            total = number(resource, free(handle.nodes, resource, rows, View.EMPTY).sum())
            remedy = f"Wait for others to free {quantity(resource, amount - capacity)}, or add nodes."
            return Wait(Cause.RESOURCES, f"{found} free of {total} (Insufficient {resource})", remedy)
    return None


def _kept_as_headroom(handle: Handle, shortfall: Shortfall, allowed: Rows, view: View) -> Wait | None:
    member, wanted = shortfall.members[0], pods_in(shortfall.members)
    plain = [free(handle.nodes, name, allowed, view) // amount for name, amount in member.signature.requests.items()]
    if not slots(handle, member.signature, allowed, view).sum() < wanted <= np.minimum.reduce(plain).sum():
        return None
    return handle.hooks.headroom[0].explain(_progress(member, shortfall.fitted, wanted))


def _fragmented(handle: Handle, shortfall: Shortfall, allowed: Rows, view: View) -> Wait:
    member, wanted = shortfall.members[0], pods_in(shortfall.members)
    requests = member.signature.requests
    capacities = {name: available(handle, member.signature, name, allowed, view) for name in devices_first(requests)}
    fitting = {name: int((capacity // requests[name]).sum()) for name, capacity in capacities.items()}
    resource = min(fitting, key=fitting.__getitem__)
    capacity, progress = capacities[resource], _progress(member, shortfall.fitted, wanted)
    each, state = ("each" if wanted > 1 else "it"), ("that exist" if view is View.EMPTY else "free")
    if slots(handle, member.signature, allowed, view).sum() >= wanted:
        progress += " beside the gang's other pods"
    elif fitting[resource] >= wanted:
        asked = " and ".join(quantity(name, requests[name]) for name in capacities if name != PODS)
        message = f"{progress}: {each} asks for {asked}, and nodes with enough of one lack another"
        return Wait(Cause.FRAGMENTATION, message, "Wait for room on a single node, use smaller pods, or add nodes.")
    message = (
        f"{progress}: {each} asks for {quantity(resource, requests[resource])}, and the"
        f" {number(resource, capacity.sum())} {state} are spread over"
        f" {plural(int(np.count_nonzero(capacity)), 'node')},"
        f" at most {number(resource, capacity.max(initial=0))} on one (Insufficient {resource})"
    )
    waiting = "Use" if view is View.EMPTY else "Wait for room on a single node, use"
    return Wait(Cause.FRAGMENTATION, message, f"{waiting} smaller pods, or add nodes.")
