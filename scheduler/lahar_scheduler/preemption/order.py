"""The order in which pods are offered as victims."""

from collections.abc import Callable, Iterable, Iterator

from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.preemption.cost import Damage, coverage, rank
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.gangs import Gang, Member


def cheapest_first(victims: Victims, members: Iterable[Member], lacking: Callable[[], Amounts]) -> Iterator[Member]:
    """Yield the pods that break no gang, then the others gang by gang. The caller takes pods between the yields."""
    gang_of = {member: member.gang for member in members if member.gang and victims.within_reach(member)}
    victim_order = victims.entitlement.queues

    def damage(member: Member) -> Damage:
        return victims.damage(member, gang_of[member])

    def in_order(some: Iterable[Member]) -> list[Member]:
        gap = lacking()

        def order(member: Member) -> tuple[object, ...]:
            gang, requests = gang_of[member], member.signature.requests
            fit = -coverage(requests, gap), sum(requests.values())
            return damage(member), rank(member, gang, victim_order), fit, -gang.created, -member.index, member.pod.key

        return sorted(some, key=order)

    # A gang at its very minimum has no such pod, and most gangs are.
    tight = {gang for gang in set(gang_of.values()) if victims.breaks_at_any_loss(gang)}
    harmless = (each for each, gang in gang_of.items() if gang not in tight and damage(each) is not Damage.GANG)
    for member in in_order(harmless):
        if damage(member) is not Damage.GANG:  # The last one taken may have been its gang's last elastic pod.
            yield member

    cores: dict[Gang, list[Member]] = {}
    for member, gang in gang_of.items():
        if member.state.stays:
            cores.setdefault(gang, []).append(member)
    offers = {gang: sum_of(member.signature.requests for member in core) for gang, core in cores.items()}

    def gang_order(gang: Gang) -> tuple[object, ...]:
        """First the gang that frees the most of what lacks, so that few are broken."""
        assert gang.queue
        loss = gang.members.counted, dominant_share(gang.usage.bound, victims.handle.nodes.total)
        return -coverage(offers[gang], gap), victim_order[gang.queue], gang.priority, loss, -gang.created, gang.key

    while cores:
        gap = lacking()
        yield from in_order(cores.pop(min(cores, key=gang_order)))
