"""The decisions that follow once the search has chosen its victims."""

from dataclasses import dataclass

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.plan import Evict
from lahar_scheduler.state.gangs import Gang, Member


@dataclass(frozen=True, slots=True)
class Evicted:
    member: Member
    action: str
    reason: str


def evict(handle: Handle, preemptor: Gang, victims: list[Evicted]) -> list[Evict]:
    """A victim that was not bound yet has only lost its node, and nothing is written for it."""
    evictions = []
    for victim in handle.cluster.with_checkpoints(victims):
        member, loser = victim.member, victim.member.gang
        if member.state.bound and loser and loser.group:
            for tell in handle.hooks.evicted:
                tell(member)
            name = _public_name(preemptor, loser)
            message = f"Pod is evicted, because of {victim.action}: its room goes to {name}; {victim.reason}"
            evictions.append(Evict(member.pod, loser.group, victim.action, message))
    return evictions


def _public_name(preemptor: Gang, loser: Gang) -> str:
    name = f"job {preemptor.job.key}" if preemptor.job else f"PodGroup {preemptor.key}"
    return name if preemptor.queue is loser.queue else f"{name} of queue {preemptor.queue_name}"
