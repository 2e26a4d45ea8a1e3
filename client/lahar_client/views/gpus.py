"""A node's GPUs, whether pods get them whole, share them or claim them."""

from collections import defaultdict
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import NamedTuple

from lahar_api.pod import Pod
from lahar_api.quantities import Amounts
from lahar_api.shared_gpus import Share, assignment_of
from lahar_client.views.devices import DeviceId, NodeDevice
from lahar_client.views.holdings import gpus_in
from lahar_client.views.racks import NodeView


class Gpus(NamedTuple):
    model: str
    access: str  # How pods get them: whole, shared or claimed.
    total: int
    used: int
    free: int | None  # None if not every use is known.


def shares_by_card(pods: Iterable[Pod]) -> dict[str, list[Share]]:
    """Return them by the UUID of their card."""
    by_card = defaultdict(list)
    for pod in pods:
        with suppress(ValueError):  # The scheduler tells of an annotation that cannot be read.
            for share in (share for container in assignment_of(pod) for share in container):
                by_card[share.uuid].append(share)
    return by_card


def gpus_of_node(
    node: NodeView,
    devices: Iterable[NodeDevice],
    requested: Amounts,
    shared: Container[str],
    claimed: Container[DeviceId],
    *,
    sees_all_pods: bool,
    sees_all_claims: bool,
) -> list[Gpus]:
    """A shared card is used as soon as any of it is. Nothing is free on a node that takes no pods."""

    def of(model: str, access: str, total: int, used: int, *, is_known: bool, is_sound: bool = True) -> Gpus:
        free = max(total - used, 0) if is_sound and not node.barred else 0
        return Gpus(model or node.gpu_model, access, total, used, free if is_known else None)

    whole = gpus_in(node.capacity)
    found = [of("", "whole", whole, gpus_in(requested), is_known=sees_all_pods)] if whole else []
    found += (
        of(card.model, "shared", 1, int(card.uuid in shared), is_known=sees_all_pods, is_sound=card.healthy)
        for card in node.cards
    )
    found += (
        of(device.model, "claimed", 1, int(device.id in claimed), is_known=sees_all_claims, is_sound=not device.tainted)
        for device in devices
        if device.is_gpu
    )
    return found
