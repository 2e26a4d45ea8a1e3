"""Finding nodes for a gang's minimum, or for its elastic pods: free now, about to be, or by eviction."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TypeVar

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Cause, Failure, either
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.choosing import smaller_minimum
from lahar_scheduler.placement.fit import View
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.preemption.attempt import place_by_evicting
from lahar_scheduler.preemption.evictions import Evicted
from lahar_scheduler.shares.limits import Limit, outgrown, over_limit
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.nodes import Floats
from lahar_scheduler.state.transaction import Transaction

T = TypeVar("T")
Choice = Callable[[list[Member]], list[Member] | None]

_MOST_LEFT_OUT = 32  # Each signature that is left out costs a choice among all the pods, and a search for victims.


@dataclass(frozen=True, slots=True)
class Allocation:
    members: list[Member]
    victims: list[Evicted] = field(default_factory=list)


def allocate(
    handle: Handle,
    transaction: Transaction,
    gang: Gang,
    candidates: list[Member],
    choose: Choice,
    limits: list[Limit],
    bias: Floats | None = None,
) -> Allocation | Failure | None:
    """Place a choice of the candidates on free capacity. Return None if there is no choice to make."""
    limited: list[Failure] = []  # The failures that were due to a limit.
    # If a limit stops one option of `firstAvailable` and a later one finds no nodes, the gang is told both. The second
    # reason is worded at once, because the members ask for that option only while it is being tried.
    fallback: list[Wait] = []

    def place(limits: list[Limit], members: list[Member]) -> Allocation | Failure:
        mark, asked = transaction.mark(), _asked_with_devices(members)
        if failure := over_limit(gang, limits, members):
            limited.append(failure)
        elif failure := Placer(handle, transaction, gang, View.NOW, bias=bias).place(members):
            failure = (
                Placer(handle, transaction, gang, View.FUTURE, bias=bias).place(members)
                if handle.cluster.pods.leaving
                else failure
            )
            if failure and limited and not fallback and any(hook(gang) for hook in handle.hooks.alternatives):
                fallback.append(failure.explain())
        if failure is None and asked:
            if failure := outgrown(gang, limits, members, asked):
                limited.append(failure)
            if failure := failure or _overdrawn(handle, members):
                transaction.undo(mark)
        return failure or Allocation(members)

    def attempt(limits: list[Limit]) -> Allocation | Failure | None:
        return _first_that_works(gang, candidates, choose, partial(place, limits))

    outcome = _in_any_form(handle, gang, limits, attempt)
    if fallback and isinstance(outcome, Failure) and outcome in limited:
        return replace(outcome, explain=partial(_with_fallback, outcome, fallback[0]))
    return outcome


def allocate_by_evicting(
    handle: Handle,
    transaction: Transaction,
    gang: Gang,
    candidates: list[Member],
    choose: Choice,
    limits: list[Limit],
    *,
    elastic: bool,
) -> Allocation | None:
    """Try the first choice and then, as its pods may be ones that no victim helps, one without each signature.

    A smaller minimum goes before them all, because it needs fewer victims.
    """

    def attempt(limits: list[Limit]) -> Allocation | None:
        first = choose(candidates) or []
        signatures = list(dict.fromkeys(member.signature for member in first))[:_MOST_LEFT_OUT]
        others = (choose([each for each in candidates if each.signature is not signature]) for signature in signatures)
        for members in filter(None, chain([smaller_minimum(gang, first, candidates), first], others)):
            mark, asked = transaction.mark(), _asked_with_devices(members)
            if (victims := place_by_evicting(handle, transaction, gang, members, limits, elastic=elastic)) is not None:
                if not (asked and _reclaims_too_much(gang, members, asked, victims)):
                    return Allocation(members, victims)
                transaction.undo(mark)
        return None

    return _in_any_form(handle, gang, limits, attempt)


def _with_fallback(failure: Failure, fallback: Wait) -> Wait:
    wait = failure.explain()
    return Wait(wait.cause, f"{wait.message}; with a later option of firstAvailable, {fallback.message}", wait.remedy)


def _asked_with_devices(members: list[Member]) -> Amounts | None:
    """Return the requests if they may grow once the members have nodes, as devices then count for what they are."""
    return requests_of(members) if any(each.signature.has_devices for each in members) else None


def _reclaims_too_much(gang: Gang, members: list[Member], asked: Amounts, victims: list[Evicted]) -> bool:
    """The gang's claim was judged by what it asked for. Past its share, its victims could take the devices back."""
    queue = gang.queue
    assert queue
    grown = (name for name, amount in requests_of(members).items() if amount > asked.get(name, 0))
    over = any(queue.usage.allocated[name] > queue.deserved.get(name, 0) for name in grown)
    return over and any(each.member.gang and each.member.gang.queue is not queue for each in victims)


def _overdrawn(handle: Handle, members: list[Member]) -> Failure | None:
    """Devices that a pod did not name by amount, as with "all", were not checked against what is withheld."""
    for member in members:
        for resource in member.signature.requests.keys() - member.signature.base.requests.keys():
            if handle.nodes.column(resource).future[member.row] < 0:
                message = f"node {handle.nodes.names[member.row]} has too little of {resource} free"
                return Failure(partial(Wait, Cause.DEVICES, message, "Wait for other jobs to finish."), members)
    return None


def _in_any_form(handle: Handle, gang: Gang, limits: list[Limit], attempt: Callable[[list[Limit]], T]) -> T:
    """Try the gang's alternatives, and then the gang as it is."""
    for alternative in [each for hook in handle.hooks.alternatives for each in hook(gang)]:
        asked = dict(gang.members.asked)
        with alternative:
            # A soft limit follows from what gangs ask for, so it says nothing of what only an alternative does.
            more = {name for name, amount in gang.members.asked.items() if amount > asked.get(name, 0)}
            outcome = attempt([limit for limit in limits if not (limit.soft and limit.resource in more)])
        if isinstance(outcome, Allocation):
            return outcome
    return attempt(limits)


def _first_that_works(
    gang: Gang, candidates: list[Member], choose: Choice, place: Callable[[list[Member]], Allocation | Failure]
) -> Allocation | Failure | None:
    """After a failure, choose again without the culprits: other pods may make up the minimum."""
    first_failure = None
    while members := choose(candidates):
        outcome = place(members)
        if isinstance(outcome, Allocation):
            return outcome
        other = place(smaller) if (smaller := smaller_minimum(gang, members, candidates)) else None
        if isinstance(other, Allocation):
            return other
        first_failure = first_failure or (either(other, outcome) if other else outcome)
        culprits = set(outcome.culprits or members)
        signatures = {member.signature for member in culprits} if outcome.rules_out_signature else set()
        fitted = set(members) - culprits
        candidates = [
            each for each in candidates if each in fitted or not (each in culprits or each.signature in signatures)
        ]
    return first_failure
