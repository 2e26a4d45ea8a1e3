"""The HyperNodes that the nodes' labels describe, and the changes that lead there."""

import hashlib
from base64 import b32encode
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from lahar_api.hypernode import ExactMatch, HyperNode, HyperNodeSpec, Member, MemberSelector
from lahar_api.kinds import HYPER_NODE, NODE
from lahar_api.meta import to_json
from lahar_api.node import Node
from lahar_kube.changes import Change, Create, Delete, Patch
from lahar_kube.store import Store
from lahar_operator.hypernodes.settings import LABEL_SOURCE, DiscoverySettings

SOURCE = "volcano.sh/network-topology-source"
_SUFFIX_LENGTH = 5


class Domain(NamedTuple):
    topology: str
    tier: int
    label: str
    value: str

    @property
    def name_prefix(self) -> str:
        return f"hypernode-{self.topology}-tier{self.tier}-"


def discover(settings: DiscoverySettings, store: Store) -> list[Change]:
    if not settings.enabled:
        return []
    nodes, children = _domains(settings, store.all(NODE))
    domains = sorted(nodes.keys() | children.keys())
    ours = {each.key: each for each in store.all(HYPER_NODE) if each.metadata.labels.get(SOURCE) == LABEL_SOURCE}
    names = _names(domains, ours, store)

    changes: list[Change] = []
    for domain in domains:
        members = [Member("Node", _exactly(name)) for name in sorted(nodes[domain])]
        members += [Member("HyperNode", _exactly(name)) for name in sorted(names[child] for child in children[domain])]
        spec = HyperNodeSpec(domain.tier, domain.label, tuple(members))
        present = ours.pop(names[domain], None)
        if present is None:
            metadata = {"name": names[domain], "labels": {domain.label: domain.value, SOURCE: LABEL_SOURCE}}
            changes.append(Create(HYPER_NODE, {"metadata": metadata, "spec": to_json(spec)}))
        elif present.spec != spec:
            changes.append(Patch(HYPER_NODE, present, {"spec": to_json(spec)}))
    kept = tuple(f"hypernode-{topology}-tier" for topology in settings.skipped)
    surplus = [each for name, each in sorted(ours.items()) if not (name.startswith(kept) or each.metadata.deleting)]
    return changes + [Delete(HYPER_NODE, each) for each in surplus]


def _domains(
    settings: DiscoverySettings, nodes: Iterable[Node]
) -> tuple[dict[Domain, list[str]], dict[Domain, set[Domain]]]:
    """Return the nodes and the domains directly below each domain. A node climbs until it lacks a label."""
    leaves: dict[Domain, list[str]] = defaultdict(list)
    children: dict[Domain, set[Domain]] = defaultdict(set)
    for node in nodes:
        for topology, labels in settings.tiers.items():
            below = None
            for tier, label in enumerate(labels, start=1):
                if not (value := node.metadata.labels.get(label)):
                    break
                domain = Domain(topology, tier, label, value)
                if below:
                    children[domain].add(below)
                else:
                    leaves[domain].append(node.key)
                below = domain
    return leaves, children


def _names(domains: list[Domain], ours: dict[str, HyperNode], store: Store) -> dict[Domain, str]:
    """A domain keeps the name that it has. A new name is a hash, so that a repeated create cannot make a twin."""
    existing = {
        (name[:-_SUFFIX_LENGTH], label, value): name
        for name in sorted(ours, reverse=True)
        for label, value in ours[name].metadata.labels.items()
    }
    names: dict[Domain, str] = {}
    taken: set[str] = set()
    for domain in domains:
        name = existing.get((domain.name_prefix, domain.label, domain.value))
        if name is None or name in taken:
            candidates = (domain.name_prefix + _suffix(domain, attempt) for attempt in count())
            name = next(each for each in candidates if each not in taken and not store.latest(HYPER_NODE, each))
        names[domain] = name
        taken.add(name)
    return names


def _suffix(domain: Domain, attempt: int) -> str:
    digest = hashlib.sha256(f"{domain.label}={domain.value} {attempt}".encode()).digest()
    return b32encode(digest).decode().lower()[:_SUFFIX_LENGTH]


def _exactly(name: str) -> MemberSelector:
    return MemberSelector(ExactMatch(name))
