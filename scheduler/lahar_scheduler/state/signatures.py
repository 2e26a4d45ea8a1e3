"""Signatures: what pods with equal requirements have in common, worked out once."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

import msgspec

from lahar_api.affinity import PodAffinityTerm, SpreadConstraint
from lahar_api.limits import MAX_LABELS, MAX_POD_RULES
from lahar_api.node import Taint
from lahar_api.oversize import pod_excess
from lahar_api.pod import Pod, PodSpec
from lahar_api.quantities import PODS, Amounts
from lahar_api.requests import pod_requests
from lahar_api.selectors import LabelSelector, Requirement
from lahar_scheduler.state.nodes import LARGEST_AMOUNT

ANY_ADDRESS = "0.0.0.0"

encode = msgspec.msgpack.Encoder(order="deterministic").encode


class PodTest(msgspec.Struct, frozen=True):
    """Which pods a rule is about."""

    labels: LabelSelector | None
    namespaces: tuple[str, ...]
    namespace_labels: LabelSelector | None = None

    def matches(self, pod: Pod, labels_of_namespace: Mapping[str, Mapping[str, str]]) -> bool:
        if self.labels is None or not self.labels.matches(pod.metadata.labels):
            return False
        return self.covers(pod.metadata.namespace, labels_of_namespace)

    def covers(self, namespace: str, labels_of_namespace: Mapping[str, Mapping[str, str]]) -> bool:
        return namespace in self.namespaces or bool(
            self.namespace_labels and self.namespace_labels.matches(labels_of_namespace.get(namespace, {}))
        )


@dataclass(frozen=True, slots=True)
class PodRule:
    """A pod's rule about the pods that pass all of `tests`, within each domain of a node label."""

    kind: Literal["needs", "repels", "prefers", "spreads"]
    label: str
    tests: tuple[PodTest, ...] = field(compare=False)
    key: bytes  # Of the tests.
    weight: int = 0
    spread: SpreadConstraint | None = None


@dataclass(frozen=True, slots=True)
class HostPort:
    protocol: str
    number: int
    address: str


class MetadataKeys(NamedTuple):
    """The labels and annotations that plugins read. Pods that differ in one of them have different signatures."""

    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()

    def pick(self, pod: Pod) -> tuple[dict[str, str], dict[str, str]]:
        labels, notes = pod.metadata.labels, pod.metadata.annotations
        return (
            {key: labels[key] for key in self.labels if key in labels} if self.labels else {},
            {key: notes[key] for key in self.annotations if key in notes} if self.annotations else {},
        )


class Signature:
    def __init__(self, key: bytes, pod: Pod, read: MetadataKeys) -> None:
        spec = pod.spec
        self.key = key
        self.spec = spec
        self.users = 0
        asked = {name: min(amount, 2 * LARGEST_AMOUNT) for name, amount in pod_requests(pod).items()}
        self.best_effort = not (asked or spec.resource_claims)
        self.requests: Amounts = asked | {PODS: 1}
        self.excess = next(pod_excess(pod), None)  # A limit that it is past, so that no gang starts with it.
        self.ports = _host_ports(spec)
        self.rules = _pod_rules(pod)
        self.selector_key = encode((spec.node_selector, spec.affinity.node_affinity))
        self.tolerations_key = encode(spec.tolerations)
        self.labels, self.annotations = read.pick(pod)
        self.has_devices = False  # Some `DeviceTracker` serves it.
        self._base: Signature | None = None
        self._charged: dict[frozenset[tuple[str, int]], Signature] = {}

    @property
    def base(self) -> "Signature":
        """The signature without charges."""
        return self._base or self

    def charged(self, charges: Amounts) -> "Signature":
        """Return the signature of such pods whose devices count for these amounts, besides their requests."""
        base, key = self.base, frozenset(charges.items())
        if not charges:
            return base
        if (found := base._charged.get(key)) is None:
            found = base._charged[key] = copy(base)
            found.key, found._base = base.key + encode(charges), base
            found.requests = base.requests | {name: min(n, 2 * LARGEST_AMOUNT) for name, n in charges.items()}
        return found

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.spec.tolerations)


