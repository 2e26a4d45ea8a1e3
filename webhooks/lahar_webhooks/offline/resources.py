"""Kubernetes' rules for a container's requests and limits, beyond their form."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from lahar_api.findings import Finding, FindingType
from lahar_api.meta import Json
from lahar_api.quantities import STANDARD_RESOURCES, can_be_requested, is_extended, parse_quantity
from lahar_api.wording import did_you_mean


def resource_findings(path: str, resources: Json) -> Iterator[Finding]:
    requests, limits = _amounts(resources.get("requests")), _amounts(resources.get("limits"))
    for field, amounts in (("requests", requests), ("limits", limits)):
        for name, amount in amounts.items():
            if problem := _problem(name, amount):
                yield Finding(_path(path, field, name), problem)
    for name, request in requests.items():
        here, limit = _path(path, "requests", name), limits.get(name)
        is_exact = is_extended(name) or name.startswith("hugepages-")  # Such resources cannot be overcommitted.
        if is_exact and name not in limits:
            yield Finding(here, "needs a limit of the same amount; move it under limits", type=FindingType.REQUIRED)
        elif request is not None and limit is not None and (request != limit if is_exact else request > limit):
            rule = "must equal" if is_exact else "must not be above"
            yield Finding(here, f"{rule} its limit, {resources['limits'][name]}")


def _problem(name: str, amount: Fraction | None) -> str:
    if not can_be_requested(name):
        # "gpu" is much like "cpu", but is no misspelling of it.
        near = "" if "gpu" in name.lower() else did_you_mean(name, STANDARD_RESOURCES, likeness=0.6)
        hint = near or "; write cpu, memory, or a name in full, such as nvidia.com/gpu"
        return f"no container can ask for {name}{hint}"
    if amount and amount < 0:
        return "must not be negative"
    return "must be a whole number" if amount and is_extended(name) and amount.denominator != 1 else ""


def _amounts(given: object) -> dict[str, Fraction | None]:
    """What is no quantity is None here, and is reported by the schema."""
    amounts: dict[str, Fraction | None] = {}
    for name, quantity in given.items() if isinstance(given, dict) else ():
        amounts[name] = None
        with suppress(ValueError):
            amounts[name] = parse_quantity(str(quantity))
    return amounts


def _path(path: str, field: str, name: str) -> str:
    return f"{path}.{field}" + (f".{name}" if name.isidentifier() else f"[{name}]")
