"""The map of nodes by rack, and the GPUs by model."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from lahar_api.kinds import HYPER_NODE, NODE, RESOURCE_SLICE
from lahar_api.meta import Json
from lahar_client.views.devices import APPROXIMATION, is_device_class
from lahar_client.views.ordering import natural_order
from lahar_client.views.racks import NodeView, Rack
from lahar_dashboard.nodes import Nodes

_BARRED = {"cordoned": "cordoned", "maintenance": "reserved", "booked": "reserved"}


def map_of(racks: Sequence[Rack], nodes: Nodes, resource: str) -> Json:
    sight = nodes.sight
    notes = (
        nodes.gap(resource),
        APPROXIMATION if is_device_class(resource) else "",
        sight.gap(HYPER_NODE, "racks are not known"),
        sight.gap(RESOURCE_SLICE, "devices of DRA drivers are missing"),
    )
    return {
        "gap": sight.gap(NODE),
        "notes": [note for note in notes if note],
        "racks": [_rack(rack, nodes, resource) for rack in racks],
        "models": _models(racks, nodes),
    }


def _rack(rack: Rack, nodes: Nodes, resource: str) -> Json:
    cells = [_cell(node, nodes, resource) for node in rack.nodes]
    counts = Counter(cell["state"] for cell in cells)
    return {
        "name": rack.name,
        "within": rack.within,
        "nodes": cells,
        "used": sum(cell["used"] for cell in cells),
        "capacity": sum(cell["capacity"] for cell in cells),
        "free": counts["free"] if nodes.is_known(resource) else None,
        "cordoned": counts["cordoned"],
        "unready": counts["unready"],
        "reserved": counts["reserved"],
    }


def _cell(node: NodeView, nodes: Nodes, resource: str) -> Json:
    used, capacity = (amounts.get(resource, 0) for amounts in nodes.amounts(node))
    if node.barred and not (node.barred == "booked" and used):  # A booked node is there to be used.
        state = _BARRED.get(node.barred, "unready")
    elif not capacity:
        state = "lacking"
    elif used >= capacity:
        state = "full"
    elif used and ("/" in resource or nodes.use.guests[node.name]):  # DaemonSets take some CPU of every node.
        state = "partial"
    else:
        state = "free" if nodes.is_known(resource) else "unknown"
    return {"name": node.name, "state": state, "used": used, "capacity": capacity}


def _models(racks: Sequence[Rack], nodes: Nodes) -> list[Json]:
    alike = defaultdict(list)
    for gpus in (gpus for rack in racks for node in rack.nodes for gpus in nodes.gpus(node)):
        alike[gpus.model, gpus.access].append(gpus)
    return [
        {
            "model": model,
            "access": access,
            "total": sum(each.total for each in group),
            "used": sum(each.used for each in group),
            "free": None if group[0].free is None else sum(each.free or 0 for each in group),
        }
        for (model, access), group in sorted(alike.items(), key=lambda item: natural_order(" ".join(item[0])))
    ]
