"""Filters that depend on the node alone. Their masks cover all rows, and are cached."""

from collections.abc import Iterable, Iterator

import numpy as np

from lahar_api.node import Node, Taint
from lahar_api.queue import QueueAffinity
from lahar_scheduler.causes import Cause
from lahar_scheduler.placement.checks import Check
from lahar_scheduler.policy import NodeGroupRules
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Mask, NodeTable, Rows
from lahar_scheduler.state.shapes import Shape

NODE_GROUP = "volcano.sh/nodegroup-name"
_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def is_allowed(cluster: Cluster, member: Member, row: int) -> bool:
    return all(check.passes[row] for check in node_checks(cluster, member))


def allowed_rows(cluster: Cluster, member: Member, rows: Rows) -> Rows:
    return usable_rows(cluster, [member], rows)


def usable_rows(cluster: Cluster, members: Iterable[Member], rows: Rows) -> Rows:
    """Return the rows that the node rules allow for at least one of the members, which are of one gang."""
    usable = np.zeros(cluster.nodes.size, np.bool_)
    for member in {member.shape: member for member in members}.values():
        usable |= np.logical_and.reduce([check.passes for check in node_checks(cluster, member)])
    narrowed: Rows = rows[usable[rows]]
    return narrowed


def node_checks(cluster: Cluster, member: Member) -> Iterator[Check]:
    nodes, shape, policy = cluster.nodes, member.shape, cluster.policy
    if shape.spec.resource_claims:
        refusal = "it has a ResourceClaim, which Lahar does not allocate"
        yield Check(Cause.UNSUPPORTED, refusal, np.zeros(nodes.size, np.bool_), about_the_pod=True)
    if policy.filters.node_affinity:
        yield Check(Cause.SELECTOR, "didn't match Pod's node affinity/selector", selected(nodes, shape))
    if policy.node_groups and policy.node_groups.filters:
        mask = _in_node_groups(nodes, queue_affinity(member, policy.node_groups), policy.node_groups)
        yield Check(Cause.NODE_GROUP, "were not in a node group of the queue", mask)
    cordon_tolerated = tolerates(shape, _CORDON)
    schedulable = nodes.derived(
        ("cordon", cordon_tolerated), lambda node: cordon_tolerated or not node.spec.unschedulable
    )
    yield Check(Cause.CORDON, "were unschedulable", schedulable)
    if policy.filters.taints:
        yield Check(Cause.TAINT, "had untolerated taint", tolerated(nodes, shape))


def selected(nodes: NodeTable, shape: Shape) -> Mask:
    labels, required = shape.spec.node_selector.items(), shape.spec.affinity.node_affinity.required

    def matches(node: Node) -> bool:
        meta = node.metadata
        return labels <= meta.labels.items() and (required is None or required.matches(meta.name, meta.labels))

    return nodes.derived(("selected", shape.selector_key), matches)


def tolerated(nodes: NodeTable, shape: Shape) -> Mask:
    return nodes.derived(("tolerated", shape.tolerations_key), lambda node: not barring_taints(node, shape))


def barring_taints(node: Node, shape: Shape) -> list[Taint]:
    return [taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule" and not tolerates(shape, taint)]


def tolerates(shape: Shape, taint: Taint) -> bool:
    return any(toleration.tolerates(taint) for toleration in shape.spec.tolerations)


def queue_affinity(member: Member, rules: NodeGroupRules) -> QueueAffinity | None:
    path = member.gang.queue.path if member.gang and member.gang.queue else []
    stated = (level.queue.spec.affinity for level in (path if rules.hierarchical else path[:1]))
    return next((affinity for affinity in stated if affinity and affinity != QueueAffinity()), None)


def _in_node_groups(nodes: NodeTable, affinity: QueueAffinity | None, rules: NodeGroupRules) -> Mask:
    if affinity is None:
        ungrouped: Mask = nodes.domains(NODE_GROUP)[0] == 0
        return ungrouped & (not rules.strict)
    near, apart = affinity.node_group_affinity, affinity.node_group_anti_affinity
    return nodes.having(NODE_GROUP, {*near.required, *near.preferred}.difference(apart.required).union(apart.preferred))
