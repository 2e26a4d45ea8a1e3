"""What is taken of each card, and on which nodes a request fits."""

from collections.abc import Hashable

import numpy as np

from lahar_api.shared_gpus import Assignment, CardRequest
from lahar_scheduler.plugins.deviceshare.choosing import IDLE, CardPolicy, Load, Loads, choose
from lahar_scheduler.plugins.deviceshare.inventory import Inventory
from lahar_scheduler.state.nodes import Floats, Integers, NodeTable, Rows
from lahar_scheduler.state.pod_states import State

_REQUESTS_KEPT = 256


class Usage:
    """Like a node's CPUs, a card is counted twice: as it is now, and as it will be once leaving pods have gone."""

    def __init__(self, nodes: NodeTable, inventory: Inventory) -> None:
        self._nodes, self._inventory = nodes, inventory
        self._now: dict[int, dict[str, Load]] = {}
        self._future: dict[int, dict[str, Load]] = {}
        # A row's score for a request holds until that row's count of changes moves on, or any node changes.
        self._scores: dict[Hashable, tuple[Floats, Integers]] = {}
        self._changes: Integers = np.zeros(0, np.int64)
        self._nodes_version = -1

    def post(self, row: int, assignment: Assignment, state: State, sign: int) -> None:
        for table in [self._now] * state.occupies + [self._future] * state.stays:
            loads = table.setdefault(row, {})
            for share in (share for shares in assignment for share in shares):
                loads[share.uuid] = loads.get(share.uuid, IDLE).plus(share, sign)
                if not loads[share.uuid].containers:
                    del loads[share.uuid]
        if row < len(self._changes):
            self._changes[row] += 1

    def loads(self, row: int, *, with_leaving: bool) -> Loads:
        future, now = self._future.get(row, {}), self._now.get(row, {})
        if not with_leaving or now == future:
            return future
        return {uuid: Load(*map(max, now.get(uuid, IDLE), future.get(uuid, IDLE))) for uuid in now | future}

    def scores(self, request: CardRequest, policy: CardPolicy, rows: Rows, *, with_leaving: bool) -> Floats:
        """Return the score of the best cards on each row, or -1 where the request does not fit."""
        nodes, key = self._nodes, (request, policy, with_leaving)
        if (self._nodes_version, len(self._changes)) != (nodes.version, nodes.size):
            self._nodes_version, self._changes, self._scores = nodes.version, np.zeros(nodes.size, np.int64), {}
        scores, seen = self._scores.pop(key, None) or (np.zeros(nodes.size), np.full(nodes.size, -1))
        self._scores[key] = scores, seen
        if len(self._scores) > _REQUESTS_KEPT:
            del self._scores[next(iter(self._scores))]
        for row in rows[seen[rows] != self._changes[rows]].tolist():
            choice = choose(self._inventory.on(row), self.loads(row, with_leaving=with_leaving), request, policy)
            scores[row], seen[row] = choice.score if choice else -1, self._changes[row]
        return scores[rows]
