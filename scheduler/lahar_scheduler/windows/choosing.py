"""Which of the nodes that match a Reservation it gets: ones that are close together, and free by its start."""

import math
from collections import Counter
from collections.abc import Set

from lahar_api.node import Node
from lahar_api.reservation import Allotment
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member, requests_of
from lahar_scheduler.state.network import Domain
from lahar_scheduler.state.nodes import DOWN_TAINTS
from lahar_scheduler.windows.clearing import was_placed_by_lahar
from lahar_scheduler.windows.window import stated_end

_UNUSABLE_TAINTS = {*DOWN_TAINTS, "node-role.kubernetes.io/control-plane"}
_PARTS_OF_A_NODE = 5  # Coarse enough that the daemons on every node make no difference.
_WORSE_THAN_EVICTIONS = 10**6
_OUTSIDE_THE_NETWORK = (0, 0, "")  # Sorts after every domain.


def is_unusable(node: Node) -> bool:
    """Other taints, such as a GPU node's, may be ones that the booking's jobs tolerate."""
    return node.spec.unschedulable or any(taint.key in _UNUSABLE_TAINTS for taint in node.spec.taints)


def close_together(cluster: Cluster, allotment: Allotment, among: Set[str], count: int) -> list[str]:
    """Stay beside the nodes that it has. If it has none, take the lowest domain that is large enough."""
    nodes, network = cluster.nodes, cluster.topology.network
    rows = [nodes.row_of[name] for name in among]
    held = Counter(domain for name in allotment.nodes for domain in network.holding(nodes.row_of[name]))
    offered = Counter(domain for row in rows for domain in network.holding(row))
    in_the_way = {row: _pods_in_the_way(cluster, allotment, row) for row in rows}

    def cost(domain: Domain) -> tuple[int, int, int, str]:
        evictions = sorted(in_the_way[row] for row in domain.rows.tolist() if row in in_the_way)[:count]
        return domain.tier, sum(evictions), offered[domain], domain.name

    def order(row: int) -> tuple[list[tuple[int, int, str]], int, str]:
        """From the top of the network down: where it has the most nodes, and then where it can get the most."""
        path = [(-held[domain], -offered[domain], domain.name) for domain in reversed(network.holding(row))]
        return [*path, _OUTSIDE_THE_NETWORK], in_the_way[row], nodes.names[row]

    if not held and (enough := [domain for domain, size in offered.items() if size >= count]):
        rows = [row for row in min(enough, key=cost).rows.tolist() if row in in_the_way]
    return [nodes.names[row] for row in sorted(rows, key=order)[:count]]


def _pods_in_the_way(cluster: Cluster, allotment: Allotment, row: int) -> int:
    """Count the evictions. What pods of other schedulers hold is lost to a booking, which is worse than any number."""
    spec, evictions, staying = allotment.reservation.spec, 0, list[Member]()
    for member in (each for each in cluster.pods.on_row[row] if each.state.stays):
        if not (member.gang and was_placed_by_lahar(cluster, member)):
            staying.append(member)
        elif not (member.gang.queue and any(level.name in spec.queues for level in member.gang.queue.path)):
            evictions += (stated_end(member.gang, cluster.now) or math.inf) > spec.starts_at
    lost = requests_of(staying) if spec.queues else {}
    part = max((amount * cluster.nodes.column(name).reciprocal[row] for name, amount in lost.items()), default=0)
    return evictions + _WORSE_THAN_EVICTIONS * round(float(part) * _PARTS_OF_A_NODE)
