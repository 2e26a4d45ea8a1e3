"""Placing pods of one shape, each on the best node that is left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.fullness import Fullness
from lahar_scheduler.placement.pod_rules import depends_on_pods, pod_checks
from lahar_scheduler.placement.preferences import fixed_scores, moving_scores
from lahar_scheduler.placement.room import View, neighbourly, slots
from lahar_scheduler.placement.task_topology import BucketScores, buckets_of
from lahar_scheduler.placement.volumes import assumptions_for, past_failures
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import NOMINATED, RESERVED, Member
from lahar_scheduler.state.network import Domain
from lahar_scheduler.state.nodes import Floats, Integers, Rows
from lahar_scheduler.state.transaction import Transaction

# These outweigh the configured scores: they decide whether, or how fast, the whole gang runs.
_FAILED_BEFORE = 1e6
_KEEPS_CLOSE = 1e5
_LEAVES_ROOM_FOR_THE_REST = 1e4


class Evictor(Protocol):
    """What placement asks of the search for victims."""

    domains_compared: int

    def hunt(self, rows: Rows) -> Callable[[Member, int], int | None]:
        """Return a function that frees one of the rows for a member, given how many like it are still to come."""

    def cost(self, mark: int) -> tuple[Any, ...]:
        """Return the harm done since a mark of the transaction."""


class RuledOut(NamedTuple):
    cause: Cause
    text: str
    nodes: int  # That no earlier filter refused.


@dataclass(frozen=True, slots=True)
class Shortfall:
    """The members from `fitted` on found no node."""

    members: Sequence[Member]
    fitted: int
    refusals: tuple[RuledOut, ...] = ()  # For volumes or other pods, of the nodes that had room.
    about_the_pod: bool = False


def place(transaction: Transaction, member: Member, row: int, view: View) -> None:
    for assumption in assumptions_for(transaction.cluster, member, row) if member.claims else ():
        transaction.assume(assumption)
    transaction.move(member, RESERVED if view is View.NOW else NOMINATED, row)


def place_batch(
    transaction: Transaction,
    members: Sequence[Member],
    rows: Rows,
    view: View,
    evictor: Evictor | None,
    close_to: set[int] | None,
    bias: Floats | None,
) -> Shortfall | None:
    """Place the members on `rows`, which their node rules allow. With `close_to`, keep near those rows and together."""
    cluster, first = transaction.cluster, members[0]
    room = slots(cluster, first.shape, rows, view)
    if not len(rows) or (not evictor and room.sum() < len(members)):
        return Shortfall(members, int(room.sum()))
    if not evictor:
        rows, room = rows[room > 0], room[room > 0]
    fullness = Fullness(cluster.nodes, cluster.policy.scores, first.shape)
    fixed = fixed_scores(cluster, first, rows, room > 0)
    if bias is not None:
        fixed += bias[rows]
    if first.gang and first.gang.failed_nodes:
        fixed -= _FAILED_BEFORE * cluster.nodes.named(first.gang.failed_nodes)[rows]
    occupied: set[Domain] = set()
    if close_to is not None:
        fixed += _spacious_domains(cluster, rows, room, len(members))
        for row in close_to:
            _enter_domains(cluster, row, occupied, rows, fixed)
    scores = np.where(room > 0, fixed + fullness.score(rows), -np.inf)
    free_a_row = evictor.hunt(rows) if evictor else None
    togetherness, buckets = cluster.policy.scores.task_topology, _bucket_scores(cluster, first)

    for done, member in enumerate(members):
        own_scores = scores + togetherness * buckets.score(member, rows, room) if buckets else scores
        position = _best(cluster, member, rows, view, own_scores)
        if position is None and free_a_row and (freed := free_a_row(member, len(members) - done)) is not None:
            position = int(np.searchsorted(rows, freed))
            room[position] = slots(cluster, member.shape, rows[position : position + 1], view)[0]
        if position is None:
            return _shortfall(cluster, members, done, rows[room > 0], view)
        row = int(rows[position])
        place(transaction, member, row, view)
        room[position] -= 1
        scores[position] = fixed[position] + fullness.score(row) if room[position] else -np.inf
        if buckets:
            buckets.placed(member)
        if close_to is not None:
            _enter_domains(cluster, row, occupied, rows, fixed, scores)
    return None


def _best(cluster: Cluster, member: Member, rows: Rows, view: View, scores: Floats) -> int | None:
    if member.selections or depends_on_pods(member):
        feasible = neighbourly(cluster, member, rows, view, scores > -np.inf)
        if not feasible.any():
            return None
        scores = np.where(feasible, scores + moving_scores(cluster, member, rows, feasible), -np.inf)
        if member.claims:
            scores -= _FAILED_BEFORE * past_failures(cluster, member, rows)
    if member.nominated and (row := cluster.nodes.row_of.get(member.nominated)) is not None:
        position = int(np.searchsorted(rows, row))
        if position < len(rows) and rows[position] == row and scores[position] > -np.inf:
            return position
    position = int(scores.argmax())
    return position if scores[position] > -np.inf else None


def _shortfall(cluster: Cluster, members: Sequence[Member], fitted: int, roomy: Rows, view: View) -> Shortfall:
    """Count the refusals now: once the try is undone, the gang's own pods are no longer in the way."""
    refusals: dict[tuple[Cause, str], int] = {}
    left = np.ones(len(roomy), np.bool_)
    for check in pod_checks(cluster, members[fitted], roomy, with_leaving=view is View.NOW):
        if count := int((left & ~check.passes).sum()):
            if check.about_the_pod:
                return Shortfall(members, fitted, (RuledOut(check.cause, check.refusal, count),), about_the_pod=True)
            refusals[check.cause, check.refusal] = refusals.get((check.cause, check.refusal), 0) + count
            left &= check.passes
    return Shortfall(members, fitted, tuple(RuledOut(*key, count) for key, count in refusals.items()))


def _bucket_scores(cluster: Cluster, member: Member) -> BucketScores | None:
    if cluster.policy.scores.task_topology and member.gang and (buckets := buckets_of(member.gang)):
        return BucketScores(member.gang, buckets, cluster.nodes.size)
    return None


def _spacious_domains(cluster: Cluster, rows: Rows, room: Integers, count: int) -> Floats:
    """Favour the domains that hold the most of the pods, so that they span as few as can be."""
    network, by_row = cluster.network, np.zeros(cluster.nodes.size, np.int64)
    by_row[rows] = room
    covered = np.minimum(1.0, network.sums(by_row) / count)
    return _LEAVES_ROOM_FOR_THE_REST * network.spread_over_rows(covered, cluster.nodes.size)[rows]


def _enter_domains(cluster: Cluster, row: int, occupied: set[Domain], rows: Rows, *scores: Floats) -> None:
    """Raise the scores of the rows in each domain that a pod on `row` is the first to enter."""
    for domain in cluster.network.holding(row):
        if domain not in occupied:
            occupied.add(domain)
            inside = np.zeros(cluster.nodes.size, np.bool_)
            inside[domain.rows] = True
            for each in scores:
                each += _KEEPS_CLOSE * inside[rows]
