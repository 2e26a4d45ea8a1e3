"""Cards that several pods share, in the formats of Volcano's vGPU device plugin.

Memory is in the plugin's unit, which is the MiB unless its `gpuMemoryFactor` is set. Cores are per cent of one card.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from lahar_api.node import Node
from lahar_api.pod import Container, Pod, PodSpec
from lahar_api.quantities import Amounts, parse_amounts

# Resources of a container.
NUMBER = "volcano.sh/vgpu-number"
MEMORY = "volcano.sh/vgpu-memory"
MEMORY_PERCENTAGE = "volcano.sh/vgpu-memory-percentage"
CORES = "volcano.sh/vgpu-cores"
RESOURCES = frozenset({NUMBER, MEMORY, MEMORY_PERCENTAGE, CORES})

# The annotation in which the device plugin lists a node's cards.
REGISTER = "volcano.sh/node-vgpu-register"

# Annotations that a pod's author sets.
USE_MODELS, AVOID_MODELS = "nvidia.com/use-gputype", "nvidia.com/nouse-gputype"
USE_CARDS, AVOID_CARDS = "volcano.sh/vgpu-use-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid"
MODE = "volcano.sh/vgpu-mode"
GROUP_POLICY = "volcano.sh/vgpu-podgroup-policy"
REQUEST_ANNOTATIONS = (USE_MODELS, AVOID_MODELS, USE_CARDS, AVOID_CARDS, MODE, GROUP_POLICY)

# Annotations that a pod gets with its binding.
ASSIGNED = "volcano.sh/vgpu-ids-new"
TO_ALLOCATE = "volcano.sh/devices-to-allocate"  # The device plugin empties it, container by container.
ASSIGNED_NODE = "volcano.sh/vgpu-node"
ASSIGNED_TIME = "volcano.sh/vgpu-time"
BIND_TIME = "volcano.sh/bind-time"
BIND_PHASE = "volcano.sh/bind-phase"

HAMI_CORE = "hami-core"
ALLOCATING = "allocating"
WHOLE = 100  # Per cent.

# The device plugin reads its numbers as 32-bit integers. Its early versions wrote no mode.
_CARD = re.compile(r"([^,;]+),([0-9]{1,10}),([0-9]{1,10}),([^,]*),(true|false)(?:,([^,]*)(?:,.*)?)?")
_SHARE = re.compile(r"([^,]+),[^,]*,([0-9]{1,10}),([0-9]{1,10})")


class Card(NamedTuple):
    uuid: str
    slots: int  # How many containers may share it.
    memory: int
    model: str
    healthy: bool = True
    mode: str = HAMI_CORE


class Share(NamedTuple):
    """What one container gets of one card."""

    uuid: str
    memory: int
    cores: int


Assignment = tuple[tuple[Share, ...], ...]  # For each container, in the order of the pod's spec.


class ContainerRequest(NamedTuple):
    """So many different cards, and this much of each."""

    cards: int
    memory: int  # If 0, the percentage holds.
    percentage: int
    cores: int

    def memory_of(self, card: Card) -> int:
        return self.memory or max(1, card.memory * self.percentage // WHOLE)


class CardRequest(NamedTuple):
    containers: tuple[ContainerRequest, ...]  # One for each of the pod's, also for those that ask for no card.
    # An annotation may list tens of thousands, and each card of the cluster is tested against them.
    use_models: frozenset[str] = frozenset()
    avoid_models: frozenset[str] = frozenset()
    use_cards: frozenset[str] = frozenset()
    avoid_cards: frozenset[str] = frozenset()

    def accepts_model(self, model: str) -> bool:
        wanted = not self.use_models or _has_any(model, self.use_models)
        return wanted and not _has_any(model, self.avoid_models)

    def accepts(self, card: Card) -> bool:
        wanted = not self.use_cards or card.uuid in self.use_cards
        return wanted and card.uuid not in self.avoid_cards and self.accepts_model(card.model)


def cards_of(node: Node) -> tuple[Card, ...]:
    """Raise ValueError if the node's annotation cannot be read."""
    return _parse_cards(node.metadata.annotations.get(REGISTER, ""))


