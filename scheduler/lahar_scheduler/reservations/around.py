"""Finding nodes for a gang that must leave reservations alone."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial

from lahar_scheduler.allocation import Allocation, Choice, allocate
from lahar_scheduler.causes import Failure
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.state.withheld import Reservation


class KeptOut(Failure):
    """The gang would fit without the reservations."""


def allocate_around(
    handle: Handle,
    transaction: Transaction,
    reservations: Sequence[Reservation],
    gang: Gang,
    candidates: list[Member],
    choose: Choice,
    limits: list[Limit],
) -> Allocation | Failure | None:
    def attempt(heeded: Sequence[Reservation]) -> Allocation | Failure | None:
        with transaction.hiding(heeded):
            return allocate(handle, transaction, gang, candidates, choose, narrowed(limits, heeded))

    outcome = attempt(reservations)
    if not isinstance(outcome, Failure):
        return outcome
    if not (keeping := [each for each in reservations if each.kept or narrowed(limits, [each]) != limits]):
        return outcome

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


def narrowed(limits: list[Limit], reservations: Sequence[Reservation]) -> list[Limit]:
    """Return the limits less what the reservations keep under them."""
    for each in reservations:
        limits = [limit._replace(amount=limit.amount - each.kept_in(limit.pool, limit.resource)) for limit in limits]
    return limits
