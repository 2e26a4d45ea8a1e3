"""Room that is held for a gang: while its pods are created, its victims leave, or its volumes bind."""

from lahar_api.podgroup import Wait
from lahar_api.quantities import sum_of
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.batches import place
from lahar_scheduler.placement.domains import within_limits
from lahar_scheduler.placement.room import View, still_fits
from lahar_scheduler.placement.volumes import set_back, unbound_claims
from lahar_scheduler.plan import Bind, BindClaim, Decision
from lahar_scheduler.shares.limits import capabilities, limits_of, over_limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Hold
from lahar_scheduler.state.members import BINDING, NOMINATED, PENDING, RESERVED, Member
from lahar_scheduler.state.transaction import Transaction

_ROOM_IS_KEPT = "Wait: the room is kept for this gang."


def keep(cluster: Cluster, gang: Gang, members: list[Member], *, for_minimum: bool) -> Hold:
    hold = Hold(dict.fromkeys(members), cluster.now, for_minimum)
    for member in members:
        member.hold = hold
    gang.holds.append(hold)
    cluster.holding[gang] = None
    return hold


def drop(cluster: Cluster, gang: Gang, hold: Hold) -> None:
    """Give up the room. The gang has the first pick of it, and of any other."""
    for member in list(hold.members):
        row = member.row
        cluster.move(member, PENDING)
        _leave(cluster, gang, hold, member)
        if row >= 0:
            cluster.recycle(row)
    gang.goes_first = True
    cluster.touch(gang)
    cluster.wake()


def drop_all(cluster: Cluster, gang: Gang) -> None:
    for hold in list(gang.holds):
        drop(cluster, gang, hold)


def suspect_row(cluster: Cluster, row: int) -> None:
    for member in cluster.on_row[row]:
        if member.hold and member.gang:
            member.hold.suspect = True
            cluster.touch(member.gang)


def pass_on(cluster: Cluster, gang: Gang, stand_in: Member, member: Member) -> None:
    """Give a new pod the room of its stand-in. Admission may have changed the pod, so it is checked."""
    hold, row, state = stand_in.hold, stand_in.row, stand_in.state
    assert hold
    assert gang.queue
    view = View.NOW if state is RESERVED else View.FUTURE
    cluster.move(stand_in, PENDING)
    same_requests = member.shape.requests == stand_in.shape.requests
    if (
        member.state is PENDING
        and member.shape.rules == stand_in.shape.rules
        and still_fits(cluster, member, row, view)
        and (same_requests or not over_limit(gang, limits_of(cluster, gang.queue), [member]))
    ):
        place(Transaction(cluster), member, row, view)
        del hold.members[stand_in]
        hold.members[member] = None
        member.hold, stand_in.hold = hold, None
    else:
        # The other stand-ins would mislead in the same way, once for each pod.
        gang.stalled = gang.stalled or stand_in.awaited
        drop(cluster, gang, hold)


def settle(cluster: Cluster, gang: Gang) -> tuple[list[Decision], Wait | None]:
    """Bind each hold that nothing stands in the way of. Also return what the first of the others waits for."""
    decisions: list[Decision] = []
    first_wait = None
    for hold in list(gang.holds):
        if hold.suspect and not (_sound(cluster, hold) and within_limits(cluster, gang)):
            drop(cluster, gang, hold)
            continue
        hold.suspect = False
        if any(member.awaited for member in hold.members):
            continue
        pods = [member for member in hold.members if member.real]
        if pods and (rows := _rows_still_taken(cluster, hold)):
            first_wait = first_wait or _wait_for_rows(cluster, rows)
            continue
        if pods and (wait := _queue_not_free(gang, hold) or _claims_not_bound(cluster, gang, hold, decisions)):
            first_wait = first_wait or wait
            continue
        hold.for_minimum = False
        if pods and gang.started is None:
            gang.started = cluster.now
        for member in pods:
            cluster.move(member, BINDING, member.row)
            member.bound_at = cluster.now
            _leave(cluster, gang, hold, member)
            decisions.append(Bind(member.pod, cluster.nodes.names[member.row]))
    return decisions, first_wait


