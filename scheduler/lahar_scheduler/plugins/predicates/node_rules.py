"""Kubernetes' filters that depend on the node alone: selectors and taints."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from lahar_api.node import Node, Taint
from lahar_api.selectors import Requirement
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.placement.matching import barring_taints, selected, tolerated
from lahar_scheduler.plugins.predicates.wording import NodeLabels, as_requirements, requirement_text
from lahar_scheduler.state.nodes import NodeTable, Rows
from lahar_scheduler.state.signatures import Signature

_NODES_SAMPLED = 100
_MOST_NAMED = 3
_MOST_LOOKED_UP = 16
_NAME = "metadata.name"


def selector_check(nodes: NodeTable, labels: NodeLabels, signature: Signature) -> Check:
    refusal = "didn't match Pod's node affinity/selector"
    remedy = "Widen the pod's nodeSelector or node affinity, or label more nodes."
    detail = partial(_unmet_requirements, nodes, labels, signature)
    return Check(Cause.SELECTOR, refusal, remedy, selected(nodes, signature), detail=detail)


def taint_check(nodes: NodeTable, signature: Signature) -> Check:
    remedy = "Have the taint removed or, if those nodes are meant for such pods, add a toleration."
    detail = partial(_commonest_taints, nodes, signature)
    return Check(Cause.TAINT, "had untolerated taint", remedy, tolerated(nodes, signature), detail=detail)


def _unmet_requirements(nodes: NodeTable, labels: NodeLabels, signature: Signature, rows: Rows) -> str:
    """One that no node meets is likely a typing error, so it is named alone."""
    counts = Counter(each for node in _sample(nodes, rows) for each in _unmet(node, signature))
    hints = {each: "" if each.key == _NAME else labels.hint(each) for each, _ in counts.most_common(_MOST_LOOKED_UP)}
    named = [each for each in hints if hints[each]] or list(hints)
    return _one_of([requirement_text(each) + hints[each] for each in named]) or " (it has only empty terms)"


def _unmet(node: Node, signature: Signature) -> Iterator[Requirement]:
    meta, required = node.metadata, signature.spec.affinity.node_affinity.required
    yield from (each for each in as_requirements(signature.spec.node_selector) if not each.matches(meta.labels))
    if required and not required.matches(meta.name, meta.labels):
        for term in required.node_selector_terms or ():
            yield from (each for each in term.match_expressions if not each.matches(meta.labels))
            yield from (each for each in term.match_fields if not each.matches({_NAME: meta.name}))


def _commonest_taints(nodes: NodeTable, signature: Signature, rows: Rows) -> str:
    counts = Counter(_taint_text(taint) for node in _sample(nodes, rows) for taint in barring_taints(node, signature))
    return _one_of(sorted(counts, key=lambda text: (-counts[text], text)))


def _taint_text(taint: Taint) -> str:
    return f"{taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}"


def _sample(nodes: NodeTable, rows: Rows) -> Iterator[Node]:
    return filter(None, (nodes.objects[row] for row in rows[:_NODES_SAMPLED].tolist()))


def _one_of(texts: list[str]) -> str:
    return " " + " or ".join([*texts[:_MOST_NAMED], *["another"] * (len(texts) > _MOST_NAMED)]) if texts else ""
