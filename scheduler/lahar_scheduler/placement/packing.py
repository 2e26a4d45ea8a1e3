"""A bounded search for a way to pack pods of several shapes, for when placing them by score has failed."""

from collections.abc import Iterator, Sequence

import numpy as np

from lahar_scheduler.placement.checks import passing
from lahar_scheduler.placement.pod_rules import clash, conflict_checks
from lahar_scheduler.placement.room import Batch, View, free, slots
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Integers, Rows

_SEARCH_STEPS = 3000

Counts = tuple[int, ...]


def pack(cluster: Cluster, batches: Sequence[Batch], view: View) -> dict[Member, int] | None:
    """Return a row for each member. Of the rules between the members, only those about sharing a node are heeded."""
    rows = np.unique(np.concatenate([allowed for _, allowed in batches]))
    resources = sorted({name for members, _ in batches for name in members[0].shape.requests})
    room = np.array([free(cluster, name, rows, view) for name in resources]).T
    sizes = np.array([[members[0].shape.requests.get(name, 0) for name in resources] for members, _ in batches])
    most = np.array([_most(cluster, batch, rows, view) for batch in batches]).T
    if (most.sum(axis=0) < [len(batch.members) for batch in batches]).any():
        return None

    # The first descent is then first-fit decreasing, which settles most large cases within the budget.
    scale = np.maximum(room.max(axis=0, initial=0), 1)
    shapes = np.argsort(-(sizes / scale).max(axis=1), kind="stable")
    useful = np.flatnonzero(most.any(axis=1))
    nodes = useful[np.lexsort((-cluster.nodes.tie_break[rows[useful]], -(room[useful] / scale).sum(axis=1)))]
    samples = [batches[shape].members[0] for shape in shapes]
    rivals = [
        [at for at, other in enumerate(samples[:end]) if clash(cluster, one, other)] for end, one in enumerate(samples)
    ]
    search = _Search(room[nodes].tolist(), most[nodes][:, shapes].tolist(), sizes[shapes].tolist(), rivals)
    loads = search.run(tuple(len(batches[shape].members) for shape in shapes))
    if loads is None:
        return None
    waiting = [iter(batches[shape].members) for shape in shapes]
    return {
        next(members): int(rows[node])
        for node, load in zip(nodes, loads, strict=False)
        for members, count in zip(waiting, load, strict=True)
        for _ in range(count)
    }


def _most(cluster: Cluster, batch: Batch, rows: Rows, view: View) -> Integers:
    """Return how many of the batch's pods each row would take if the gang had no others."""
    first, last = batch.members[0], batch.members[-1]
    checks = conflict_checks(cluster, last, rows, with_leaving=view is View.NOW)
    most = slots(cluster, first.shape, rows, view) * passing(checks, np.isin(rows, batch.rows))
    return np.minimum(most, 1) if clash(cluster, first, last) else most


class _Search:
    """Depth first over the nodes: choose how many pods of each shape a node takes, then go on with the rest."""

    def __init__(
        self, room: list[list[int]], most: list[list[int]], sizes: list[list[int]], rivals: list[list[int]]
    ) -> None:
        """`rivals` has, for each shape, the earlier shapes with which it cannot share a node."""
        self._room, self._most, self._sizes, self._rivals = room, most, sizes, rivals
        self._room_from = np.cumsum(room[::-1], axis=0)[::-1].tolist()
        self._slots_from = np.cumsum(most[::-1], axis=0)[::-1].tolist()
        self._steps = _SEARCH_STEPS + len(room) * len(sizes)

    def run(self, wanted: Counts) -> list[Counts] | None:
        if not self._may_fit(0, wanted):
            return None
        seen: set[tuple[int, Counts]] = set()
        loads: list[Counts] = []
        stack = [(wanted, self._loads(0, wanted, self._room[0], ()))]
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
                stack.append((rest, self._loads(node, rest, self._room[node], ())))
        return None

    def _may_fit(self, node: int, left: Counts) -> bool:
        return (
            node < len(self._room)
            and all(count <= most for count, most in zip(left, self._slots_from[node], strict=True))
            and all(
                sum(count * size[resource] for count, size in zip(left, self._sizes, strict=True)) <= room
                for resource, room in enumerate(self._room_from[node])
            )
        )

    def _loads(self, node: int, left: Counts, room: list[int], load: Counts) -> Iterator[Counts]:
        self._steps -= 1
        shape = len(load)
        size = self._sizes[shape]
        fit = min(left[shape], self._most[node][shape], *(r // s for r, s in zip(room, size, strict=True) if s))
        if any(load[rival] for rival in self._rivals[shape]):
            fit = 0
        if shape == len(left) - 1:
            yield (*load, fit)  # Taking fewer of the last shape cannot help.
            return
        for count in range(fit, -1, -1):
            rest = [r - count * s for r, s in zip(room, size, strict=True)]
            yield from self._loads(node, left, rest, (*load, count))
