"""Which nodes a pod's selectors, tolerations and spread constraints mean. Filters and scores both ask."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from lahar_api.node import Node, Taint
from lahar_api.selectors import LabelSelector, NodeSelectorTerm
from lahar_scheduler.state.nodes import Floats, Mask, NodeTable, Rows
from lahar_scheduler.state.selections import Tally
from lahar_scheduler.state.signatures import PodRule, Signature


def selected(nodes: NodeTable, signature: Signature) -> Mask:
    def compute() -> Mask:
        mask = nodes.matching(LabelSelector(signature.spec.node_selector))
        if required := signature.spec.affinity.node_affinity.required:
            terms = (in_term(nodes, term) for term in required.node_selector_terms or ())
            mask &= reduce(np.logical_or, terms, np.zeros(nodes.size, np.bool_))
        return mask

    return nodes.computed(("selected", signature.selector_key), compute)


def in_term(nodes: NodeTable, term: NodeSelectorTerm) -> Mask:
    """A term with no requirement matches no node."""
    mask = np.full(nodes.size, bool(term.match_expressions or term.match_fields))
    for requirement in term.match_expressions:
        mask &= nodes.meeting(requirement)
    for field in term.match_fields:
        # Kubernetes allows only these two tests, and only of the name.
        named = nodes.named(field.values if field.key == "metadata.name" else ())
        mask &= {"In": named, "NotIn": ~named}.get(field.operator, False)
    return mask


def tolerated(nodes: NodeTable, signature: Signature) -> Mask:
    def compute() -> Mask:
        return np.logical_not(nodes.by_taints(lambda taints: sum(_bars(taint, signature) for taint in taints)))

    return nodes.computed(("tolerated", signature.tolerations_key), compute)


def barring_taints(node: Node, signature: Signature) -> list[Taint]:
    return [taint for taint in node.spec.taints if _bars(taint, signature)]


def _bars(taint: Taint, signature: Signature) -> bool:
    return taint.effect != "PreferNoSchedule" and not signature.tolerates(taint)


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


class CountedNodes(NamedTuple):
    all: Mask
    one_in_each_domain: Mask


def counted_nodes(nodes: NodeTable, signature: Signature, rule: PodRule, rules: list[PodRule]) -> CountedNodes:
    """Return the nodes that take part in a spread constraint."""
    assert rule.spread
    labels = tuple(each.label for each in rules)
    selector = signature.selector_key if rule.spread.node_affinity_policy == "Honor" else None
    tolerations = signature.tolerations_key if rule.spread.node_taints_policy == "Honor" else None
    key = "counted", labels, selector, tolerations

    def compute() -> Mask:
        mask: Mask = np.logical_and.reduce([nodes.domains(label)[0] > 0 for label in labels])
        if selector:
            mask &= selected(nodes, signature)
        if tolerations:
            mask &= tolerated(nodes, signature)
        return mask

    def one_in_each_domain() -> Mask:
        rows = np.flatnonzero(counted)
        return nodes.mask_of(rows[np.unique(nodes.domains(rule.label)[0][rows], return_index=True)[1]])

    counted = nodes.computed(key, compute)
    return CountedNodes(counted, nodes.computed((key, rule.label), one_in_each_domain))
