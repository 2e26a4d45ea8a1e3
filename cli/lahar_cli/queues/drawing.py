"""The queue tree as rows of text, with bars."""

from collections.abc import Iterator, Sequence

from lahar_api.quantities import counts_bytes, counts_thousandths, format_cores
from lahar_cli.printing import Row, Styled
from lahar_client.views.queue_tree import QueueView, resources_in

USED, BORROWED, DESERVED, FREE, LIMIT = "█", "▓", "░", "·", "|"
LEGEND = f"{USED} used   {BORROWED} used beyond its share   {DESERVED} deserved and unused   {LIMIT} limit"

_HEADER = ("QUEUE", "STATE", "RUNNING", "WAITING", "RESOURCE", "USED", "DESERVED", "LIMIT", "")
_CELLS = 24
_BINARY = ((2**50, "Pi"), (2**40, "Ti"), (2**30, "Gi"), (2**20, "Mi"), (2**10, "Ki"))


def tree_rows(views: Sequence[QueueView], asked: Sequence[str] = ()) -> list[Row]:
    """Unless resources are asked for, each queue shows the tree's foremost, and any other that it is limited in."""
    foremost, *others = known = resources_in(views)
    scales = {
        name: max(each.get(name, 0) for view in views for each in (view.used, view.deserved, view.limit))
        for name in (*known, *asked)
    }
    rows: list[Row] = [_HEADER]
    for view, branch, stem in _branches(views):
        state = Styled(view.state, None if view.state == "Open" else "red")
        start: Row = (f"{branch}{view.name}", state, str(view.running), str(view.waiting))
        for name in asked or [foremost, *(name for name in others if name in view.limit)]:
            used, deserved, limit = view.used.get(name, 0), view.deserved.get(name), view.limit.get(name)
            numbers = (_number(name, amount) for amount in (used, deserved, limit))
            colour = "red" if limit is not None and used >= limit else "cyan"
            rows.append((*start, name, *numbers, Styled(bar(used, deserved, limit, scales[name]), colour)))
            start = (stem, "", "", "")
    return rows


def bar(used: int, deserved: int | None, limit: int | None, scale: int) -> str:
    """All bars of one resource have one scale. Anything above zero fills a cell."""

    def cells(amount: int) -> int:
        return max(1, round(_CELLS * amount / scale)) if amount > 0 else 0

    own = cells(used if deserved is None else min(used, deserved))
    drawn = (USED * own).ljust(cells(used), BORROWED).ljust(cells(deserved or 0), DESERVED)
    if limit is None:
        return drawn
    end = cells(limit)
    return f"{drawn[:end].ljust(end, FREE)}{LIMIT}{drawn[end:]}"


def _branches(views: Sequence[QueueView]) -> Iterator[tuple[QueueView, str, str]]:
    """Yield each queue with the lines that lead to its name, and those that run on below it."""
    last_children = {view.parent: view.name for view in views}
    stems: dict[str, str] = {}
    for view in views:
        branch = stems[view.name] = ""
        if view.depth > views[0].depth:
            above, last = stems[view.parent], last_children[view.parent] == view.name
            branch, stems[view.name] = above + ("└─ " if last else "├─ "), above + ("   " if last else "│  ")
        yield view, branch, stems[view.name] + "│" * (view.name in last_children)


def _number(resource: str, amount: int | None) -> str:
    if amount is None:
        return "-"
    if counts_thousandths(resource):
        return format_cores(amount)
    size, unit = next((each for each in _BINARY if counts_bytes(resource) and amount >= each[0]), (1, ""))
    return f"{amount / size:.1f}".removesuffix(".0") + unit
