"""`lahar nodes`."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import msgspec

from lahar_api.devices import ResourceClaim, ResourceSlice
from lahar_api.errors import UserError
from lahar_api.kinds import DEVICE_TAINT_RULE, HYPER_NODE, NODE, POD, RESERVATION, RESOURCE_CLAIM, RESOURCE_SLICE
from lahar_api.meta import Json
from lahar_api.quantities import CPU, MEMORY, Amounts, format_amounts, format_cores
from lahar_api.wording import did_you_mean, some_of
from lahar_cli.nodes.views import NodeView, node_views
from lahar_cli.options import Format
from lahar_cli.printing import Row, Styled, note, print_data, print_table, say
from lahar_client.connection import Connection, if_allowed, if_available
from lahar_kube.errors import ApiError

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


async def show(connection: Connection, names: Sequence[str], output: Format | None) -> None:
    nodes, hyper_nodes = await connection.all(NODE), await if_allowed(connection.all(HYPER_NODE))
    pods = await if_allowed(connection.client.list(POD, fields=_UNFINISHED))
    if hyper_nodes is None:
        note("warning: racks are not shown, because you may not list hypernodes")
    if pods is None:
        note("warning: use and jobs are not shown, because you may not list the pods of all namespaces")
    slices, claims = await _devices(connection)
    reservations = await if_available(connection.all(RESERVATION)) or ()
    rules = await if_available(connection.all(DEVICE_TAINT_RULE)) if slices else None
    views = chosen(node_views(nodes, hyper_nodes or (), pods, slices, claims, reservations, rules or ()), names)
    if output:
        print_data({"items": [_as_data(view) for view in views]}, output)
    elif not views:
        note("No nodes found.")
    else:
        print_table(node_rows(views, connection.namespace))
        if totals := total_rows(views):
            say()
            print_table([("RACK", "GPU-MODEL", "NODES", "GPUS", "FREE"), *totals])


async def _devices(connection: Connection) -> tuple[list[ResourceSlice], list[ResourceClaim] | None]:
    try:
        slices = await if_allowed(connection.all(RESOURCE_SLICE))
    except ApiError as error:
        if error.status != 404:
            raise
        return [], []  # The cluster does not serve DRA.
    if slices is None:
        note("warning: GPUs of DRA drivers are not shown, because you may not list resourceslices")
    if not slices:
        return [], []
    if (claims := await if_allowed(connection.client.list(RESOURCE_CLAIM))) is None:
        note("warning: the use of DRA devices is not shown, because you may not list all resourceclaims")
    return slices, claims


def chosen(views: list[NodeView], names: Sequence[str]) -> list[NodeView]:
    known = {word for view in views for word in (view.name, view.rack, view.gpu_model) if word}
    if unknown := [name for name in names if name not in known]:
        raise UserError(f'no node, rack or GPU model is named "{unknown[0]}"{did_you_mean(unknown[0], known)}')
    return [view for view in views if not names or {view.name, view.rack, view.gpu_model}.intersection(names)]


def node_rows(views: Sequence[NodeView], own_namespace: str) -> list[Row]:
    rows: list[Row] = [("RACK", "GPU-MODEL", "NODE", "STATE", "GPUS", "CPUS", "MEMORY", "JOBS")]
    for view in views:
        use = (
            f"{'?' if view.gpus.used is None else view.gpus.used}/{view.gpus.total}" if view.gpus.total else "-",
            _use(view, lambda amounts: format_cores(amounts.get(CPU, 0))),
            _use(view, lambda amounts: f"{amounts.get(MEMORY, 0) / 2**30:.1f}".removesuffix(".0")) + "Gi",
        )
        state = Styled(view.state, None if view.takes_pods else "red")
        jobs = some_of([job.removeprefix(f"{own_namespace}/") for job in view.jobs])
        rows.append((view.rack or "-", view.gpu_model or "-", view.name, state, *use, jobs))
    return rows


def total_rows(views: Sequence[NodeView]) -> list[Row]:
    """The GPUs of a node that takes no pods are not free."""
    groups = defaultdict(list)
    for view in views:
        if view.gpus.total:
            groups[view.rack or "-", view.gpu_model or "-"].append(view)
    rows: list[Row] = []
    for names, nodes in groups.items():
        total, free = sum(node.gpus.total for node in nodes), [node.gpus.free for node in nodes]
        rows.append((*names, str(len(nodes)), str(total), "?" if None in free else str(sum(filter(None, free)))))
    return rows


def _use(view: NodeView, amount_in: Callable[[Amounts], str]) -> str:
    return f"{'?' if view.used is None else amount_in(view.used)}/{amount_in(view.allocatable)}"


def _as_data(view: NodeView) -> Json:
    used = None if view.used is None else format_amounts(view.used)
    return {**msgspec.to_builtins(view), "allocatable": format_amounts(view.allocatable), "used": used}
