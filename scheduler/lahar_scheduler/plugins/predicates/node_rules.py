"""Kubernetes' filters that depend on the node alone: selectors and taints."""

from collections import Counter
from functools import partial

from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.placement.matching import barring_taints, selected, tolerated
from lahar_scheduler.state.nodes import NodeTable, Rows
from lahar_scheduler.state.signatures import Signature

_NODES_SAMPLED = 100


def selector_check(nodes: NodeTable, signature: Signature) -> Check:
    remedy = "Widen the pod's nodeSelector or node affinity, or label more nodes."
    return Check(Cause.SELECTOR, "didn't match Pod's node affinity/selector", remedy, selected(nodes, signature))


def taint_check(nodes: NodeTable, signature: Signature) -> Check:
    remedy, detail = "Add a toleration, or remove the taint.", partial(_commonest_taint, nodes, signature)
    return Check(Cause.TAINT, "had untolerated taint", remedy, tolerated(nodes, signature), detail=detail)


def _commonest_taint(nodes: NodeTable, signature: Signature, rows: Rows) -> str:
    sample = [nodes.objects[row] for row in rows[:_NODES_SAMPLED].tolist()]
    counts = Counter(taint.key for node in sample if node for taint in barring_taints(node, signature))
    commonest = min(counts, key=lambda key: (-counts[key], key))
    return f" {commonest}" if counts[commonest] >= len(sample) else f" {commonest} or another"
