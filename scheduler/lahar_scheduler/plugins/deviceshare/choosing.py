"""Which cards of one node a pod gets."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

from lahar_api.shared_gpus import HAMI_CORE, WHOLE, Assignment, Card, CardRequest, ContainerRequest, Share

_MOST_RETREATS = 100  # On one node: how often a container's cards are taken back, as the next one found none.


class CardPolicy(StrEnum):
    BINPACK = "binpack"
    SPREAD = "spread"


class Load(NamedTuple):
    """What is taken of one card."""

    containers: int = 0
    memory: int = 0
    cores: int = 0

    def plus(self, share: Share, sign: int = 1) -> "Load":
        return Load(self.containers + sign, self.memory + sign * share.memory, self.cores + sign * share.cores)


IDLE = Load()
Loads = Mapping[str, Load]  # By the card's UUID.


class Choice(NamedTuple):
    assignment: Assignment
    score: float  # From 0 to 1: how well its cards suit the policy.


def usable(cards: Sequence[Card], request: CardRequest) -> list[Card]:
    return [card for card in cards if card.healthy and card.mode == HAMI_CORE and request.accepts(card)]


def choose(cards: Sequence[Card], loads: Loads, request: CardRequest, policy: CardPolicy) -> Choice | None:
    """Give each container, the largest first, the best cards that leave enough for the others."""
    if not (cards := usable(cards, request)):
        return None
    containers = request.containers
    asking = (position for position, each in enumerate(containers) if each.cards)
    order = sorted(asking, key=lambda at: (containers[at].memory_of(cards[0]), containers[at].cores), reverse=True)
    chosen: dict[int, Sequence[tuple[float, Share]]] = {}
    # Depth first: each level has the loads that the containers before it leave, and the options not yet tried.
    stack = [(loads, _options(cards, loads, containers[order[0]], policy))]
    for _ in range(len(order) + 2 * _MOST_RETREATS):
        before, options = stack[-1]
        if (option := next(options, None)) is None:
            stack.pop()
            if not stack:
                return None
            continue
        chosen[order[len(stack) - 1]] = option
        if len(stack) == len(order):
            scores = [score for each in chosen.values() for score, _ in each]
            assignment = tuple(tuple(share for _, share in chosen.get(at, ())) for at in range(len(containers)))
            return Choice(assignment, sum(scores) / len(scores))
        after = {**before, **{share.uuid: before.get(share.uuid, IDLE).plus(share) for _, share in option}}
        stack.append((after, _options(cards, after, containers[order[len(stack)]], policy)))
    return None


def still_fits(assignment: Assignment, cards: Sequence[Card], loads: Loads, request: CardRequest) -> bool:
    """Check an earlier choice against loads that do not include it."""
    by_uuid, loads = {card.uuid: card for card in usable(cards, request)}, dict(loads)
    for container, shares in zip(request.containers, assignment, strict=True):
        for share in shares:
            card, load = by_uuid.get(share.uuid), loads.get(share.uuid, IDLE)
            if not (card and share == _share(card, container) and _fits(card, load, share)):
                return False
            loads[share.uuid] = load.plus(share)
    return True


def _options(
    cards: Sequence[Card], loads: Loads, container: ContainerRequest, policy: CardPolicy
) -> Iterator[Sequence[tuple[float, Share]]]:
    """Return the sets of cards that could serve the container, with their scores, the best first."""
    fitting = []
    for card in cards:
        load, share = loads.get(card.uuid, IDLE), _share(card, container)
        if _fits(card, load, share):
            packs = policy is CardPolicy.BINPACK
            fitting.append((_fullness(card, load.plus(share)) if packs else 1 - _fullness(card, load), share))
    fitting.sort(key=lambda each: -each[0])
    return combinations(fitting, container.cards) if container.cards <= len(fitting) else iter(())


def _share(card: Card, container: ContainerRequest) -> Share:
    return Share(card.uuid, container.memory_of(card), container.cores)


def _fits(card: Card, load: Load, share: Share) -> bool:
    """A container with no cores is not throttled. So it joins no card whose cores are all given, and the reverse."""
    return (
        load.containers < card.slots
        and load.memory + share.memory <= card.memory
        and load.cores + max(share.cores, 1) <= WHOLE
        and not (share.cores == WHOLE and load.containers)
    )


def _fullness(card: Card, load: Load) -> float:
    return max(load.memory / card.memory, load.cores / WHOLE, load.containers / card.slots)