def _leave(cluster: Cluster, gang: Gang, hold: Hold, member: Member) -> None:
    del hold.members[member]
    member.hold = None
    for claim in member.claims:
        if not any(user.hold for user in cluster.storage.users.get(claim, ())):
            cluster.storage.retract(claim)
    if not hold.members:
        gang.holds.remove(hold)
        if not gang.holds:
            del cluster.holding[gang]


def _sound(cluster: Cluster, hold: Hold) -> bool:
    if not all(_fits_its_row(cluster, member, View.FUTURE) for member in hold.members):
        return False
    for member in hold.members:
        if member.state is RESERVED and not _fits_its_row(cluster, member, View.NOW):
            cluster.move(member, NOMINATED, member.row)  # Something took its room, and is already leaving.
    return True


def _fits_its_row(cluster: Cluster, member: Member, view: View) -> bool:
    state, row = member.state, member.row
    cluster.move(member, PENDING)
    fits = still_fits(cluster, member, row, view)
    cluster.move(member, state, row)
    return fits


def _rows_still_taken(cluster: Cluster, hold: Hold) -> set[int]:
    """Reserve the room that has come free for nominated members, and return the rows of the others."""
    rows = set()
    for member in hold.members:
        if member.state is not NOMINATED:
            continue
        if _has_come_free(cluster, member) and _fits_its_row(cluster, member, View.NOW):
            cluster.move(member, RESERVED, member.row)
        else:
            rows.add(member.row)
    return rows


def _has_come_free(cluster: Cluster, member: Member) -> bool:
    """A quick test: a gang may have a hold for each spare pod, and all are looked at in each of its turns."""
    column, row = cluster.nodes.column, member.row
    return all(column(name).now[row] >= amount for name, amount in member.shape.requests.items())


def _wait_for_rows(cluster: Cluster, rows: set[int]) -> Wait:
    leaving = sum(not other.state.stays for row in rows for other in cluster.on_row[row])
    pods = plural(leaving, "pod") if leaving else "pods"
    message = f"has its room on {plural(len(rows), 'node')} once {pods} that are terminating have gone"
    return Wait(Cause.ROOM_COMING, message, _ROOM_IS_KEPT)


def _queue_not_free(gang: Gang, hold: Hold) -> Wait | None:
    assert gang.queue
    for limit in capabilities(gang.queue):
        leaving = limit.queue.usage.leaving.get(limit.resource, 0)
        if leaving > max(0, limit.room) and limit.resource in sum_of(each.shape.requests for each in hold.members):
            message = f"has its room in queue {limit.queue.name} once terminating pods have gone"
            return Wait(Cause.ROOM_COMING, message, _ROOM_IS_KEPT)
    return None


def _claims_not_bound(cluster: Cluster, gang: Gang, hold: Hold, decisions: list[Decision]) -> Wait | None:
    """Ask once for every claim of the hold. No pod is bound until all of them are."""
    unbound = {
        claim.key: (member, claim)
        for member in hold.members
        if member.claims
        for claim in unbound_claims(cluster, member)
    }
    if not unbound:
        return None
    storage = cluster.storage
    if not hold.claims_asked:
        hold.claims_asked, hold.since = True, cluster.now
        for key, (member, claim) in unbound.items():
            if assumed := storage.assumed.get(key):
                decisions.append(BindClaim(member.pod, claim, storage.volumes.get(assumed.volume), assumed.node))
    deadline = hold.since + cluster.policy.filters.volume_bind_seconds
    if cluster.now >= deadline:
        for key in unbound:
            set_back(cluster, key, f"was not bound within {cluster.policy.filters.volume_bind_seconds:g} s")
        drop(cluster, gang, hold)
    else:
        cluster.alarms.set(("turn", gang.key), deadline)
    names = ", ".join(sorted(claim.metadata.name for _, claim in unbound.values())[:5])
    return Wait(
        Cause.VOLUME,
        f"has its room, and waits for {plural(len(unbound), 'claim')} to be bound: {names}",
        "See the events of the claims.",
    )
