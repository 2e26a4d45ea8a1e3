"""Placing pods of one signature, each on the best node that is left."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.fit import View, depends_on_pods, passing_pod_checks, pod_checks, slots
from lahar_scheduler.placement.fullness import Fullness
from lahar_scheduler.state.effort import STEPS_PER_SIGNATURE
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.network import Domain
from lahar_scheduler.state.nodes import Floats, Integers, Rows
from lahar_scheduler.state.pod_states import ASSUMED, NOMINATED
from lahar_scheduler.state.transaction import Transaction

# These outweigh the configured scores: they decide whether, or how fast, the whole gang runs.
_FAILED_BEFORE = 1e6
_KEEPS_CLOSE = 1e5
_FITS_THE_REST = 1e4

_MANY_ROWS = 1000


class Evictor(Protocol):
    """What placement asks of the search for victims."""

    domains_compared: int

    def search_on(self, rows: Rows) -> Callable[[Member, int], int | None]:
        """Return a function that frees one of the rows for a member, given how many like it are still to come."""

    def cost(self, mark: int) -> tuple[Any, ...]:
        """Return the damage done since a mark of the transaction."""


class RuledOut(NamedTuple):
    cause: Cause
    text: str
    remedy: str
    nodes: int  # That no earlier filter refused.


@dataclass(frozen=True, slots=True)
class Shortfall:
    """The members from `fitted` on found no node."""

    members: Sequence[Member]
    fitted: int
    refusals: tuple[RuledOut, ...] = ()  # For volumes or other pods, of the nodes that had capacity.
    about_the_pod: bool = False


def place(handle: Handle, transaction: Transaction, member: Member, row: int, view: View) -> None:
    for reserve in handle.hooks.reserve if member.claims or member.signature.has_devices else ():
        reserve(transaction, member, row)
    transaction.move(member, ASSUMED if view is View.NOW else NOMINATED, row)


def place_batch(
    handle: Handle,
    transaction: Transaction,
    members: Sequence[Member],
    rows: Rows,
    view: View,
    evictor: Evictor | None,
    close_to: set[int] | None,
    bias: Floats | None,
) -> Shortfall | None:
    """Place the members on `rows`, which their filters allow. With `close_to`, keep near those rows and together."""
    hooks, first = handle.hooks, members[0]
    capacity = slots(handle, first.signature, rows, view)
    if not len(rows) or (not evictor and capacity.sum() < len(members)):
        return Shortfall(members, int(capacity.sum()))
    handle.cluster.pods.steps += STEPS_PER_SIGNATURE
    has_slots = capacity > 0
    if not (evictor or has_slots.all()):
        rows, capacity, has_slots = rows[has_slots], capacity[has_slots], has_slots[has_slots]
    fullness = Fullness(handle.nodes, handle.fullness_weights(first.signature), first.signature.requests)
    fixed = _total(handle.nodes.tie_break.take(rows), (hook(first, rows, has_slots) for hook in hooks.node_scores))
    if bias is not None:
        fixed += bias[rows]
    if first.gang and first.gang.failed_nodes:
        fixed -= _FAILED_BEFORE * handle.nodes.named(first.gang.failed_nodes)[rows]
    occupied: set[Domain] = set()
    if close_to is not None:
        fixed += _spacious_domains(handle, rows, capacity, len(members))
        for row in close_to:
            _enter_domains(handle, row, occupied, rows, fixed)
    scores = fixed + fullness.score(rows)
    if evictor:
        scores[~has_slots] = -np.inf
    free_a_row = evictor.search_on(rows) if evictor else None
    changing = [found for hook in hooks.batch_scores if first.gang and (found := hook(first.gang))]

    for done, member in enumerate(members):
        own_scores = _total(scores, (each.score(member, rows, capacity) for each in changing)) if changing else scores
        position = _best(handle, member, rows, view, own_scores)
        if position is None and free_a_row and (freed := free_a_row(member, len(members) - done)) is not None:
            position = int(np.searchsorted(rows, freed))
            capacity[position] = slots(handle, member.signature, rows[position : position + 1], view)[0]
        if position is None:
            return _shortfall(handle, members, done, rows[capacity > 0], view)
        row = rows.item(position)
        place(handle, transaction, member, row, view)
        capacity[position] = left = capacity.item(position) - 1
        if done + 1 < len(members):
            scores[position] = fixed.item(position) + fullness.score(row) if left else -np.inf
        for each in changing:
            each.placed(member)
        if close_to is not None:
            _enter_domains(handle, row, occupied, rows, fixed, scores)
    return None


def _total(scores: Floats, parts: Iterable[Floats | None]) -> Floats:
    for part in parts:
        if part is not None:
            scores = scores + part
    return scores


def _best(handle: Handle, member: Member, rows: Rows, view: View, scores: Floats) -> int | None:
    if member.selections or depends_on_pods(member):
        feasible = passing_pod_checks(handle, member, rows, view, scores > -np.inf)
        if not (count := np.count_nonzero(feasible)):
            return None
        if len(rows) > _MANY_ROWS and 4 * count < len(rows):
            positions = np.flatnonzero(feasible)
            best = _best(handle, member, rows[positions], view, scores[positions])  # Scoring so few is cheaper.
            return None if best is None else int(positions[best])
        scores = _total(scores, (hook(member, rows, feasible) for hook in handle.hooks.neighbour_scores))
        scores = np.where(feasible, scores, -np.inf)
        for hook in handle.hooks.past_failures if member.claims else ():
            if (failures := hook(member, rows)) is not None:
                scores -= _FAILED_BEFORE * failures
    if member.nominated and (row := handle.nodes.row_of.get(member.nominated)) is not None:
        position = int(np.searchsorted(rows, row))
        if position < len(rows) and rows[position] == row and scores[position] > -np.inf:
            return position
    position = int(scores.argmax())
    return position if scores.item(position) > -np.inf else None


def _shortfall(handle: Handle, members: Sequence[Member], fitted: int, spacious: Rows, view: View) -> Shortfall:
    """Count the refusals now: once the try is undone, the gang's own pods are no longer in the way."""
    refusals: Counter[tuple[Cause, str, str]] = Counter()
    left = np.ones(len(spacious), np.bool_)
    for check in pod_checks(handle, members[fitted], spacious, view):
        if count := int((left & ~check.passes).sum()):
            if check.about_the_pod:
                refusal = RuledOut(check.cause, check.refusal, check.remedy, count)
                return Shortfall(members, fitted, (refusal,), about_the_pod=True)
            text = check.refusal + (check.detail(spacious[left & ~check.passes]) if check.detail else "")
            refusals[check.cause, text, check.remedy] += count
            left &= check.passes
    return Shortfall(members, fitted, tuple(RuledOut(*key, count) for key, count in refusals.items()))


def _spacious_domains(handle: Handle, rows: Rows, capacity: Integers, count: int) -> Floats:
    """Favour the domains that hold the most of the pods, so that they span as few as can be."""
    network, by_row = handle.cluster.topology.network, np.zeros(handle.nodes.size, np.int64)
    by_row[rows] = capacity
    covered = np.minimum(1.0, network.sums(by_row) / count)
    return _FITS_THE_REST * network.spread_over_rows(covered, handle.nodes.size)[rows]


def _enter_domains(handle: Handle, row: int, occupied: set[Domain], rows: Rows, *scores: Floats) -> None:
    """Raise the scores of the rows in each domain that a pod on `row` is the first to enter."""
    for domain in handle.cluster.topology.network.holding(row):
        if domain not in occupied:
            occupied.add(domain)
            inside = np.zeros(handle.nodes.size, np.bool_)
            inside[domain.rows] = True
            for each in scores:
                each += _KEEPS_CLOSE * inside[rows]
