"""Which nodes a pod's selectors, tolerations and spread constraints mean. Filters and scores both ask."""

import numpy as np

from lahar_api.node import Node, Taint
from lahar_scheduler.state.nodes import Floats, Mask, NodeTable, Rows
from lahar_scheduler.state.selections import Tally
from lahar_scheduler.state.signatures import PodRule, Signature


def selected(nodes: NodeTable, signature: Signature) -> Mask:
    labels, required = signature.spec.node_selector.items(), signature.spec.affinity.node_affinity.required

    def matches(node: Node) -> bool:
        meta = node.metadata
        return labels <= meta.labels.items() and (required is None or required.matches(meta.name, meta.labels))

    return nodes.derived(("selected", signature.selector_key), matches)


def tolerated(nodes: NodeTable, signature: Signature) -> Mask:
    return nodes.derived(("tolerated", signature.tolerations_key), lambda node: not barring_taints(node, signature))


def barring_taints(node: Node, signature: Signature) -> list[Taint]:
    return [
        taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule" and not signature.tolerates(taint)
    ]


def spread_rules(signature: Signature, when_unsatisfiable: str) -> list[PodRule]:
    return [rule for rule in signature.rules if rule.spread and rule.spread.when_unsatisfiable == when_unsatisfiable]


def counts_by_domain(nodes: NodeTable, label: str, tally: Tally, only: Mask | None = None) -> tuple[Rows, Floats]:
    """Return each row's domain, and the pods in each domain."""
    domains, bound = nodes.domains(label)
    if only is None:
        by_domain = tally.by_domain(label, domains, bound, nodes.version).copy()
    else:
        rows, counts = tally.arrays()
        by_domain = np.bincount(domains[rows], counts * only[rows], bound).astype(np.float64)
    by_domain[0] = 0
    return domains, by_domain


def counted_nodes(nodes: NodeTable, signature: Signature, rule: PodRule, rules: list[PodRule]) -> Mask:
    """Return the nodes that take part in a spread constraint."""
    counted: Mask = np.logical_and.reduce([nodes.domains(each.label)[0] > 0 for each in rules])
    if rule.spread and rule.spread.node_affinity_policy == "Honor":
        counted &= selected(nodes, signature)
    if rule.spread and rule.spread.node_taints_policy == "Honor":
        counted &= tolerated(nodes, signature)
    return counted