def format_cards(cards: tuple[Card, ...]) -> str:
    return "".join(f"{c.uuid},{c.slots},{c.memory},{c.model},{str(c.healthy).lower()},{c.mode}:" for c in cards)


def assignment_of(pod: Pod, key: str = ASSIGNED) -> Assignment:
    """Return what a bound pod was given. Raise ValueError if its annotation cannot be read."""
    form = "uuid,NVIDIA,memory,cores"
    return tuple(
        tuple(Share(each[1], int(each[2]), int(each[3])) for each in _entries(key, part, _SHARE, form))
        for part in pod.metadata.annotations.get(key, "").split(";")
    )


def format_assignment(assignment: Assignment) -> str:
    """The device plugin finds a container by its position, so one without cards keeps an empty place."""
    parts = ("".join(f"{each.uuid},NVIDIA,{each.memory},{each.cores}:" for each in shares) for shares in assignment)
    return ";".join(parts).rstrip(";")


def request_of(spec: PodSpec, annotations: Mapping[str, str]) -> CardRequest:
    """Raise ValueError for a request that Lahar or the device plugin cannot serve, and say why."""
    for container in spec.init_containers:
        if _asked_by(container):
            raise ValueError(f"init container {container.name} asks for a shared GPU, which only containers can have")
    if (mode := annotations.get(MODE, HAMI_CORE)) != HAMI_CORE:
        raise ValueError(f"its {MODE} is {mode[:64]!r}, and Lahar supports only {HAMI_CORE}")
    if annotations.get(GROUP_POLICY):
        raise ValueError(f"it has the annotation {GROUP_POLICY}, which Lahar does not support")
    models = (_listed(annotations.get(key, "").upper()) for key in (USE_MODELS, AVOID_MODELS))
    cards = (_listed(annotations.get(key, "")) for key in (USE_CARDS, AVOID_CARDS))
    return CardRequest(tuple(map(_container_request, spec.containers)), *models, *cards)


@lru_cache(maxsize=64)
def _listed(text: str) -> frozenset[str]:
    """Equal lists become one object, which `_has_any` finds without comparing their entries."""
    return frozenset(filter(None, map(str.strip, text.split(","))))


@lru_cache(maxsize=64)
def _has_any(model: str, parts: frozenset[str]) -> bool:
    name = model.upper()
    return any(part in name for part in parts)


def _container_request(container: Container) -> ContainerRequest:
    asked = _asked_by(container)
    if asked and NUMBER not in asked:
        # The kubelet would not call on the device plugin, which would then give this pod's cards to the next one.
        raise ValueError(f"container {container.name} asks for {min(asked)} without {NUMBER}")
    for name in (MEMORY_PERCENTAGE, CORES):
        if asked.get(name, 0) > WHOLE:
            raise ValueError(f"container {container.name} asks for {asked[name]} of {name}, and a card has {WHOLE}")
    get = asked.get
    return ContainerRequest(get(NUMBER, 0), get(MEMORY, 0), get(MEMORY_PERCENTAGE, WHOLE), get(CORES, 0))


def _asked_by(container: Container) -> Amounts:
    amounts = parse_amounts(container.resources.limits | container.resources.requests)
    return {name: amount for name, amount in amounts.items() if name in RESOURCES and amount > 0}


@lru_cache(maxsize=8192)
def _parse_cards(text: str) -> tuple[Card, ...]:
    entries = _entries(REGISTER, text, _CARD, "uuid,slots,memory,model,healthy,mode")
    cards = tuple(Card(e[1], int(e[2]), int(e[3]), e[4], e[5] == "true", e[6] or HAMI_CORE) for e in entries)
    if len({card.uuid for card in cards}) < len(cards):
        raise ValueError(f"annotation {REGISTER} lists a card twice")
    return cards


def _entries(key: str, text: str, pattern: re.Pattern[str], form: str) -> Iterator[re.Match[str]]:
    for entry in filter(None, map(str.strip, text.split(":"))):
        if not (match := pattern.fullmatch(entry)):
            raise ValueError(f"annotation {key} has the entry {entry[:100]!r}, which is not of the form {form}")
        yield match
