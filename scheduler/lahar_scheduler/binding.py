"""From assumed to bound. Pods are bound together once all exist, their victims have gone and their claims are bound."""

from contextlib import nullcontext

from lahar_api.podgroup import Wait
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.domains import within_limits
from lahar_scheduler.placement.fit import View, still_fits
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.plan import Bind, Decision
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member, requests_of
from lahar_scheduler.state.pod_states import ASSUMED, NOMINATED, PENDING
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.state.withheld import Leaning

_IT_IS_KEPT = "Wait: the room is kept for this gang."


def bind_assumed(handle: Handle, gang: Gang) -> tuple[list[Decision], Wait | None]:
    """Bind the assumed pods that nothing stands in the way of. Also return what the first of the others wait for."""
    cluster = handle.cluster
    decisions: list[Decision] = []
    first_wait = None
    for assumed in list(gang.assumed):
        # The gang may have lost its other pods while these waited for their victims.
        would_run_alone = assumed.elastic and not (gang.ready or gang.members.placed)
        if would_run_alone or (
            assumed.suspect and not (_still_sound(handle, gang, assumed) and within_limits(handle, gang))
        ):
            cluster.assumed.drop(gang, assumed)
            continue
        assumed.suspect = False
        if any(member.awaited for member in assumed.members):
            continue
        pods = [member for member in assumed.members if member.real]
        if pods and (wait := _in_the_way(handle, gang, assumed, decisions)):
            first_wait = first_wait or wait
            continue
        assumed.for_minimum = False
        if pods:
            cluster.assumed.bind(gang, pods, cluster.now)
        for member in pods:
            cluster.checkpoint()
            annotations: dict[str, str] = {}
            for hook in handle.hooks.bind_annotations if member.signature.has_devices else ():
                annotations |= hook(member)
            decisions.append(Bind(member.pod, cluster.nodes.names[member.row], annotations))
    return decisions, first_wait


def move_to_free_nodes(handle: Handle, gang: Gang) -> None:
    """A node that is free now beats one that victims must leave first, as a slow pod could hold that up for long."""
    failed = set()  # Each elastic pod that evicts is assumed by itself, and most are alike.
    for assumed in list(gang.assumed):
        members = list(assumed.members)
        if all(each.state is not NOMINATED for each in members) or any(each.claims or each.awaited for each in members):
            continue
        if (alike := tuple((each.signature, each.subgroup) if each.plain else each for each in members)) in failed:
            continue
        transaction, leanings = Transaction(handle.cluster), handle.cluster.withheld.leanings(gang)
        if leanings is not None and any(leanings[each.row] == Leaning.GRANTED for each in members):
            continue  # Elsewhere it might be past its queue's share.
        no_worse = nullcontext() if leanings is None else transaction.confined_to(leanings > Leaning.LAST)
        granted = requests_of(members)
        for member in members:
            transaction.move(member, PENDING)
        with transaction.hiding(handle.cluster.withheld.restraining(gang)), no_worse:
            failure = Placer(handle, transaction, gang, View.NOW).place(members)
        # Other devices may count for more, or under another class, than the limits were checked for.
        if failure or any(amount > granted.get(name, 0) for name, amount in requests_of(members).items()):
            transaction.undo()
            failed.add(alike)
        else:
            transaction.commit()


def _in_the_way(handle: Handle, gang: Gang, assumed: AssumedPods, decisions: list[Decision]) -> Wait | None:
    if rows := _rows_still_taken(handle, assumed):
        leaving = sum(not other.state.stays for row in rows for other in handle.cluster.pods.on_row[row])
        pods = plural(leaving, "pod") if leaving else "pods"
        message = f"has its room on {plural(len(rows), 'node')} once {pods} that are terminating have gone"
        return Wait(Cause.VICTIMS_LEAVING, message, _IT_IS_KEPT)
    # Unlike a share, a stated limit holds against terminating pods too.
    for limit in handle.stated_limits_of(gang) if handle.cluster.pods.leaving else ():
        leaving = limit.pool.usage.leaving.get(limit.resource, 0)
        if leaving > max(0, limit.left) and limit.resource in requests_of(assumed.members):
            where = f"in queue {limit.pool.name}" if isinstance(limit.pool, QueueNode) else "under its limit"
            return Wait(Cause.VICTIMS_LEAVING, f"has its room {where} once terminating pods have gone", _IT_IS_KEPT)
    return next(filter(None, (hook(gang, assumed, decisions) for hook in handle.hooks.pre_bind)), None)


def _still_sound(handle: Handle, gang: Gang, assumed: AssumedPods) -> bool:
    passed = {limit.resource for limit in handle.stated_limits_of(gang) if limit.left < 0}
    if passed and not passed.isdisjoint(requests_of(assumed.members)):
        return False
    if not all(_fits_its_row(handle, member, View.FUTURE) for member in assumed.members):
        return False
    for member in assumed.members:
        if member.state is ASSUMED and not _fits_its_row(handle, member, View.NOW):
            handle.cluster.assumed.set_state(member, NOMINATED)  # Something took its place, and is already leaving.
    return True


def _rows_still_taken(handle: Handle, assumed: AssumedPods) -> set[int]:
    """Take what has come free for nominated members, and return the rows of the others."""
    rows = set()
    for member in assumed.members:
        if member.state is not NOMINATED:
            continue
        if _has_come_free(handle, member) and _fits_its_row(handle, member, View.NOW):
            handle.cluster.assumed.set_state(member, ASSUMED)
        else:
            rows.add(member.row)
    return rows


def _has_come_free(handle: Handle, member: Member) -> bool:
    """A quick test: a gang may have many nominated pods, and all are looked at in each of its attempts."""
    column, row = handle.nodes.column, member.row
    return all(column(name).now[row] >= amount for name, amount in member.signature.requests.items())


def _fits_its_row(handle: Handle, member: Member, view: View) -> bool:
    transaction, row = Transaction(handle.cluster), member.row
    transaction.move(member, PENDING)
    fits = still_fits(handle, member, row, view)
    transaction.undo()
    return fits
