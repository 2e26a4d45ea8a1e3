"""Placing chosen members of a gang: in a domain, each subgroup in its own, then signature by signature."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product

import numpy as np

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import Failure
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.batches import Evictor, Shortfall, place, place_batch
from lahar_scheduler.placement.diagnosis import explain_shortfall
from lahar_scheduler.placement.domain_diagnosis import explain_domains, explain_subgroup
from lahar_scheduler.placement.domains import DomainSearch, occupied_rows
from lahar_scheduler.placement.feasible_nodes import allowed_rows
from lahar_scheduler.placement.fit import (
    Batch,
    View,
    by_signature,
    fits_on,
    passes_pod_checks,
    passing_pod_checks,
    slots,
)
from lahar_scheduler.placement.packing import pack
from lahar_scheduler.placement.ties import confinements
from lahar_scheduler.state.gangs import Gang, Member, Subgroup, requests_of
from lahar_scheduler.state.nodes import Floats, Integers, Rows
from lahar_scheduler.state.transaction import Transaction

Part = tuple[Subgroup | None, list[Member]]  # A subgroup with a topology of its own, or all the other members.

_MOST_SIGNATURES_PACKED = 32
_MOST_SUBGROUPS_PACKED = 6
_ARRANGEMENTS_TRIED = 16


class Placer:
    """Each step either places all of its members or leaves the transaction as it found it."""

    def __init__(
        self,
        handle: Handle,
        transaction: Transaction,
        gang: Gang,
        view: View,
        evictor: Evictor | None = None,
        bias: Floats | None = None,
    ) -> None:
        """`bias` is added to the score of each row."""
        self._transaction = transaction
        self._handle = handle
        self._gang = gang
        self._view = view
        self._reach = View.EMPTY if evictor else view  # The most capacity that the members could get.
        self._evictor = evictor
        self._bias = bias

    def place(self, members: list[Member]) -> Failure | None:
        gang, rows = self._gang, self._handle.nodes.rows
        if gang.topology is None:
            return self._place_subgroups(members, rows)
        search = DomainSearch(self._handle, gang.topology, members, gang.members, rows)
        return self._in_a_domain(
            search, gang.placeholders.all_replicas or gang.members.asked, partial(self._place_subgroups, members)
        )

    def _in_a_domain(
        self, search: DomainSearch, all_replicas: Amounts, place_on: Callable[[Rows], Failure | None]
    ) -> Failure | None:
        """Take the first domain that works or, when evicting, the one that does the least damage."""
        evictor, mark, soft = self._evictor, self._transaction.mark(), search.topology.mode == "soft"
        failures, workable = [], []
        # A mere preference is no reason to evict more.
        for domain, rows in () if soft and evictor else search.candidates(all_replicas, widest=bool(evictor)):
            if failure := place_on(rows):
                failures.append((domain, failure))
            elif evictor is None:
                return None
            else:
                workable.append((evictor.cost(mark), rows))
                self._transaction.undo(mark)
                if len(workable) == evictor.domains_compared:
                    break
        if workable:
            return place_on(min(workable, key=lambda option: option[0])[1])
        if soft:
            return place_on(search.outer)
        nearest = max(failures, key=lambda each: len(each[1].fitted), default=None)
        explain = partial(explain_domains, search, nearest)
        if nearest:
            return replace(nearest[1], explain=explain)
        return Failure(explain, _heaviest(search), fits_no_empty_domain=search.fits_no_empty_domain())

    def _place_subgroups(self, members: list[Member], rows: Rows) -> Failure | None:
        """Try in order; then with the pods of the policy that failed first; then all of them packed at once."""
        grouped: dict[Subgroup | None, list[Member]] = {}
        for member in members:
            grouped.setdefault(_own_domain(member), []).append(member)
        parts: list[Part] = sorted(grouped.items(), key=lambda part: part[0] is None)
        if (first := self._place_parts(parts, rows)) is None:
            return None
        failed, failure = first
        again = sorted(parts, key=lambda part: (part[0] and part[0].position) != (failed and failed.position))
        if again != parts and not self._place_parts(again, rows):
            return None
        unlike = len({subgroup and subgroup.position for subgroup, _ in parts}) > 1
        return None if unlike and len(parts) <= _MOST_SUBGROUPS_PACKED and self._pack_parts(parts, rows) else failure

    def _pack_parts(self, parts: list[Part], rows: Rows) -> bool:
        """Give each subgroup one of its widest domains, in a few arrangements."""

        def options(subgroup: Subgroup | None, members: list[Member]) -> list[list[Batch]]:
            topology = subgroup and subgroup.policy.network_topology
            if not (subgroup and topology and topology.mode == "hard"):
                return [self._batches(members, rows)]
            search = DomainSearch(self._handle, topology, members, subgroup.members, rows, self._own_rows())
            domains = islice(search.candidates({}, widest=True), len(parts))
            return [self._batches(members, inside) for _, inside in domains]

        arrangements = islice(product(*(options(*part) for part in parts)), _ARRANGEMENTS_TRIED)
        return any(self._place_packed([batch for batches in each for batch in batches]) for each in arrangements)

    def _place_parts(self, parts: list[Part], rows: Rows) -> tuple[Subgroup | None, Failure] | None:
        mark, near = self._transaction.mark(), self._own_rows() if any(subgroup for subgroup, _ in parts) else None
        for position, (subgroup, members) in enumerate(parts):
            if subgroup and (topology := subgroup.policy.network_topology):
                search = DomainSearch(self._handle, topology, members, subgroup.members, rows, near)
                everyone = requests_of(subgroup.members)
                if failure := self._in_a_domain(search, everyone, partial(self._place_signatures, members)):
                    wanted = sum(each is not None for each, _ in parts)
                    explain = partial(explain_subgroup, subgroup, position, wanted, failure.explain)
                    rules_out = failure.rules_out_signature and not subgroup.counted
                    failure = replace(
                        failure, explain=explain, culprits=members, fitted=(), rules_out_signature=rules_out
                    )
            else:
                failure = self._place_signatures(members, rows)
            if failure:
                self._transaction.undo(mark)
                earlier = [member for _, mates in parts[:position] for member in mates]
                return subgroup, replace(failure, fitted=[*earlier, *failure.fitted])
            if near is not None:
                near[[member.row for member in members]] = 1
        return None

    def _own_rows(self) -> Integers | None:
        """Return 1 for each row with a pod of the gang, if its subgroups are to be near each other."""
        if self._gang.topology is None:
            return None
        return self._handle.nodes.mask_of(list(occupied_rows(self._gang.members))).astype(np.int64)

    def _place_signatures(self, members: list[Member], rows: Rows) -> Failure | None:
        """Try by score; then with the signature that failed first; then any packing; then each domain for tied pods."""
        batches = self._batches(members, rows)
        if (first := self._place_batches(batches)) is None:
            return None
        position, shortfall = first
        if position and not self._place_batches([batches[position], *batches[:position], *batches[position + 1 :]]):
            return None
        if self._place_packed(batches):
            return None
        for confined in confinements(self._handle, batches, self._reach):
            if not self._place_batches(confined) or self._place_packed(confined):
                return None
        explain = partial(explain_shortfall, self._handle, shortfall, members, rows)
        culprits = shortfall.members[shortfall.fitted :]
        if culprits[0].claims and shortfall.refusals:
            return Failure(explain, culprits[:1], rules_out_signature=False)
        earlier = [member for batch in batches[:position] for member in batch.members]
        return Failure(explain, culprits, [*earlier, *shortfall.members[: shortfall.fitted]])

    def _batches(self, members: list[Member], rows: Rows) -> list[Batch]:
        """Pods that need others beside them go last; of the rest, those with the fewest possible nodes go first."""
        handle = self._handle
        batches = [Batch(each, allowed_rows(handle, each[0], rows)) for each in by_signature(members)]

        def choices(member: Member, allowed: Rows) -> int:
            """Pods of one signature differ only in where their volumes are."""
            anywhere = np.ones(len(allowed), np.bool_)
            return int(
                (
                    passing_pod_checks(handle, member, allowed, View.FUTURE, anywhere) if member.claims else anywhere
                ).sum()
            )

        def difficulty(batch: Batch) -> tuple[bool, int, int]:
            first = batch.members[0]
            needs = (
                handle.cluster.pods.neighbours.selections[rule.key]
                for rule in first.signature.rules
                if rule.kind == "needs"
            )
            capacity = slots(handle, first.signature, batch.rows, self._reach)
            return (
                any(each not in first.selections for each in needs),
                choices(first, batch.rows[capacity > 0]),
                capacity.sum(),
            )

        for batch in batches:
            if len({member.claims for member in batch.members}) > 1:
                batch.members.sort(key=partial(choices, allowed=batch.rows))
        return sorted(batches, key=difficulty) if len(batches) > 1 else batches

    def _place_batches(self, batches: Sequence[Batch]) -> tuple[int, Shortfall] | None:
        transaction, mark = self._transaction, self._transaction.mark()
        for position, (members, rows) in enumerate(batches):
            close_to = self._close_to(members[0], rows)
            if shortfall := place_batch(
                self._handle, transaction, members, rows, self._view, self._evictor, close_to, self._bias
            ):
                transaction.undo(mark)
                return position, shortfall
        return None

    def _close_to(self, member: Member, rows: Rows) -> set[int] | None:
        """Return the rows to stay near, or None if the network does not matter among these rows."""
        subgroup = _own_domain(member)
        if not (subgroup or self._gang.topology) or not len(rows):
            return None
        lowest = self._handle.cluster.topology.network.holding(int(rows[0]))[:1]
        if lowest and len(rows) <= len(lowest[0].rows) and self._handle.nodes.mask_of(lowest[0].rows)[rows].all():
            return None
        return occupied_rows((subgroup or self._gang).members)

    def _place_packed(self, batches: Sequence[Batch]) -> bool:
        handle, view, mark = self._handle, self._view, self._transaction.mark()
        if not 1 < len(batches) <= _MOST_SIGNATURES_PACKED or (rows := pack(handle, batches, view)) is None:
            return False
        for member in (member for batch in batches for member in batch.members):
            row = rows[member]
            if not (passes_pod_checks(handle, member, row, view) and fits_on(handle, member.signature, row, view)):
                self._transaction.undo(mark)
                return False
            place(handle, self._transaction, member, row, view)
        return True


def _own_domain(member: Member) -> Subgroup | None:
    """Return the member's subgroup, if that has a topology of its own."""
    return member.subgroup if member.subgroup and member.subgroup.policy.network_topology else None


def _heaviest(search: DomainSearch) -> list[Member]:
    """Return the members of the largest signature: with smaller ones in their place, the minimum might fit."""

    def weight(members: list[Member]) -> float:
        return sum(
            amount / search.needed[name] for name, amount in members[0].signature.requests.items() if name != PODS
        )

    return max(by_signature(search.members), key=weight)
