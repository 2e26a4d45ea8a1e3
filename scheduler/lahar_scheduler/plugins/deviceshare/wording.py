"""A request for shared cards, in words."""

from lahar_api.shared_gpus import WHOLE, CardRequest, ContainerRequest
from lahar_api.wording import some_of


def described(request: CardRequest) -> str:
    """Write "8000 MiB and 30% of the cores on each of 2 cards"."""
    parts = [_of_container(each) for each in request.containers if each.cards]
    return parts[0] if len(parts) == 1 else f"its {len(parts)} containers ({some_of(parts)})"


def _of_container(request: ContainerRequest) -> str:
    memory = f"{request.memory} MiB" if request.memory else f"{_part(request.percentage)} the memory"
    cores = f" and {_part(request.cores)} the cores" if request.cores else ""
    return f"{memory}{cores} on {'one card' if request.cards == 1 else f'each of {request.cards} cards'}"


def _part(percentage: int) -> str:
    return "all" if percentage == WHOLE else f"{percentage}% of"
