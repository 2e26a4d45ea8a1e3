"""What becomes of victims once the search has chosen them."""

from dataclasses import dataclass

from lahar_scheduler import holds
from lahar_scheduler.eviction.protections import budgets_of
from lahar_scheduler.plan import Evict
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member


@dataclass(frozen=True, slots=True)
class Ousted:
    member: Member
    action: str
    reason: str


def oust(cluster: Cluster, winner: Gang, victims: list[Ousted]) -> list[Evict]:
    """A victim that was not bound yet only loses its hold."""
    evictions = []
    for victim in victims:
        member, loser = victim.member, victim.member.gang
        assert loser
        assert loser.group
        if member.hold:
            holds.drop(cluster, loser, member.hold)
            loser.goes_first = False
        elif member.state.bound:
            for budget in budgets_of(cluster, member):
                cluster.budget_spent.setdefault(budget.key, []).append(member)
            name = _public_name(winner, loser)
            message = f"Pod is evicted, because of {victim.action}: its room goes to {name}; {victim.reason}"
            evictions.append(Evict(member.pod, loser.group, victim.action, message))
        cluster.touch(loser)
        cluster.account(loser)
    return evictions


def _public_name(winner: Gang, loser: Gang) -> str:
    name = f"job {winner.job.key}" if winner.job else f"PodGroup {winner.key}"
    return name if winner.queue is loser.queue else f"{name} of queue {winner.queue_name}"
