"""One node in full."""

from collections import Counter
from collections.abc import Mapping, Sequence

from lahar_api.kinds import NODE, POD
from lahar_api.meta import Json
from lahar_api.node import Taint
from lahar_client.views.ordering import natural_order
from lahar_client.views.racks import Rack
from lahar_dashboard.gangs import gang_id_of
from lahar_dashboard.node_use import PODS_ON_NODE
from lahar_dashboard.nodes import Nodes
from lahar_dashboard.rows import Row


def node_detail(name: str, racks: Sequence[Rack], nodes: Nodes, rows: Mapping[str, Row]) -> Json | None:
    if not (stored := nodes.store.get(NODE, name)):
        return None
    rack, node = next((rack, node) for rack in racks for node in rack.nodes if node.name == name)
    (used, capacity), shares = nodes.amounts(node), nodes.shares(node)
    pods = Counter(map(gang_id_of, nodes.store.find(PODS_ON_NODE, name)))
    jobs = sorted((rows[each] for each in pods if each in rows), key=lambda row: natural_order(row.name))
    return {
        "name": name,
        "rack": rack.name,
        "barred": node.barred,
        "models": sorted({gpus.model for gpus in nodes.gpus(node)} - {""}),
        "amounts": [
            {"resource": resource, "used": used.get(resource, 0), "capacity": capacity[resource]}
            for resource in sorted(capacity, key=lambda resource: ("/" not in resource, resource))
            if capacity[resource]
        ],
        "taints": list(map(_as_kubectl_writes_it, stored.spec.taints)),
        "cards": [
            card._asdict()
            | {
                "containers": len(shares[card.uuid]),
                "usedMemory": sum(share.memory for share in shares[card.uuid]),
                "usedCores": sum(share.cores for share in shares[card.uuid]),
            }
            for card in node.cards
        ],
        "devices": [
            device.id._asdict()
            | {"model": device.model, "tainted": device.tainted, "claims": nodes.claims.get(device.id, 0)}
            for device in sorted(nodes.devices.get(name, ()), key=lambda device: natural_order(device.id.name))
        ],
        "seesAllClaims": nodes.sees_all_claims,
        "jobs": jobs,
        "podsOfJobs": {job.id: pods[job.id] for job in jobs},
        "otherPods": pods.total() - sum(pods[job.id] for job in jobs),
        "gap": nodes.sight.gap(POD, "it may be busier than is shown"),
    }


def _as_kubectl_writes_it(taint: Taint) -> str:
    return f"{taint.key}={taint.value}:{taint.effect}" if taint.value else f"{taint.key}:{taint.effect}"
