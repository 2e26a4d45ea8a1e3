"""`lahar nodes`."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import msgspec

from lahar_api.errors import UserError
from lahar_api.kinds import HYPER_NODE, NODE, POD
from lahar_api.meta import Json
from lahar_api.quantities import CPU, MEMORY, Amounts, format_amounts, format_cores
from lahar_api.wording import did_you_mean, some_of
from lahar_cli.nodes.views import NodeView, node_views
from lahar_cli.options import Format
from lahar_cli.printing import Row, Styled, note, print_data, print_table, say
from lahar_client.connection import Connection, if_allowed
from lahar_client.views.holdings import gpus_in

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


async def show(connection: Connection, names: Sequence[str], output: Format | None) -> None:
    nodes, hyper_nodes = await connection.all(NODE), await if_allowed(connection.all(HYPER_NODE))
    pods = await if_allowed(connection.client.list(POD, fields=_UNFINISHED))
    if hyper_nodes is None:
        note("warning: racks are not shown, because you may not list hypernodes")
    if pods is None:
        note("warning: use and jobs are not shown, because you may not list the pods of all namespaces")
    views = chosen(node_views(nodes, hyper_nodes or (), pods), names)
    if output:
        print_data({"items": [_as_data(view) for view in views]}, output)
    elif not views:
        note("No nodes found.")
    else:
        print_table(node_rows(views, connection.namespace))
        if totals := total_rows(views):
            say()
            print_table([("RACK", "GPU-MODEL", "NODES", "GPUS", "FREE"), *totals])


def chosen(views: list[NodeView], names: Sequence[str]) -> list[NodeView]:
    known = {word for view in views for word in (view.name, view.rack, view.gpu_model) if word}
    if unknown := [name for name in names if name not in known]:
        raise UserError(f'no node, rack or GPU model is named "{unknown[0]}"{did_you_mean(unknown[0], known)}')
    return [view for view in views if not names or {view.name, view.rack, view.gpu_model}.intersection(names)]


def node_rows(views: Sequence[NodeView], own_namespace: str) -> list[Row]:
    rows: list[Row] = [("RACK", "GPU-MODEL", "NODE", "STATE", "GPUS", "CPUS", "MEMORY", "JOBS")]
    for view in views:
        use = (
            _use(view, lambda amounts: str(gpus_in(amounts))) if gpus_in(view.allocatable) else "-",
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
        if gpus_in(view.allocatable):
            groups[view.rack or "-", view.gpu_model or "-"].append(view)
    rows: list[Row] = []
    for names, nodes in groups.items():
        total = sum(gpus_in(node.allocatable) for node in nodes)
        free = sum(max(0, gpus_in(node.allocatable) - gpus_in(node.used or {})) for node in nodes if node.takes_pods)
        rows.append((*names, str(len(nodes)), str(total), "?" if nodes[0].used is None else str(free)))
    return rows


def _use(view: NodeView, amount_in: Callable[[Amounts], str]) -> str:
    return f"{'?' if view.used is None else amount_in(view.used)}/{amount_in(view.allocatable)}"


def _as_data(view: NodeView) -> Json:
    used = None if view.used is None else format_amounts(view.used)
    return {**msgspec.to_builtins(view), "allocatable": format_amounts(view.allocatable), "used": used}
