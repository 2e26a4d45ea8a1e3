"""Finding room for a gang that must leave a reservation alone."""

from functools import partial

from lahar_scheduler.allocation import Allocation, Choice, allocate
from lahar_scheduler.causes import Failure
from lahar_scheduler.planning.reservation import Reservation
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.transaction import Transaction


class KeptOut(Failure):
    """The gang would fit without the reservation."""


def allocate_around(
    reservation: Reservation,
    transaction: Transaction,
    gang: Gang,
    candidates: list[Member],
    choose: Choice,
    limits: list[Limit],
) -> Allocation | Failure | None:
    with reservation.in_force(limits) as narrowed:
        outcome = allocate(transaction, gang, candidates, choose, narrowed)
    if not isinstance(outcome, Failure) or (narrowed == limits and not reservation.kept):
        return outcome
    mark = transaction.mark()
    unrestrained = allocate(transaction, gang, candidates, choose, limits)
    transaction.undo(mark)
    return KeptOut(partial(reservation.explain, gang)) if isinstance(unrestrained, Allocation) else unrestrained
