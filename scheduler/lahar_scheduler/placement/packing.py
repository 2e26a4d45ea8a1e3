"""A bounded search for a way to pack pods of several signatures, for when placing them by score has failed."""

from collections.abc import Iterator, Sequence

import numpy as np

from lahar_scheduler.framework.checks import passing
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.fit import Batch, View, conflict_checks, free, slots
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Integers, Rows

_SEARCH_STEPS = 3000

Counts = tuple[int, ...]


def pack(handle: Handle, batches: Sequence[Batch], view: View) -> dict[Member, int] | None:
    """Return a row for each member. Of the rules between the members, only those about sharing a node are heeded."""
    rows = np.unique(np.concatenate([allowed for _, allowed in batches]))
    resources = sorted({name for members, _ in batches for name in members[0].signature.requests})
    capacity = np.array([free(handle.nodes, name, rows, view) for name in resources]).T
    sizes = np.array([[members[0].signature.requests.get(name, 0) for name in resources] for members, _ in batches])
    most = np.array([_most(handle, batch, rows, view) for batch in batches]).T
    if (most.sum(axis=0) < [len(batch.members) for batch in batches]).any():
        return None

    # The first descent is then first-fit decreasing, which settles most large cases within the budget.
    scale = np.maximum(capacity.max(axis=0, initial=0), 1)
    signatures = np.argsort(-(sizes / scale).max(axis=1), kind="stable")
    useful = np.flatnonzero(most.any(axis=1))
    nodes = useful[np.lexsort((-handle.nodes.tie_break[rows[useful]], -(capacity[useful] / scale).sum(axis=1)))]
    samples = [batches[signature].members[0] for signature in signatures]
    rivals = [
        [at for at, other in enumerate(samples[:end]) if _clash(handle, one, other)] for end, one in enumerate(samples)
    ]
    search = _Search(capacity[nodes].tolist(), most[nodes][:, signatures].tolist(), sizes[signatures].tolist(), rivals)
    loads = search.run(tuple(len(batches[signature].members) for signature in signatures))
    if loads is None:
        return None
    waiting = [iter(batches[signature].members) for signature in signatures]
    return {
        next(members): int(rows[node])
        for node, load in zip(nodes, loads, strict=False)
        for members, count in zip(waiting, load, strict=True)
        for _ in range(count)
    }


def _clash(handle: Handle, one: Member, other: Member) -> bool:
    return any(hook(one, other) for hook in handle.hooks.clash)


def _most(handle: Handle, batch: Batch, rows: Rows, view: View) -> Integers:
    """Return how many of the batch's pods each row would take if the gang had no others."""
    first, last = batch.members[0], batch.members[-1]
    checks = conflict_checks(handle, last, rows, view)
    most = slots(handle, first.signature, rows, view) * passing(checks, np.isin(rows, batch.rows))
    return np.minimum(most, 1) if _clash(handle, first, last) else most


class _Search:
    """Depth first over the nodes: choose how many pods of each signature a node takes, then go on with the rest."""

    def __init__(
        self, capacity: list[list[int]], most: list[list[int]], sizes: list[list[int]], rivals: list[list[int]]
    ) -> None:
        """`rivals` has, for each signature, the earlier signatures with which it cannot share a node."""
        self._capacity, self._most, self._sizes, self._rivals = capacity, most, sizes, rivals
        self._capacity_from = np.cumsum(capacity[::-1], axis=0)[::-1].tolist()
        self._slots_from = np.cumsum(most[::-1], axis=0)[::-1].tolist()
        self._steps = _SEARCH_STEPS + len(capacity) * len(sizes)

    def run(self, wanted: Counts) -> list[Counts] | None:
        if not self._may_fit(0, wanted):
            return None
        seen: set[tuple[int, Counts]] = set()
        loads: list[Counts] = []
        stack = [(wanted, self._loads(0, wanted, self._capacity[0], ()))]
        while stack and self._steps > 0:
            node, (left, options) = len(stack), stack[-1]
            if (load := next(options, None)) is None:
                stack.pop()
                continue
            loads[node - 1 :] = [load]
            rest = tuple(count - taken for count, taken in zip(left, load, strict=True))
            if not any(rest):
                return loads
            if (node, rest) not in seen and self._may_fit(node, rest):
                seen.add((node, rest))
                stack.append((rest, self._loads(node, rest, self._capacity[node], ())))
        return None

    def _may_fit(self, node: int, left: Counts) -> bool:
        return (
            node < len(self._capacity)
            and all(count <= most for count, most in zip(left, self._slots_from[node], strict=True))
            and all(
                sum(count * size[resource] for count, size in zip(left, self._sizes, strict=True)) <= capacity
                for resource, capacity in enumerate(self._capacity_from[node])
            )
        )

    def _loads(self, node: int, left: Counts, capacity: list[int], load: Counts) -> Iterator[Counts]:
        self._steps -= 1
        signature = len(load)
        size = self._sizes[signature]
        fit = min(
            left[signature], self._most[node][signature], *(r // s for r, s in zip(capacity, size, strict=True) if s)
        )
        if any(load[rival] for rival in self._rivals[signature]):
            fit = 0
        if signature == len(left) - 1:
            yield (*load, fit)  # Taking fewer of the last signature cannot help.
            return
        for count in range(fit, -1, -1):
            rest = [r - count * s for r, s in zip(capacity, size, strict=True)]
            yield from self._loads(node, left, rest, (*load, count))
