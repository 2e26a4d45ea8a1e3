"""`resource-strategy-fit`: packs or spreads each resource, and keeps pods that need no devices away from them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lahar_api.annotations import STRATEGY_WEIGHTS, parse_strategy_weights
from lahar_api.podgroup import Wait
from lahar_api.quantities import CPU, MEMORY
from lahar_scheduler.causes import Cause
from lahar_scheduler.configuration_file import Arguments, PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Filters, FullnessWeights, Headroom, Packing, Scores
from lahar_scheduler.placement.fullness import packing_weights
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.nodes import Floats, Integers, Mask, Rows
from lahar_scheduler.state.signatures import MetadataKeys, Signature

_TYPE = "volcano.sh/resource-strategy-scoring-type"
_SIGNS = {"MostAllocated": 1, "LeastAllocated": -1}


class Settings(NamedTuple):
    strategy: Packing
    scarce: Packing | None  # Nodes that have these resources score lower.
    kept_per_idle_unit: dict[str, dict[str, float]]  # What each idle device keeps from pods that do not ask for it.


class ResourceStrategyFit(Plugin[Settings], Scores, Filters):
    name = "resource-strategy-fit"

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        arguments = entry.arguments
        return Settings(_strategy(arguments), _scarce(arguments.nested("sra")), _kept(arguments.nested("proportional")))

    def metadata_keys(self) -> MetadataKeys:
        return MetadataKeys(annotations=(_TYPE, STRATEGY_WEIGHTS))

    def fullness(self, signature: Signature) -> FullnessWeights:
        packing = self.settings.strategy
        with suppress(ValueError):  # The gang gets an event for it when it starts.
            packing = Packing(packing.weight, _own_strategy(signature) or packing.resources)
        return FullnessWeights(packing_weights(packing, signature.requests))

    def node_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        nodes, scarce = self.cluster.nodes, self.settings.scarce
        if scarce is None or not any(map(nodes.total.get, scarce.resources)):
            return None
        score = np.zeros(len(rows))
        for name, weight in packing_weights(scarce, dict.fromkeys(scarce.resources, 1)).items():
            if nodes.total.get(name):
                score -= weight * (nodes.column(name).capacity.take(rows) > 0)
        return score

    def headroom(self) -> Headroom | None:
        return _ForDevices(kept) if (kept := self.settings.kept_per_idle_unit) else None

    def ignored_annotations(self, gang: Gang, members: Sequence[Member]) -> list[str]:
        problems = []
        for signature in dict.fromkeys(member.signature for member in members):
            try:
                if _own_strategy(signature) and not self.is_on("enableNodeOrder"):
                    problems.append(f"{_TYPE} is ignored: the scheduler's configuration lacks {self.name}")
            except ValueError as error:
                problems.append(f"the resource-strategy annotations are ignored: {error}")
        return list(dict.fromkeys(problems))


class _ForDevices(NamedTuple):
    per_idle_unit: dict[str, dict[str, float]]

    def kept(self, signature: Signature, resource: str, free: Callable[[str], Integers]) -> Integers | None:
        if not self.per_idle_unit.keys().isdisjoint(signature.requests):
            return None
        largest: Floats = np.max([free(name) * each.get(resource, 0) for name, each in self.per_idle_unit.items()], 0)
        return largest.astype(np.int64)

    def explain(self, progress: str) -> Wait:
        message = f"{progress}: the free room is kept for pods that ask for {' or '.join(self.per_idle_unit)}"
        return Wait(Cause.RESOURCES, message, "Add nodes without such devices, or lower resourceProportion.")


def _own_strategy(signature: Signature) -> dict[str, float]:
    """Return the weights that the pod's annotations ask for, if any. Raise ValueError if they make no sense."""
    kind, weights = signature.annotations.get(_TYPE, ""), signature.annotations.get(STRATEGY_WEIGHTS, "")
    if not (kind or weights):
        return {}
    if kind not in _SIGNS:
        raise ValueError(f"{_TYPE} must be {' or '.join(_SIGNS)}, not {kind[:64]!r}")
    try:
        table = parse_strategy_weights(weights) or {CPU: 1.0, MEMORY: 1.0}
    except ValueError as error:
        raise ValueError(f"{STRATEGY_WEIGHTS} {error}") from error
    return {name: _SIGNS[kind] * weight for name, weight in table.items()}


def _strategy(arguments: Arguments) -> Packing:
    table = arguments.nested("resources")
    resources = {}
    for name in table.listed():
        entry = table.nested(name)
        if (kind := entry.get("type", "LeastAllocated")) not in _SIGNS:
            entry.warn("type", f"type is {kind!r} but must be MostAllocated or LeastAllocated; LeastAllocated is used")
        resources[name] = _SIGNS.get(kind, -1) * entry.get("weight", 1.0)
    return Packing(arguments.get("resourceStrategyFitWeight", 10.0), resources or {CPU: -1, MEMORY: -1})


def _scarce(arguments: Arguments) -> Packing | None:
    weights = arguments.nested("resourceWeight")
    resources = {name: weights.get(name, 1.0) for name in arguments.names("resources")}
    packing = Packing(arguments.get("weight", 1.0), resources)
    return packing if arguments.get("enable", False) else None


def _kept(arguments: Arguments) -> dict[str, dict[str, float]]:
    ratios = arguments.nested("resourceProportion")
    kept = {
        name: {CPU: 1000 * ratios.get(f"{name}.cpu", 1.0), MEMORY: 1e9 * ratios.get(f"{name}.memory", 1.0)}
        for name in arguments.names("resources")
    }
    return kept if arguments.get("enable", False) else {}