def signature_key(pod: Pod, read: MetadataKeys) -> bytes:
    spec, affinity = pod.spec, pod.spec.affinity
    parts: list[object] = [spec.containers, spec.init_containers, spec.resources, spec.overhead, spec.host_network]
    parts += [spec.node_selector, affinity, spec.tolerations, read.pick(pod)]
    if spec.resource_claims:
        parts += [pod.metadata.namespace, spec.resource_claims]
    if (statuses := pod.status.all_containers) and any(status.resources for status in statuses):
        parts.append(pod_requests(pod))
    if len(pod.metadata.labels) > MAX_LABELS:
        parts.append([each.message for each in pod_excess(pod)])
    if _has_rules(spec):
        # Making the rules is slow, and the usual ones follow from the spec and the namespace.
        rules = pod.metadata.namespace if _has_only_usual_rules(spec) else [rule.key for rule in _pod_rules(pod)]
        parts += [spec.topology_spread_constraints, rules]
    return encode(parts)


def _has_rules(spec: PodSpec) -> bool:
    return bool(spec.affinity.pod_terms or spec.topology_spread_constraints)


def _has_only_usual_rules(spec: PodSpec) -> bool:
    """Whether all are about the pod's own namespace, and none reads the pod's own labels."""
    for term in spec.affinity.pod_terms:
        if term.namespaces or term.namespace_selector or term.match_label_keys or term.mismatch_label_keys:
            return False
    return not any(constraint.match_label_keys for constraint in spec.topology_spread_constraints)


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    sidecars = (container for container in spec.init_containers if container.restart_policy == "Always")
    return tuple(
        HostPort(port.protocol, number, port.host_ip or ANY_ADDRESS)
        for container in (*spec.containers, *sidecars)
        for port in container.ports
        if (number := port.host_port or (port.container_port if spec.host_network else 0))
    )


def _pod_rules(pod: Pod) -> tuple[PodRule, ...]:
    """A pod that is past the limit may have a node all the same. Then its preferences are the last to count."""
    return tuple(islice(_all_rules(pod), MAX_POD_RULES)) if _has_rules(pod.spec) else ()


def _all_rules(pod: Pod) -> Iterator[PodRule]:
    near, apart = pod.spec.affinity.pod_affinity, pod.spec.affinity.pod_anti_affinity
    # In Kubernetes a neighbour counts for required affinity only if it passes all of the terms.
    needed = tuple(_term_test(pod, term) for term in near.required[:MAX_POD_RULES])
    key = encode(needed)
    yield from (PodRule("needs", term.topology_key, needed, key, weight=1) for term in near.required)
    for term in apart.required:
        tests = (_term_test(pod, term),)
        yield PodRule("repels", term.topology_key, tests, encode(tests))
    for constraint in pod.spec.topology_spread_constraints:
        labels = _narrowed(constraint.label_selector, pod, constraint.match_label_keys, ())
        # Here, unlike anywhere else, Kubernetes counts no pod for an empty selector.
        tests = (PodTest(labels if labels and not labels.empty else None, (pod.metadata.namespace,)),)
        yield PodRule("spreads", constraint.topology_key, tests, encode(tests), spread=constraint)
    for sign, preferences in ((1, near.preferred), (-1, apart.preferred)):
        for preferred in preferences:
            term = preferred.pod_affinity_term
            tests = (_term_test(pod, term),)
            yield PodRule("prefers", term.topology_key, tests, encode(tests), sign * preferred.weight)


def _term_test(pod: Pod, term: PodAffinityTerm) -> PodTest:
    labels = _narrowed(term.label_selector, pod, term.match_label_keys, term.mismatch_label_keys)
    own = () if term.namespaces or term.namespace_selector else (pod.metadata.namespace,)
    return PodTest(labels, term.namespaces or own, term.namespace_selector)


def _narrowed(
    selector: LabelSelector | None, pod: Pod, same: tuple[str, ...], different: tuple[str, ...]
) -> LabelSelector | None:
    """Add what the API server adds for `matchLabelKeys`, so that a template reads like its pods."""
    if selector is None:
        return None
    labels, stated = pod.metadata.labels, selector.match_expressions
    if not pod.metadata.uid:
        # A dry run has added the values of the one replica that it was made for.
        stated = tuple(each for each in stated if each.key not in (*same, *different))
    merged = {(each.key, each.operator) for each in stated}
    added = (
        Requirement(key, operator, (labels[key],))
        for operator, keys in (("In", same), ("NotIn", different))
        for key in keys
        if key in labels and (key, operator) not in merged
    )
    return LabelSelector(selector.match_labels, tuple(dict.fromkeys((*stated, *added))))
