"""The discovery configuration, in the form of Volcano's `volcano-controller.conf`."""

import re
from dataclasses import dataclass, field

import msgspec

from lahar_api.meta import Json, Model
from lahar_api.yaml_text import yaml_document

LABEL_SOURCE = "label"
MAX_TYPE_NAME = 20


@dataclass(frozen=True)
class DiscoverySettings:
    enabled: bool = False
    # By topology type: its node labels, from tier 1 upwards.
    tiers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Types that are written wrongly. Their HyperNodes stay, so that a slip does not strand running jobs.
    skipped: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


class _Source(Model, frozen=True):
    source: str
    enabled: bool = False
    config: Json = {}


class _File(Model, frozen=True):
    network_topology_discovery: tuple[_Source, ...] = ()


class _Level(Model, frozen=True):
    node_label: str


class _LabelConfig(Model, frozen=True):
    network_topology_types: dict[str, tuple[_Level, ...]]


def read_settings(text: str | bytes) -> DiscoverySettings:
    """Raise ValueError, with the place and the cause, if the file is wrong."""
    document = yaml_document(text, has_secrets=True)  # A source can have credentials.
    sources = msgspec.convert(document, _File).network_topology_discovery
    warnings = _unknown(document, "networkTopologyDiscovery")
    for written in document.get("networkTopologyDiscovery", ()):
        warnings += _unknown(written, "source", "enabled", "config", "interval", "credentials")
    warnings += [
        f"discovery source {each.source!r} is not supported; only {LABEL_SOURCE!r} is"
        for each in sources
        if each.enabled and each.source != LABEL_SOURCE
    ]
    configs = [each.config for each in sources if each.enabled and each.source == LABEL_SOURCE]
    if not configs:
        return DiscoverySettings(warnings=tuple(warnings))
    if len(configs) > 1:
        raise ValueError(f"source {LABEL_SOURCE!r} is enabled twice; put all its types under one entry")
    try:
        types = msgspec.convert(configs[0], _LabelConfig).network_topology_types
    except msgspec.ValidationError as error:
        raise ValueError(f"config of source {LABEL_SOURCE!r}: {error}") from None
    warnings += _unknown(configs[0], "networkTopologyTypes")

    tiers: dict[str, tuple[str, ...]] = {}
    skipped = set()
    for written_name, levels in types.items():
        name, labels = re.sub("[^a-z0-9-]", "-", written_name.lower()), [level.node_label for level in levels]
        if fault := _fault(name, labels, tiers):
            warnings.append(f"topology type {written_name!r} is skipped: {fault}")
            skipped.add(name)
        else:
            tiers[name] = tuple(reversed(labels[:-1]))  # The last level is the node itself.
    return DiscoverySettings(True, tiers, frozenset(skipped - tiers.keys()), tuple(warnings))


def _fault(name: str, labels: list[str], earlier: dict[str, tuple[str, ...]]) -> str | None:
    if len(name) > MAX_TYPE_NAME:
        return f"its name is over {MAX_TYPE_NAME} characters"
    if name in earlier:
        return f"an earlier type is also written {name!r} in the names of HyperNodes"
    if len(set(labels)) < len(labels):
        return "it lists a label twice"
    if len(labels) < 2:
        return "it needs a label above the last one, which stands for the node itself"
    return None


def _unknown(mapping: Json, *known: str) -> list[str]:
    return [f"key {key!r} is not known, and has no effect" for key in mapping if key not in known]
