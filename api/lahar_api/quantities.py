"""Kubernetes quantities, and resource lists as integers: whole units, or for CPU and a few others thousandths."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

_NUMBER = r"(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
QUANTITY_PATTERN = rf"^{_NUMBER}(([KMGTPE]i)|[numkMGTPE]|([eE]{_NUMBER}))?$"

Quantity = Annotated[
    str | int | float, Meta(extra_json_schema={"x-kubernetes-int-or-string": True, "pattern": QUANTITY_PATTERN})
]
ResourceList = dict[str, Quantity]
Amounts = dict[str, int]

CPU, MEMORY, PODS = "cpu", "memory", "pods"
STANDARD_RESOURCES = (CPU, MEMORY, "ephemeral-storage")

_LARGEST = 2**63 - 1
_SYNTAX = re.compile(r"([+-]?(?:[0-9]{1,64}(?:\.[0-9]{0,64})?|\.[0-9]{1,64}))(?:[eE]([+-]?[0-9]{1,3})|([A-Za-z]{0,2}))")
_BINARY = {f"{prefix}i": 1024 ** (power + 1) for power, prefix in enumerate("KMGTPE")}
_DECIMAL = {suffix: Fraction(1000) ** (power - 3) for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"])}
_SUFFIXES: dict[str, Fraction | int] = {**_BINARY, **_DECIMAL}
_IN_THOUSANDTHS = frozenset({CPU, "requests.cpu", "limits.cpu"})
# Capacities of devices that are counted in bytes or bits. Thousandths of them would overflow the scheduler's integers.
_LARGE_CAPACITY = re.compile("memory|vram|storage|disk|size|bytes|bandwidth", re.IGNORECASE)


def parse_quantity(quantity: Quantity) -> Fraction:
    """Return the exact value, capped as Kubernetes caps it. Raise ValueError for anything else."""
    match = _SYNTAX.fullmatch(str(quantity).strip())
    if not match or (match[3] or "") not in _SUFFIXES:
        raise ValueError(f"{quantity!r} is not a quantity; write one like 500m, 2 or 16Gi")
    scale = Fraction(10) ** int(match[2]) if match[2] else _SUFFIXES[match[3]]
    return max(Fraction(-_LARGEST), min(Fraction(match[1]) * scale, Fraction(_LARGEST)))


@lru_cache(maxsize=4096)
def counts_thousandths(resource: str) -> bool:
    """Whether it is CPU, or a capacity of a class's devices that pods may take fractions of."""
    capacity, is_of_devices, _ = resource.partition(".deviceclass/")
    return resource in _IN_THOUSANDTHS or bool(is_of_devices and not _LARGE_CAPACITY.search(capacity))


@lru_cache(maxsize=4096)
def parse_amount(resource: str, quantity: Quantity) -> int:
    """Return the quantity in the resource's unit, rounded up as the kubelet rounds it."""
    return math.ceil(parse_quantity(quantity) * (1000 if counts_thousandths(resource) else 1))


def parse_amounts(resources: Mapping[str, Quantity]) -> Amounts:
    return {resource: parse_amount(resource, quantity) for resource, quantity in resources.items()}


def format_amount(resource: str, amount: int) -> str:
    if counts_thousandths(resource):
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and counts_bytes(resource):
        for suffix, unit in reversed(_BINARY.items()):
            if amount % unit == 0:
                return f"{amount // unit}{suffix}"
    return str(amount)


def format_cores(millicores: int) -> str:
    """Write CPU as people say it: 1.5, not 1500m."""
    return f"{millicores / 1000:.3f}".rstrip("0").rstrip(".")


def format_amounts(amounts: Mapping[str, int]) -> ResourceList:
    return {resource: format_amount(resource, amount) for resource, amount in sorted(amounts.items())}


def counts_bytes(resource: str) -> bool:
    name = resource.removeprefix("requests.").removeprefix("limits.")
    return name in (MEMORY, "storage", "ephemeral-storage") or name.startswith(("hugepages-", "memory.deviceclass/"))


def can_be_requested(resource: str) -> bool:
    """Whether Kubernetes lets a container ask for a resource of that name."""
    return "/" in resource or resource in STANDARD_RESOURCES or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    """Whether the resource is one that Kubernetes itself does not define, such as `nvidia.com/gpu`."""
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def add_to(total: Amounts, amounts: Mapping[str, int], times: int = 1) -> None:
    for resource, amount in amounts.items():
        if resource in total:  # Quicker than `get`, and this is the scheduler's busiest loop.
            total[resource] += amount * times
        else:
            total[resource] = amount * times


def raise_to(total: Amounts, amounts: Mapping[str, int]) -> None:
    """Make each entry of `total` at least that of `amounts`."""
    for resource, amount in amounts.items():
        total[resource] = max(total.get(resource, 0), amount)


def sum_of(parts: Iterable[Mapping[str, int]]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        add_to(total, part)
    return total
