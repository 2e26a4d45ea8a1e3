"""Finding nodes for a gang that must leave withheld capacity alone."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lahar_scheduler.allocation import Allocation, Choice, allocate
from lahar_scheduler.causes import Failure
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.nodes import Integers
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.state.withheld import Leaning, Withholding

_LEANING_WEIGHT = 4e5  # Above the scores for the network, and below that of a node where the job has failed.


class KeptOut(Failure):
    """The gang would fit if nothing were withheld."""


def allocate_around(
    handle: Handle,
    transaction: Transaction,
    withholdings: Sequence[Withholding],
    gang: Gang,
    candidates: list[Member],
    choose: Choice,
    limits: list[Limit],
) -> Allocation | Failure | None:
    leanings = handle.cluster.withheld.leanings(gang)
    bias = None if leanings is None else _LEANING_WEIGHT * leanings.astype(np.float64)

    def attempt(heeded: Sequence[Withholding], limits: list[Limit] = limits) -> Allocation | Failure | None:
        with transaction.hiding(heeded):
            return allocate(handle, transaction, gang, candidates, choose, narrowed(limits, heeded), bias)

    if leanings is not None and (
        found := _where_it_leans(handle, transaction, leanings, limits, partial(attempt, withholdings))
    ):
        return found
    outcome = attempt(withholdings)
    if not isinstance(outcome, Failure):
        return outcome
    if not (keeping := [each for each in withholdings if each.kept or narrowed(limits, [each]) != limits]):
        return outcome
    keeping.sort(key=lambda each: each.firm)  # A gang that both sorts keep out is told of the one that cannot move.

    def trial(lifted: int) -> Allocation | Failure | None:
        mark = transaction.mark()
        result = attempt(keeping[lifted:])
        transaction.undo(mark)
        return result

    if not isinstance(outcome := trial(len(keeping)), Allocation):
        return outcome
    # Were they lifted one after the other, the one that lets the gang fit is what it waits for.
    decisive = bisect_left(range(1, len(keeping)), True, key=lambda lifted: isinstance(trial(lifted), Allocation))
    return KeptOut(partial(keeping[decisive].explain, gang))


def narrowed(limits: list[Limit], withholdings: Sequence[Withholding]) -> list[Limit]:
    """Return the limits less what is withheld under them. What is firm needs no fair share to be used."""

    def kept(limit: Limit) -> int:
        return sum(each.kept_in(limit.pool, limit.resource) for each in withholdings if not (each.firm and limit.soft))

    return [limit._replace(amount=limit.amount - kept(limit)) for limit in limits] if withholdings else limits


def _where_it_leans(
    handle: Handle,
    transaction: Transaction,
    leanings: Integers,
    limits: list[Limit],
    attempt: Callable[[list[Limit]], Allocation | Failure | None],
) -> Allocation | None:
    """Try the best nodes by themselves: a score alone would not steer the choice of a network domain."""
    best = leanings[handle.nodes.rows].max()
    shares = {limit: limit.left for limit in limits if best == Leaning.GRANTED and limit.is_a_share}
    others = [limit for limit in limits if limit not in shares]
    with transaction.confined_to(leanings == best):
        if isinstance(outcome := attempt(others), Allocation):
            return outcome
    # A gang that is larger than what is granted needs its queue's share only for the rest.
    mark = transaction.mark()
    if shares and isinstance(outcome := attempt(others), Allocation):
        rest = requests_of(member for member in outcome.members if leanings[member.row] != Leaning.GRANTED)
        if all(rest.get(limit.resource, 0) <= max(0, left) for limit, left in shares.items()):
            return outcome
        transaction.undo(mark)
    return None
