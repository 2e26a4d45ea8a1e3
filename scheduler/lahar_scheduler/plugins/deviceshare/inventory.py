"""The nodes' cards, and the checks that depend on them alone."""

from collections.abc import Callable, Sequence

import numpy as np

from lahar_api.node import Node
from lahar_api.quantities import Amounts, sum_of
from lahar_api.shared_gpus import (
    CORES,
    HAMI_CORE,
    MEMORY,
    MEMORY_PERCENTAGE,
    REGISTER,
    WHOLE,
    Card,
    CardRequest,
    cards_of,
)
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.plugins.deviceshare.choosing import CardPolicy, choose, usable
from lahar_scheduler.plugins.deviceshare.wording import described
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.nodes import Mask, Provided


class Inventory:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._nodes = cluster, cluster.nodes
        self._version = 0
        self._unreadable: dict[str, str] = {}  # By node: what it has had an event for.
        self.kinds: frozenset[Card] = frozenset()  # A card for each model and size in the cluster.

    @property
    def sharing(self) -> Mask:
        """The nodes on which the device plugin has registered."""
        return self._nodes.derived(REGISTER, lambda node: REGISTER in node.metadata.annotations)

    def on(self, row: int) -> tuple[Card, ...]:
        node = self._nodes.objects[row]
        return _readable_cards(node) if node else ()

    def refresh(self) -> None:
        """Catch up with the nodes."""
        nodes = self._nodes
        if self._version == nodes.version:
            return
        self._version = nodes.version
        by_row: dict[int, Amounts] = {}
        kinds: set[tuple[int, str]] = set()
        reported, self._unreadable = self._unreadable, {}
        for row in np.flatnonzero(self.sharing).tolist():
            node = nodes.objects[row]
            assert node
            try:
                cards = cards_of(node)
            except ValueError as error:
                self._unreadable[node.key] = str(error)
                if reported.get(node.key) != str(error):
                    self._cluster.changes.notify(node, "Malformed", f"its shared GPUs are not used: {error}")
                continue
            by_row[row] = _unadvertised(node, cards)
            kinds.update((card.memory, card.model) for card in cards if card.healthy and card.mode == HAMI_CORE)
        self.kinds = frozenset(Card("", 1, memory, model) for memory, model in kinds)
        in_service = sum_of(amounts for row, amounts in by_row.items() if nodes.usable[row])
        nodes.provide(self, Provided(by_row, sum_of(by_row.values()), in_service))

    def checks(self, request: CardRequest, policy: CardPolicy) -> list[Check]:
        def check(key: object, passes: Callable[[Sequence[Card]], object], refusal: str, remedy: str) -> Check:
            mask = self._nodes.derived((REGISTER, key), lambda node: bool(passes(_readable_cards(node))))
            return Check(Cause.DEVICES, refusal, remedy, mask)

        count = max(each.cards for each in request.containers)
        return [
            Check(Cause.DEVICES, "had no shared GPUs", "Run Volcano's vGPU device plugin on GPU nodes.", self.sharing),
            check("listed", bool, f"had no readable card in {REGISTER}", "See the device plugin's log."),
            check(
                "mode",
                lambda cards: any(card.mode == HAMI_CORE for card in cards),
                f"shared their GPUs in a mode other than {HAMI_CORE}, which Lahar does not support",
                f"Set the device plugin's mode to {HAMI_CORE}.",
            ),
            check(
                request,
                lambda cards: len(usable(cards, request)) >= count,
                "had too few healthy cards of those that it accepts",
                "Ask for fewer cards, or accept other models.",
            ),
            check(
                (request, policy),
                lambda cards: choose(cards, {}, request, policy),
                f"had cards too small for {described(request)}",
                "Ask for less of each card, or add larger cards.",
            ),
        ]


def _readable_cards(node: Node) -> tuple[Card, ...]:
    try:
        return cards_of(node)
    except ValueError:
        return ()  # `refresh` reports it.


def _unadvertised(node: Node, cards: Sequence[Card]) -> Amounts:
    """The kubelet ignores an extended resource that its node does not have, so these must not keep a pod away.

    No version of the device plugin advertises the percentage. It is counted as memory, so its own sum is no limit.
    """
    amounts = {
        MEMORY: sum(card.memory for card in cards),
        CORES: WHOLE * len(cards),
        MEMORY_PERCENTAGE: WHOLE * sum(card.slots for card in cards),
    }
    return {name: amount for name, amount in amounts.items() if amount and name not in node.status.allocatable}
